#include "replay/merge.h"

#include "replay/placing.h"

struct groups VECTOR_OF(struct group);

// One runtime's share of a stack.
struct share {
    struct runtime *runtime; // That of its innermost native frame, or NULL.
    struct groups groups;    // Leaf first.
    size_t next;             // The first that is not yet in the merged stack.
    bool has_frames;         // Some of them are.
};

struct merging {
    const struct trace *trace;
    const struct stack *native;
    struct aging_map *descriptions;
    struct share shares[RUNTIME_COUNT];
    struct stack merged;
};

static void merging_cleanup(struct merging *merging)
{
    for (size_t kind = 0; kind < RUNTIME_COUNT; kind++)
        free(merging->shares[kind].groups.items);
    stack_cleanup(&merging->merged);
}

static enum end share_out(struct merging *merging, const struct interpreted_frames *frames)
{
    vector_each(frame, &merging->native->frames) {
        struct share *share = frame->runtime ? &merging->shares[frame->runtime->ops->kind] : NULL;
        if (share && !share->runtime)
            share->runtime = frame->runtime;
    }
    vector_each(frame, frames) {
        if (frame->runtime >= RUNTIME_COUNT)
            return END_RUNTIME_CORRUPT;
        struct groups *groups = &merging->shares[frame->runtime].groups;
        if (frame == frames->items || frame[-1].anchor || frame[-1].runtime != frame->runtime)
            vector_push(groups, (struct group){frame, .holder = NO_HOLDER});
        vector_last(groups)->last = frame;
    }
    return END_NONE;
}

// Those frames come last, and have no anchor.
static void pass_on_foretold(const struct share *share)
{
    const struct group *group = share->groups.count ? vector_last(&share->groups) : NULL;
    if (!group || group->last->anchor)
        return;
    for (const struct interpreted_frame *frame = group->first; frame <= group->last; frame++)
        share->runtime->ops->foresee(share->runtime, frame);
}

static struct frame interpreted_by(struct runtime *runtime, const struct interpreted_frame *from)
{
    return (struct frame){from->code, from->position, .kind = FRAME_INTERPRETED, .runtime = runtime,
                          .check = from->check};
}

// Naming asks again. Asking now makes a damaged frame end the stack.
static enum end add_named(struct merging *merging, struct runtime *runtime,
                          const struct interpreted_frame *frame)
{
    const struct source_place *place = NULL;
    enum end end = runtime->ops->interpret(runtime, frame, &place);
    if (end == END_RUNTIME_PENDING) {
        const struct reader description = descriptions_find(merging->descriptions, frame->code);
        if (description.bytes)
            end = runtime->ops->learn(runtime, frame->code, description)
                      ?: runtime->ops->interpret(runtime, frame, &place);
    }
    vector_push(&merging->merged.frames, interpreted_by(runtime, frame));
    return end;
}

// Adds those of an interpreter's frames that a native frame runs.
static enum end add_interpreted(struct merging *merging, struct share *share, size_t index)
{
    for (; share->next < share->groups.count; share->next++) {
        const struct group *group = &share->groups.items[share->next];
        if (group->holder == NO_HOLDER)
            continue;
        if (group->holder != index)
            break;
        for (const struct interpreted_frame *from = group->first; from <= group->last; from++) {
            struct interpreted_frame frame = *from;
            if (!frame.code)
                continue;
            if (!share->has_frames && !merging->native->frames.items[index].file)
                frame.check |= POSITION_IS_STALE;
            share->has_frames = true;
            const enum end end = add_named(merging, share->runtime, &frame);
            if (end != END_NONE)
                return end;
        }
    }
    return END_NONE;
}

// Takes the next of the notes that a runtime's steps have left, if its anchor is in a native frame.
// A leaf may have no stack: its anchor is at the stack pointer, and no other frame's is.
static const struct interpreted_frame *take_note(struct share *share,
                                                 const struct trace_frame *native)
{
    const struct group *group =
        share->next < share->groups.count ? &share->groups.items[share->next] : NULL;
    if (!group || !group->last->anchor ||
        anchor_distance(group, native) >= larger(trace_frame_size(native), 1))
        return NULL;
    share->next++;
    return group->first;
}

// The inlined calls come before the frame, which becomes that of the outermost function.
static enum end add_expanded(struct merging *merging, size_t index)
{
    struct frame frame = merging->native->frames.items[index];
    struct generated_frame generated = {frame.address + !frame.is_exact,
                                        .is_exact = frame.is_exact};
    if (index + 1 < merging->native->frames.count) { // Where the last frame ends is not known.
        const struct trace_frame *native = &merging->trace->frames[index];
        generated.size = trace_frame_size(native);
        generated.noted = take_note(&merging->shares[frame.runtime->ops->kind], native);
    }
    OWNED(vector) struct interpreted_frames calls = {0};
    const enum end end = frame.kind == FRAME_COMPILED
                             ? frame.runtime->ops->expand(frame.runtime, &generated, &calls)
                             : END_NONE;
    vector_each(call, &calls) {
        if (call < vector_last(&calls))
            vector_push(&merging->merged.frames, interpreted_by(frame.runtime, call));
        frame.code = call->code;
        frame.position = call->position;
        frame.check = call->check;
    }
    vector_push(&merging->merged.frames, frame);
    return end;
}

static enum end add_native(struct merging *merging, size_t index)
{
    const struct frame *frame = &merging->native->frames.items[index];
    if (frame->runtime && frame->runtime->ops->expand)
        return add_expanded(merging, index);
    vector_push(&merging->merged.frames, *frame);
    return END_NONE;
}

static bool is_interpreter(const struct share *share)
{
    return share->runtime && share->runtime->ops->role;
}

static enum end merge(struct merging *merging, const struct interpreted_frames *frames)
{
    struct share *const shares = merging->shares;
    enum end end = share_out(merging, frames);
    for (struct share *share = shares; !end && share < shares + RUNTIME_COUNT; share++) {
        if (share->runtime && share->runtime->ops->foresee)
            pass_on_foretold(share);
        if (is_interpreter(share))
            end = place_groups(merging->trace, merging->native, share->runtime, share->groups.items,
                               share->groups.count);
    }
    for (size_t i = 0; !end && i < merging->native->frames.count; i++) {
        for (struct share *share = shares; !end && share < shares + RUNTIME_COUNT; share++)
            end = is_interpreter(share) ? add_interpreted(merging, share, i) : END_NONE;
        end = end ?: add_native(merging, i);
    }
    for (struct share *share = shares; !end && share < shares + RUNTIME_COUNT; share++) {
        if (share->next < share->groups.count && merging->native->end == END_COMPLETE)
            end = END_RUNTIME_CORRUPT;
    }
    return end;
}

void merge_interpreted(const struct trace *trace, const struct interpreted *interpreted,
                       struct stack *stack)
{
    OWNED(merging)
    struct merging merging = {trace, stack, .descriptions = interpreted->descriptions};
    const enum end end = merge(&merging, &interpreted->frames);
    if (end == END_NONE) {
        const __auto_type native = stack->frames;
        stack->frames = merging.merged.frames;
        merging.merged.frames = native;
    } else if (stack->end == END_COMPLETE) {
        stack->end = end;
    }
}
