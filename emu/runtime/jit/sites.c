#include "runtime/jit/sites.h"

#include "code/way_out.h"
#include "table/way_rule.h"

#define SITES_A_GENERATION 8192
#define READ_AHEAD 512

struct reading {
    struct space *space;
    struct ranges *used; // May be NULL.
    bool keeps_frame_pointers;
    const struct dispatch *dispatch;
    bool lacks_code; // Some that was wanted has changed, or has gone with its process.

    // Each read of a live process is a system call, and a search makes one for each instruction.
    struct range held;
    uint8_t bytes[READ_AHEAD];
};

static bool read_ahead(struct reading *reading, uint64_t address, void *out, size_t size)
{
    const size_t in_page = smaller(READ_AHEAD, MEMORY_PAGE - address % MEMORY_PAGE);
    if (size > in_page || !reading->space->snapshot->is_live)
        return space_read(reading->space, address, out, size);
    if (!fits(address - reading->held.start, size, reading->held.end - reading->held.start)) {
        reading->held = (struct range){0};
        if (!space_read(reading->space, address, reading->bytes, in_page))
            return space_read(reading->space, address, out, size);
        reading->held = (struct range){address, address + in_page};
    }
    memcpy(out, reading->bytes + (address - reading->held.start), size);
    return true;
}

static bool may_be_code(const struct snapshot *snapshot, uint64_t address)
{
    const struct region *region = snapshot_region_at(snapshot, address);
    return region && region_may_be_code(region);
}

static bool read_code(void *context, uint64_t address, void *out, size_t size)
{
    struct reading *reading = context;
    const struct snapshot *snapshot = reading->space->snapshot;
    if (!may_be_code(snapshot, address))
        return false;
    if (!read_ahead(reading, address, out, size)) {
        reading->lacks_code |= snapshot->is_live && may_be_code(snapshot, address + size - 1);
        return false;
    }
    if (reading->used)
        ranges_add(reading->used, address, address + size);
    return true;
}

// Whether the page of an address, or the one before, has code that builds a frame record. Only what
// lies from there on counts as used: it is the function so far.
static bool has_prologue_near(const struct reading *reading, uint64_t address)
{
    const __auto_type forms = reading->space->arch->frame_prologues;
    struct reading search = {reading->space, .used = NULL};
    const struct region *region = snapshot_region_at(search.space->snapshot, address);
    const uint64_t page = align_down(address, MEMORY_PAGE);
    uint8_t code[2 * MEMORY_PAGE] = {0};
    read_code(&search, page, code + MEMORY_PAGE, address - page);
    if (region && page > region->range.start)
        read_code(&search, page - MEMORY_PAGE, code, MEMORY_PAGE);

    const uint8_t *end = code + MEMORY_PAGE + (address - page);
    for (size_t back = sizeof *forms; back <= (size_t)(end - code); back++) {
        if (memcmp(end - back, forms[0], sizeof *forms) != 0 &&
            memcmp(end - back, forms[1], sizeof *forms) != 0)
            continue;
        if (reading->used)
            ranges_add(reading->used, address - back, address);
        return true;
    }
    return false;
}

static struct rule chain_rule(const struct arch *arch)
{
    const uint8_t fp = arch->calls.frame_pointer;
    struct way_out way = {.return_address = {VALUE_LOADED, fp, sizeof(uint64_t)}};
    way.registers[fp] = (struct value){VALUE_LOADED, fp, 0};
    way.registers[arch->sp] = value_sum(fp, 2 * sizeof(uint64_t));
    struct rule rule = rule_of_way_out(arch, &way);
    rule.source = SOURCE_FRAME_POINTER;
    return rule;
}

bool site_is_in_builtin(const struct space *space, uint64_t address)
{
    const struct region *region = snapshot_region_at(space->snapshot, address);
    return region && region->file;
}

// Code that only jumps on may be a stub with no frame, or be in the middle of a function. V8's
// builtins are stubs. For other code, the top of the stack tells, where return addresses are on it.
// Where they are not, nothing does, and a leaf's rule stays a stop.
static bool use_jump(const struct space *space, const struct site_key *key,
                     const struct way_out *way, struct site_rules *out)
{
    const bool is_on_stack =
        way->return_address.kind == VALUE_LOADED && way->return_address.base == space->arch->sp;
    if (way->calls)
        return false;
    if (!is_on_stack && !site_is_in_builtin(space, key->address))
        return key->is_exact;
    out->rule = rule_of_way_out(space->arch, way);
    out->site = (struct site){.top = (int32_t)way->return_address.offset,
                              .condition = is_on_stack ? SITE_IF_FRAMELESS : SITE_ALWAYS,
                              .gives_exact_sp = way->is_sp_exact};
    return true;
}

// V8's baseline code calls a builtin to build its frame. Until there is one, the builtin stands in
// for that code: the record will be just below the return address of its caller.
static struct rule rule_before_record(const struct arch *arch, struct value record)
{
    struct rule rule = rule_at_entry(arch);
    rule.cfa.offset += (int32_t)(record.offset + (int64_t)sizeof(uint64_t));
    return rule;
}

static void use_return(const struct space *space, uint64_t address, const struct way_out *way,
                       struct site_rules *out)
{
    const struct arch *arch = space->arch;
    const struct value fp = way->registers[arch->calls.frame_pointer];
    if (value_is_from(fp, arch->sp)) {
        if (pushes_return_address(arch) && site_is_in_builtin(space, address))
            *out = (struct site_rules){
                {.gives_exact_sp = true}, rule_before_record(arch, fp), out->chain_rule};
        return;
    }
    if (way->registers[arch->sp].base == arch->sp) {
        out->site.condition = SITE_IF_SP_IS_EXACT;
        out->chain_rule = way->has_record ? out->chain_rule : out->rule;
    }
    out->rule = rule_of_way_out(arch, way);
    out->site.gives_exact_sp = way->is_sp_exact;
}

// Nothing but its jump says that the code is the interpreter's, so the unwinder checks what it can.
// An option may also have given the code a larger frame, with a record in it.
static void use_dispatch(const struct reading *reading, uint64_t address, const struct way_out *way,
                         struct site_rules *out)
{
    const struct arch *arch = reading->space->arch;
    const bool is_on_stack =
        way->return_address.kind == VALUE_LOADED && way->return_address.base == arch->sp;
    if (!has_prologue_near(reading, address))
        out->chain_rule = out->rule;
    out->rule = rule_of_way_out(arch, way);
    out->site = (struct site){.top = is_on_stack ? (int32_t)way->return_address.offset : -1,
                              .condition = SITE_IF_IN_LOOP,
                              .gives_exact_sp = true};
}

static struct error *examine(struct site_examiner *examiner, const struct site_key *key,
                             struct reading *reading, struct site_rules *out)
{
    struct space *space = reading->space;
    const struct arch *arch = space->arch;
    const struct rule stop = rule_stop(END_ANONYMOUS_CODE, SOURCE_NONE);
    const uint64_t pc = key->address + !key->is_exact;
    *out = (struct site_rules){.rule = stop, .chain_rule = chain_rule(arch)};

    uint64_t code = 0;
    const bool is_whole = read_code(reading, pc, &code, sizeof code);
    if (is_whole ? key->code && code != key->code : !read_code(reading, pc, &code, 1)) {
        reading->lacks_code |= is_whole;
        // A function that has called has a frame. A leaf may be entering or leaving its own.
        if (!key->is_exact && reading->keeps_frame_pointers)
            out->rule = out->chain_rule;
        return NULL;
    }

    if (!examiner->decoder)
        TRY(decoder_new(arch, &examiner->decoder));
    const struct way_out way = find_way_out(
        &(struct generated_code){arch, examiner->decoder, read_code, reading, reading->dispatch},
        pc, key->is_exact);
    if (way.is_by_dispatch) {
        use_dispatch(reading, pc, &way, out);
        return NULL;
    }
    if (way.kind < WAY_RECORD && reading->lacks_code && key->is_exact)
        return NULL; // The rest may be the prologue or the epilogue.
    if (way.kind < WAY_RECORD && (way.may_return_by_jump || (!has_prologue_near(reading, pc) &&
                                                             !reading->keeps_frame_pointers)))
        out->chain_rule = stop;
    if (way.kind >= WAY_RECORD)
        use_return(space, pc, &way, out);
    else if (way.kind != WAY_JUMPS || !use_jump(space, key, &way, out))
        out->rule = out->chain_rule;

    // A call that comes before any sign of a frame may be what builds it. Builtins build their own.
    if (key->is_exact && way.is_call_next && !site_is_in_builtin(space, pc) &&
        out->rule.kind == RULE_STEP && out->rule.cfa.base == arch->calls.frame_pointer &&
        pushes_return_address(arch))
        *out = (struct site_rules){{.condition = SITE_IF_FRAMELESS}, stop, out->rule};
    return NULL;
}

struct site_examiner site_examiner_new(void)
{
    return (struct site_examiner){
        .known = aging_map_of(sizeof(struct site_rules), SITES_A_GENERATION, NULL)};
}

void site_examiner_cleanup(struct site_examiner *examiner)
{
    decoder_free(examiner->decoder);
    aging_map_cleanup(&examiner->known);
}

struct error *site_examine(struct site_examiner *examiner, struct runtime *runtime,
                           const struct site_key *key, struct site_hints hints,
                           struct site_rules *out)
{
    struct reading reading = {runtime->space, runtime->used,
                              .keeps_frame_pointers = hints.keeps_frame_pointers, hints.dispatch};
    if (runtime->used)
        return examine(examiner, key, &reading, out);
    const uint64_t name[] = {key->address, key->is_exact, key->code, hints.stamp};
    const struct site_rules *known = aging_map_find(&examiner->known, name, sizeof name);
    if (known) {
        *out = *known;
        return NULL;
    }
    TRY(examine(examiner, key, &reading, out));
    if (!reading.lacks_code) // A sample's copy may yet have it.
        *(struct site_rules *)aging_map_add(&examiner->known, name, sizeof name) = *out;
    return NULL;
}
