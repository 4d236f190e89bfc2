// What the unwinder tells its host, through the ring buffer.

#pragma once

#include "maps.h"

INLINE void send(struct walk *walk, void *record, uint64_t size)
{
    // The kernel engine never sleeps on the ring, and a wake-up costs an interrupt.
    const uint64_t flags = config.is_staged ? BPF_RB_NO_WAKEUP : 0;
    if (bpf_ringbuf_output(&records, record, size, flags) != 0)
        walk->counts[COUNTER_LOST_RECORDS]++;
}

// Asks the host to fill something in. This walk ends; a later one finds the answer in the maps.
INLINE enum end request(struct walk *walk, enum request_kind kind, uint64_t address)
{
    struct request record = {RECORD_REQUEST, kind, walk->trace.pid, walk->mapping.id, address};
    walk->counts[COUNTER_REQUESTS]++;
    walk->trace.fault = address;
    send(walk, &record, sizeof record);
    return kind == REQUEST_MAPPING ? END_MAPPING_PENDING : END_RULE_PENDING;
}

INLINE void explain_rule(struct walk *walk, const struct trace_frame *frame)
{
    if (!config.explain)
        return;
    struct rule_record record = {RECORD_RULE, walk->rule, walk->row_address, *frame};
    send(walk, &record, sizeof record);
}

INLINE void explain_read(struct walk *walk, uint64_t address, bool succeeded)
{
    if (!config.explain)
        return;
    struct read_record record = {RECORD_READ, succeeded, address, walk->word};
    send(walk, &record, sizeof record);
}

INLINE void explain_step(struct walk *walk)
{
    if (!config.explain)
        return;
    walk->explanation.type = RECORD_STEP;
    walk->explanation.cfa = walk->cfa;
    walk->explanation.registers = walk->registers;
    send(walk, &walk->explanation, sizeof walk->explanation);
}

// Sends the finished trace, and adds the walk's counts to the totals.
INLINE void report(struct walk *walk)
{
    uint64_t frame_count = walk->trace.frame_count;
    OPAQUE(frame_count);
    if (frame_count <= MAX_FRAMES)
        send(walk, &walk->trace,
             offsetof(struct trace, frames) + frame_count * sizeof(struct trace_frame));

    struct counters *totals = array_element(&counters, 0);
    uint64_t end = walk->trace.end;
    OPAQUE(end);
    if (!totals || end >= END_COUNT)
        return;
    __sync_fetch_and_add(&totals->ends[end], 1);
    for (uint32_t i = 0; i < COUNTER_COUNT; i++)
        __sync_fetch_and_add(&totals->events[i], walk->counts[i]);
}
