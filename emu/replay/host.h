// The host's side of the unwinder's protocol, in replay and in production alike. It checks each
// record, has a loader answer the requests, and assembles the records of a walk into one report,
// which it reviews.

#pragma once

#include "replay/loader.h"
#include "replay/merge.h"
#include "replay/review.h"
#include "replay/unwinder.h"
#include "snapshot/excerpt.h"

// In production: the registers and memory that the unwinder sends so that a walk can be replayed.
struct walk_copy {
    struct start_record start;
    struct VECTOR_OF(struct page_record) pages;
};

// All that the unwinder has told of one walk.
struct walk_report {
    struct stack stack;
    bool has_lapsed_mapping; // The stack ends early, at a mapping that the loader does not have.
    struct numbers kernel_frames;   // Leaf first.
    struct interpreted interpreted; // What runtimes added to the walk.
    struct buffer labels;           // As a sample has them.
    struct walk_copy copy;
    struct pieces memory; // The pages of `copy`; none if the walk came without one.
};

void walk_report_cleanup(struct walk_report *report);

// With config.explain: one thing that the unwinder reported while it walked.
struct observation {
    enum record_type type; // RECORD_RULE, RECORD_READ or RECORD_STEP, for the members below.
    union {
        struct {
            struct frame frame;
            uint64_t row_address;
            bool is_from_table;
            bool is_generated; // The rule is that of a site.
            struct rule rule;
        };
        struct read_record read;
        struct step_record step;
    };
};

struct observations VECTOR_OF(struct observation);

// What comes before a trace. The records of walks on several processors can be interleaved.
struct walk_prelude {
    uint32_t tid;
    uint64_t time;
    struct walk_copy copy;
    struct interpreted interpreted;
};

#define MAX_PRELUDES 32

struct host {
    struct unwinder *unwinder;
    struct tables *tables;
    struct review *review;
    bool
        was_answered; // The maps have changed for the last record, so that its walk may now differ.
    struct observations observations; // They gather until the client empties them.

    struct aging_map descriptions;
    const struct interpreted *given; // In replay: frames that the walk need not gather; or NULL.

    struct walk_report report;
    struct VECTOR_OF(struct walk_prelude) preludes; // Those of the latest walks that had one.
    size_t newest_prelude;
};

// What differs between replay and production.
struct host_client {
    // Gives the loader of the process that a record is about; the pid is 0 if the record has none.
    // `request` is NULL unless the record is one. A request with no loader goes unanswered.
    struct error *(*find_loader)(void *context, uint32_t pid, const struct request *request,
                                 struct loader **out);
    // Takes a finished walk. It may keep what the report holds, by swapping it or zeroing it.
    struct error *(*take_walk)(void *context, const struct trace *trace,
                               struct walk_report *report);
};

// Opens the unwinder, as unwinder_open does, with empty tables. `out` must be zeroed, and needs its
// cleanup even on failure. Loaders of its tables must be freed before that.
MUST_CHECK struct error *host_open(struct engine_choice choice, const struct arch *arch,
                                   const struct config *config, const struct map_size *sizes,
                                   struct host *out);

void host_cleanup(struct host *host);

// Takes one record from the ring buffer. The unwinder can be any build, through --object, so a
// malformed record is an error.
MUST_CHECK struct error *host_take_record(struct host *host, const void *bytes, size_t size,
                                          const struct host_client *client, void *context);

// The error for a record that the protocol does not allow.
MUST_CHECK struct error *host_reject_record(const struct host *host);
