// Gathering the frames of an interpreter, which the host then puts among the native ones.

#pragma once

#include "../step.h"

// NULL only for the verifier's sake.
INLINE struct interpreted_trace *interpreted_in_hand(void)
{
    return array_element(&interpreted, 0);
}

INLINE enum end add_interpreted(uint64_t code, uint32_t position, uint32_t check)
{
    struct interpreted_trace *record = interpreted_in_hand();
    REQUIRE(record, END_CORRUPT_TABLE);
    uint64_t index = record->frame_count;
    OPAQUE(index);
    if (index >= MAX_FRAMES)
        return END_TRUNCATED;
    record->frames[index] = (struct interpreted_frame){code, 0, position, check};
    record->frame_count++;
    return END_NONE;
}

// Says which native frame runs the frames that were added since the last anchor, if there are any.
INLINE enum end add_anchor(uint64_t anchor)
{
    struct interpreted_trace *record = interpreted_in_hand();
    REQUIRE(record, END_CORRUPT_TABLE);
    const uint64_t last = (record->frame_count - 1) % MAX_FRAMES;
    if (record->frame_count == 0 || record->frames[last].anchor)
        TRY(add_interpreted(0, 0, 0));
    record->frames[(record->frame_count - 1) % MAX_FRAMES].anchor = anchor;
    return END_NONE;
}

INLINE enum end start_interpreted(struct walk *walk)
{
    struct interpreted_trace *record = interpreted_in_hand();
    REQUIRE(record, END_CORRUPT_TABLE);
    record->type = RECORD_RUNTIME;
    record->tid = walk->trace.tid;
    record->time = walk->trace.time;
    record->mapping = walk->mapping.id;
    record->frame_count = 0;
    walk->trace.flags &= ~(uint32_t)TRACE_INTERPRETED;
    return END_NONE;
}

// The frames are sent only if they are all there. An error of the native walk takes precedence.
INLINE void finish_interpreted(struct walk *walk, enum end end)
{
    struct interpreted_trace *record = interpreted_in_hand();
    uint64_t count = record ? record->frame_count : 0;
    OPAQUE(count);
    if (record && end == END_COMPLETE && count <= MAX_FRAMES) {
        walk->trace.flags |= TRACE_INTERPRETED;
        send(walk, record,
             offsetof(struct interpreted_trace, frames) + count * sizeof *record->frames);
    } else if (walk->trace.end == END_COMPLETE) {
        walk->trace.end = end;
    }
}
