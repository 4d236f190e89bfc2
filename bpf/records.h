// What the unwinder tells its host, through the ring buffer.

#pragma once

#include "maps.h"

#define MILLISECOND UINT64_C(1000000)
#define REQUEST_INTERVAL (50 * MILLISECOND)

// A wake-up costs an interrupt. The host looks at the ring often enough for all but requests and
// copies, and the kernel engine never sleeps on it.
INLINE void send_with(struct walk *walk, void *record, uint64_t size, bool is_urgent)
{
    const uint64_t flags = is_urgent && !config.replay ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    if (bpf_ringbuf_output(&records, record, size, flags) != 0)
        walk->counts[COUNTER_LOST_RECORDS]++;
}

INLINE void send(struct walk *walk, void *record, uint64_t size)
{
    send_with(walk, record, size, false);
}

// Lets a message about one subject of one process through once in an interval. Two that share a
// slot only delay each other, and the number of slots bounds the rate of all.
INLINE bool is_due(const struct walk *walk, uint32_t first_slot, uint64_t subject,
                   uint64_t interval)
{
    const uint64_t hash = (subject ^ (uint64_t)walk->trace.pid << 40) * 0x9e3779b97f4a7c15;
    uint64_t *deadline =
        array_element(&deadlines, first_slot + (uint32_t)(hash >> 48) % DEADLINE_SLOTS);
    if (!deadline || *deadline > walk->trace.time)
        return false;
    *deadline = walk->trace.time + interval;
    return true;
}

// Asks the host to fill something in. This walk ends; a later one finds the answer in the maps.
FUNCTION enum end request(struct walk *walk, enum request_kind kind, uint64_t address)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    walk->request = (struct request){RECORD_REQUEST,   kind,    walk->trace.time, walk->trace.pid,
                                     walk->mapping.id, address, walk->word,       walk->exact};
    const uint64_t subject = (kind == REQUEST_PAGE ? address >> 12 : address) << 3 | kind;
    walk->trace.fault = address;
    if (config.replay || is_due(walk, 0, subject, REQUEST_INTERVAL)) {
        walk->counts[COUNTER_REQUESTS]++;
        send_with(walk, &walk->request, sizeof walk->request, true);
    }
    return kind == REQUEST_MAPPING   ? END_MAPPING_PENDING
           : kind == REQUEST_RUNTIME ? END_RUNTIME_PENDING
                                     : END_RULE_PENDING;
}

// Global, so that the verifier checks it once. Inlined at each read, it costs Linux 6.19 and 7.0
// ten times the instructions in Ruby's program.
FUNCTION int send_read(struct walk *walk, uint64_t address, uint32_t succeeded)
{
    REQUIRE(walk, 0);
    walk->read = (struct read_record){RECORD_READ, (uint8_t)succeeded, walk->trace.end != END_NONE,
                                      false,       sizeof walk->word,  address,
                                      walk->word};
    send(walk, &walk->read, sizeof walk->read);
    return 0;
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
    if (config.explain)
        send_read(walk, address, succeeded);
}

INLINE void explain_text(struct walk *walk, uint64_t address, uint16_t size, bool succeeded)
{
    if (!config.explain)
        return;
    walk->read = (struct read_record){RECORD_READ, succeeded, true, true, size, address, 0};
    send(walk, &walk->read, sizeof walk->read);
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

INLINE void send_interpreted(struct walk *walk)
{
    struct interpreted_trace *record = array_element(&interpreted, 0);
    uint64_t count = walk->interpreted_count;
    OPAQUE(count);
    if (!record || count > MAX_FRAMES)
        return;
    record->type = RECORD_RUNTIME;
    record->tid = walk->trace.tid;
    record->time = walk->trace.time;
    record->programs_done = walk->programs_done;
    record->frame_count = (uint32_t)count;
    send(walk, record, offsetof(struct interpreted_trace, frames) + count * sizeof *record->frames);
}

// Sends the finished trace, and adds the walk's counts to the totals.
INLINE void report(struct walk *walk)
{
    if (walk->trace.flags & TRACE_INTERPRETED)
        send_interpreted(walk);
    uint64_t frame_count = walk->trace.frame_count;
    uint64_t kernel_count = walk->trace.kernel_count;
    OPAQUE(frame_count);
    OPAQUE(kernel_count);
    const uint32_t lost_before = walk->counts[COUNTER_LOST_RECORDS];
    if (frame_count <= MAX_FRAMES && kernel_count <= MAX_KERNEL_FRAMES)
        send_with(walk, &walk->trace,
                  offsetof(struct trace, frames) + frame_count * sizeof(struct trace_frame) +
                      kernel_count * sizeof(uint64_t),
                  walk->trace.flags & TRACE_COPIED);
    walk->counts[COUNTER_LOST_TRACES] = walk->counts[COUNTER_LOST_RECORDS] - lost_before;

    struct counters *totals = array_element(&counters, 0);
    uint64_t end = walk->trace.end;
    OPAQUE(end);
    if (!totals || end >= END_COUNT)
        return;
    ATOMIC_ADD(&totals->ends[end], 1);
    for (uint32_t i = 0; i < COUNTER_COUNT; i++) {
        if (walk->counts[i])
            ATOMIC_ADD(&totals->events[i], walk->counts[i]);
    }
}
