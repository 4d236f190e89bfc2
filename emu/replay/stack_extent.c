#include "replay/stack_extent.h"

#define WORD sizeof(uint64_t)

// How much is kept above the last frame, of what may be a heap with a stack in it.
#define HEAP_MARGIN (UINT64_C(64) << 10)

// The most that is guessed to be live of a thread's own stack, and of any other.
#define GUESS (UINT64_C(256) << 10)
#define GUESS_IN_HEAP (UINT64_C(32) << 10)

// Anything larger that allows no access is a heap's reserve.
#define LARGEST_GUARD (UINT64_C(128) << 10)

struct lister {
    struct snapshot *snapshot;
    uint64_t top; // Of the thread's own stack; 0 if that is not known.
    bool in_doubt;
    struct ranges *out;
};

// The kernel puts the first thread's stack above all other data.
static uint64_t end_of_highest_data(const struct snapshot *snapshot)
{
    uint64_t end = 0;
    vector_each(region, &snapshot->regions) {
        if (!region->file && region->access & PF_W)
            end = region->range.end;
    }
    return end;
}

// The first thread's stack ends in the strings of its arguments and environment, which follow the
// bytes of AT_RANDOM; a sample may come without those. glibc and musl put any other's control block
// at the top of its stack.
static uint64_t top_of_own_stack(const struct snapshot *snapshot, const struct thread *thread)
{
    if (thread->lwp != snapshot->pid)
        return thread->tls_base;
    return snapshot_auxv(snapshot, AT_RANDOM) ?: end_of_highest_data(snapshot);
}

static bool is_on_own_stack(const struct lister *lister, uint64_t sp)
{
    return sp < lister->top && lister->top - sp <= LARGEST_STACK;
}

// A mapping that was made to be a stack has a guard below it.
static bool has_guard(const struct snapshot *snapshot, const struct region *region)
{
    const struct region *below = snapshot_region_at(snapshot, region->range.start - 1);
    return below && !below->file && below->access == 0 &&
           below->range.end - below->range.start <= LARGEST_GUARD;
}

// The vectors of arguments above the first thread's last frame can be what proves it the bottom.
static uint64_t size_above(const struct lister *lister, const struct region *region, uint64_t sp)
{
    const bool is_first_stack = lister->top == snapshot_auxv(lister->snapshot, AT_RANDOM);
    if (is_on_own_stack(lister, sp) && (lister->in_doubt || is_first_stack))
        return lister->top - sp;
    if (!lister->in_doubt)
        return WORD;
    return has_guard(lister->snapshot, region) ? LARGEST_STACK : HEAP_MARGIN;
}

// Adds one unbroken run of frames, given by the stack pointers of the first and the last.
static void add_frames(const struct lister *lister, struct range frames)
{
    const struct region *region = snapshot_region_at(lister->snapshot, frames.end);
    if (region)
        ranges_add(lister->out,
                   larger(frames.start - smaller(frames.start, RED_ZONE), region->range.start),
                   frames.end + smaller(size_above(lister, region, frames.end),
                                        region->range.end - frames.end));
}

// A stack pointer that has overflowed its stack is in no mapping.
static bool is_same_stack(const struct snapshot *snapshot, uint64_t sp, uint64_t caller_sp)
{
    const struct region *region = snapshot_region_at(snapshot, sp);
    return caller_sp - sp <= LARGEST_STACK && (!region || range_contains(region->range, caller_sp));
}

static void add_walk(const struct lister *lister, uint64_t leaf_sp, const struct observations *walk)
{
    struct range frames = {leaf_sp, leaf_sp};
    bool changes_stack = false;
    vector_each(seen, walk) {
        if (seen->type == RECORD_RULE)
            changes_stack = rule_is_for_runtime(&seen->rule) ||
                            seen->rule.flags & (RULE_INTERRUPTS | RULE_CHANGES_STACK);
        if (seen->type != RECORD_STEP)
            continue;
        const uint64_t sp = seen->step.registers.value[lister->snapshot->arch->sp];
        if (changes_stack || !is_same_stack(lister->snapshot, frames.end, sp)) {
            add_frames(lister, frames);
            frames.start = sp;
        }
        frames.end = sp;
    }
    add_frames(lister, frames);
}

// A signal stack or a coroutine's holds the stack pointer at which the thread left its own. No
// live frame lies below the lowest address that is found there.
static void add_stack_left_behind(const struct lister *lister, const struct thread *thread,
                                  const struct ranges *others)
{
    uint64_t lowest = lister->top;
    for (size_t i = 0; i < lister->snapshot->arch->regset_words; i++) {
        if (is_on_own_stack(lister, thread->regset[i]))
            lowest = smaller(lowest, thread->regset[i]);
    }
    vector_each(range, others) {
        for (uint64_t at = align_up(range->start, WORD); at + WORD <= range->end; at += WORD) {
            const uint64_t word = snapshot_word(lister->snapshot, at);
            if (is_on_own_stack(lister, word) &&
                snapshot_region_at(lister->snapshot, word) ==
                    snapshot_region_at(lister->snapshot, lister->top - 1))
                lowest = smaller(lowest, word);
        }
    }
    if (lowest < lister->top)
        add_frames(lister, (struct range){lowest, lowest});
}

void stack_extent_of_walk(struct snapshot *snapshot, const struct thread *thread,
                          const struct observations *walk, bool in_doubt, struct ranges *out)
{
    if (snapshot_thread_is_worker(snapshot, thread))
        return;
    const uint64_t leaf_sp = thread_register(thread, snapshot->arch, snapshot->arch->sp);
    OWNED(vector) struct ranges walked = {0};
    struct lister lister = {snapshot, top_of_own_stack(snapshot, thread), in_doubt, &walked};
    add_walk(&lister, leaf_sp, walk);
    ranges_normalize(&walked);

    lister.out = out;
    vector_append(out, &walked);
    if (in_doubt && !ranges_cover(&walked, lister.top - 1, 1))
        add_stack_left_behind(&lister, thread, &walked);
}

void stack_extent_guess(const struct snapshot *snapshot, const struct thread *thread,
                        struct ranges *out)
{
    const uint64_t sp = thread_register(thread, snapshot->arch, snapshot->arch->sp);
    const uint64_t above = top_of_own_stack(snapshot, thread) - sp;
    const struct region *region = snapshot_region_at(snapshot, sp);
    const uint64_t size = above <= LARGEST_STACK ? smaller(above, GUESS) : GUESS_IN_HEAP;
    if (region)
        ranges_add(out, sp - smaller(sp, RED_ZONE), sp + smaller(size, region->range.end - sp));
}
