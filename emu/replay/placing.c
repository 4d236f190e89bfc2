#include "replay/placing.h"

#define SP_MASK ((UINT64_C(1) << FRAME_SP_BITS) - 1)

struct native_frame {
    enum loop_role role;
    bool is_own;
    bool has_group;
};

struct placing {
    const struct trace *trace;
    const struct stack *native;
    struct native_frame *frames;
    size_t loop_count; // Of frames that have any role.
    size_t free_below; // The frames from here on are taken, or passed over.
    // The innermost group may be waiting for its loop to start, or the innermost loop be done.
    bool has_waiting_group;
    size_t most_idle_loops;
};

uint64_t trace_frame_size(const struct trace_frame *frame)
{
    return ((uint64_t)frame[1].sp - frame[0].sp) & SP_MASK;
}

uint64_t anchor_distance(const struct group *group, const struct trace_frame *frame)
{
    return ((uint64_t)group->last->address - frame->sp) & SP_MASK;
}

static struct seen_frame sight(const struct runtime *runtime, const struct frame *frame)
{
    if (!frame->runtime)
        return (struct seen_frame){0};
    if (frame->runtime == runtime)
        return (struct seen_frame){SEEN_IN_MODULE, frame->elf_address};
    if (frame->runtime->ops->kind != RUNTIME_JIT)
        return (struct seen_frame){0};
    return (struct seen_frame){.where = frame->is_as_loop ? SEEN_AS_LOOP : SEEN_GENERATED};
}

// A second copy of the interpreter has loops too, but none of the groups.
static void find_roles(struct placing *placing, const struct runtime *runtime)
{
    const struct frame *frames = placing->native->frames.items;
    const size_t count = placing->native->frames.count;
    for (size_t i = 0; i < count; i++) {
        const struct runtime *own = frames[i].runtime;
        const bool is_copy = own && own != runtime && own->ops == runtime->ops;
        const struct runtime *asked = is_copy ? own : runtime;
        const struct seen_frame frame = sight(asked, &frames[i]);
        if (frame.where == SEEN_ELSEWHERE)
            continue;
        const enum loop_role role = asked->ops->role(
            asked, frame, i + 1 < count ? sight(asked, &frames[i + 1]) : (struct seen_frame){0});
        placing->frames[i] =
            (struct native_frame){is_copy && role ? LOOP_ANCHORED : role, .is_own = !is_copy};
        placing->loop_count += role != LOOP_NONE;
    }
}

bool stack_is_only_native(const struct stack *native)
{
    vector_each(frame, &native->frames) {
        const struct runtime *runtime = frame->runtime;
        if (runtime && (!runtime->ops->role || runtime->ops->has_frames_outside_loops ||
                        runtime->ops->role(runtime, sight(runtime, frame), (struct seen_frame){0})))
            return false;
    }
    return true;
}

// Where the last frame ends is not known.
static size_t find_address(const struct placing *placing, const struct group *group)
{
    for (size_t i = smaller(placing->free_below, placing->native->frames.count - 1); i-- > 0;) {
        const struct trace_frame *frame = &placing->trace->frames[i];
        if ((placing->frames[i].is_own || group->last->anchor == ANCHOR_ANY_ADDRESS) &&
            anchor_distance(group, frame) < trace_frame_size(frame))
            return i;
    }
    return NO_HOLDER;
}

static size_t find_counted_loop(const struct placing *placing)
{
    for (size_t i = placing->free_below; i-- > 0;) {
        if (placing->frames[i].role == LOOP_COUNTED)
            return i;
    }
    return NO_HOLDER;
}

// `outer` is the holder of the group before, towards the bottom. False if the group should have
// one.
static bool place(struct placing *placing, struct group *group, size_t outer)
{
    const bool is_complete = placing->native->end == END_COMPLETE;
    switch (group->last->anchor) {
    case ANCHOR_ADDRESS:
        group->holder = find_address(placing, group);
        placing->free_below = smaller(placing->free_below, group->holder);
        return group->holder != NO_HOLDER || !is_complete;
    case ANCHOR_ANY_ADDRESS: {
        const size_t holder = find_address(placing, group);
        group->holder = group->first->code ? holder : NO_HOLDER;
        return holder != NO_HOLDER;
    }
    case ANCHOR_COUNTED:
        group->holder = find_counted_loop(placing);
        placing->free_below = smaller(placing->free_below, group->holder);
        if (group->holder != NO_HOLDER)
            return true;
        if (placing->has_waiting_group)
            return false;
        placing->has_waiting_group = true;
        group->holder = outer;
        return true;
    case ANCHOR_NO_IDLE_LOOP:
        placing->most_idle_loops = 0;
        return true;
    case ANCHOR_BOTTOM:
        group->holder = group->first->code ? placing->native->frames.count - 1 : NO_HOLDER;
        return true;
    default:
        return !is_complete;
    }
}

// Moves a group in to the last frame that runs it for its holder.
static void move_inwards(struct placing *placing, struct group *group)
{
    for (size_t i = group->holder; i-- > 0 && !placing->frames[i].has_group;) {
        const enum loop_role role = placing->frames[i].role;
        if (role != LOOP_NONE && role != LOOP_INNER)
            break;
        if (role == LOOP_INNER)
            group->holder = i;
    }
}

// A loop has no frames just as it starts and ends. One with an address then calls nothing but a
// leaf or two. Of those that are counted, only one can be at that point.
static bool has_all_its_groups(const struct placing *placing)
{
    const struct frame *frames = placing->native->frames.items;
    const bool is_complete = placing->native->end == END_COMPLETE;
    bool has_any = false;
    size_t idle = 0;
    for (size_t i = placing->native->frames.count; i-- > 0;) {
        const struct native_frame *frame = &placing->frames[i];
        const bool is_busy = i > 0 && !frames[i].is_exact && !frames[i - 1].is_exact;
        has_any |= frame->has_group;
        idle += frame->role == LOOP_COUNTED && !frame->has_group;
        if (is_busy && !frame->has_group && i + 1 < placing->native->frames.count &&
            (frame->role == LOOP_ANCHORED ||
             (frame->role == LOOP_INNER && !has_any && is_complete)))
            return false;
    }
    return idle <= placing->most_idle_loops;
}

static bool needs_bottom(const struct group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (groups[i].last->anchor && groups[i].last->anchor != ANCHOR_ADDRESS)
            return true;
    }
    return false;
}

enum end place_groups(const struct trace *trace, const struct stack *native,
                      struct runtime *runtime, struct group *groups, size_t count)
{
    OWNED(heap) struct native_frame *frames = allocate(native->frames.count, sizeof *frames);
    struct placing placing = {trace, native, frames, .free_below = native->frames.count,
                              .most_idle_loops = 1};
    if (native->end != END_COMPLETE && needs_bottom(groups, count))
        return END_NONE;
    find_roles(&placing, runtime);
    for (size_t i = count; i-- > 0;) {
        if (place(&placing, &groups[i], i + 1 < count ? groups[i + 1].holder : NO_HOLDER))
            continue;
        // A thread with no loop may just have been left with the state of one that ran on it.
        if (placing.loop_count > 0 || !needs_bottom(groups, count))
            return END_RUNTIME_CORRUPT;
        for (size_t j = 0; j < count; j++)
            groups[j].holder = NO_HOLDER;
        return END_NONE;
    }
    for (size_t i = 0; i < count; i++) {
        if (groups[i].holder != NO_HOLDER)
            frames[groups[i].holder].has_group = true;
    }
    if (!has_all_its_groups(&placing))
        return END_RUNTIME_CORRUPT;
    for (size_t i = 0, inner = 0; i < count; i++) {
        if (groups[i].holder == NO_HOLDER)
            continue;
        if (groups[i].last->anchor != ANCHOR_BOTTOM)
            move_inwards(&placing, &groups[i]);
        inner = groups[i].holder = larger(groups[i].holder, inner);
    }
    return END_NONE;
}
