#include "replay/stretch.h"

#include "code/sigreturn.h"
#include "replay/stack_start.h"
#include "space/members.h"
#include "space/runtime.h"

// qemu-user keeps its trampoline in an anonymous page. A return there is looked up one byte back.
static bool find_unfiled_trampoline(struct space *space, uint64_t address, struct range *out)
{
    const struct region *region = snapshot_region_at(space->snapshot, address + 1);
    if (!region || region->file || region->access & PF_W ||
        !sigreturn_find(space->arch, read_space_code, space, address + 1, out) ||
        sigreturn_pop_address(space->arch, read_space_code, space,
                              out->start)) // It needs two rules.
        return false;
    out->start--;
    return true;
}

// For anonymous code. A page that a runtime has added to its code has none.
static bool may_have_trampoline(const struct snapshot *snapshot, const struct region *region)
{
    const struct region *below = snapshot_region_at(snapshot, region->range.start - 1);
    return !(region->access & PF_W) && region->range.end - region->range.start <= MEMORY_PAGE &&
           !(snapshot->is_live && below && !below->file && below->access == region->access);
}

// What is not code is described one address at a time, since little is known of what lies around
// it. So is code that may have a trampoline in it, or a part that is placed.
static struct stretch describe_other(struct space *space, uint64_t address, bool is_placed)
{
    struct range range = {address, address + 1};
    if (find_unfiled_trampoline(space, address, &range))
        return (struct stretch){range, rule_in_sigreturn(space->arch), .is_code = true};

    const struct region *region = snapshot_region_at(space->snapshot, address);
    const struct space_file *file = region ? space_file(space, region->file) : NULL;
    const bool is_missing = file && file->state == FILE_MISSING;
    if (is_placed || !region ||
        !(region->access & (is_missing ? PF_X | REGION_ACCESS_UNKNOWN : PF_X)))
        return (struct stretch){range, rule_at_entry(space->arch), false,
                                .is_stack_start = is_stack_start(space, address)};

    const bool is_uniform = file ? !file->module : !may_have_trampoline(space->snapshot, region);
    struct claim claim = {
        is_uniform ? region->range : range,
        .rule = rule_stop(is_missing ? END_MISSING_MODULE : END_ANONYMOUS_CODE, SOURCE_NONE)};
    struct runtime *runtime = is_missing ? NULL : runtime_claim(space, address, &claim);
    return (struct stretch){claim.range, claim.rule, .is_code = true, .runtime = runtime};
}

struct stretch stretch_at(struct space *space, uint64_t address)
{
    if (space->snapshot->is_live)
        space_find_member_at(space, address);
    struct placement placement = {0};
    const bool is_placed = space_place(space, address, &placement);
    struct stretch stretch =
        placement.is_code
            ? (struct stretch){placement.range, rule_stop(END_MISSING_MODULE, SOURCE_NONE),
                               .is_code = true}
            : describe_other(space, address, is_placed);
    stretch.placement = placement;
    return stretch;
}
