// Decodes the records that the kernel writes to a perf ring buffer, as <linux/perf_event.h> lays
// them out. A record is given whole, header included.

#pragma once

#include <linux/perf_event.h>

#include "base/arch.h"
#include "base/reader.h"
#include "samples/event.h"

#define PERF_BUILD_ID_SIZE 20

struct perf_counter {
    uint64_t id;
    uint64_t value;
};

// An event, and what it points to apart from its record. It starts out zeroed, and can be reused.
struct perf_decoded {
    bool is_event; // If not, the record is of no interest: a throttle, the kernel's own mapping.
    struct event event;
    char build_id[2 * PERF_BUILD_ID_SIZE + 1];
    struct numbers kernel;

    // What a sample's weight is made from. See perf_weights.h.
    uint64_t period;
    struct VECTOR_OF(struct perf_counter) counters;
};

void perf_decoded_cleanup(struct perf_decoded *decoded);

// `attr` is that of the event that wrote the record. A sample is left without a name
// and a weight.
MUST_CHECK struct error *perf_record_decode(struct reader record,
                                            const struct perf_event_attr *attr,
                                            const struct arch *arch, struct perf_decoded *out);

static inline struct perf_event_header perf_record_header(struct reader *record)
{
    struct perf_event_header header;
    header.type = read_u32(record);
    header.misc = read_u16(record);
    header.size = read_u16(record);
    return header;
}

static inline uint32_t perf_record_type(struct reader record)
{
    return perf_record_header(&record).type;
}

// What a sample starts with, and any other record ends with. What is not there is 0.
struct perf_stamp {
    uint64_t time;
    uint64_t id; // Of the event. All events of one ring keep it in the same place.
    uint64_t ip;
    uint32_t pid;
    uint32_t tid;
};

struct perf_stamp perf_record_stamp(struct reader record, const struct perf_event_attr *attr);

// Sets the register that <asm/perf_regs.h> numbers `number`, if the unwinder has a use for it.
void perf_set_register(const struct arch *arch, unsigned number, uint64_t value,
                       struct registers *registers);

// From a mapping's PROT_ flags to its PF_ ones.
uint32_t perf_access_of(uint32_t protection);

// That of a sample, by the `misc` of its header and by its event.
enum sample_precision perf_precision_of(uint16_t misc, const struct perf_event_attr *attr,
                                        const struct arch *arch);
