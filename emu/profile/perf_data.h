// Reads what `perf record --call-graph dwarf` writes, to a file or to a pipe, as events in time
// order. Memory goes with the size of perf's ring buffers, and not with that of the recording.

#pragma once

#include "profile/perf_header.h"

// A recording that marks no rounds is put in order in pieces of this size.
#define MAX_PERF_ROUND (128U << 20)

struct perf_data;

// Reads up to the first of the kernel's records. The intake must outlive the result.
MUST_CHECK struct error *perf_data_open(struct intake *intake, struct perf_data **out);

void perf_data_free(struct perf_data *data);
DEFINE_CLEANUP(perf_data)

const struct perf_header *perf_data_header(const struct perf_data *data);

// Where the kernel's code began, as far as has been read; 0 if the recording does not say.
uint64_t perf_data_kernel_text(const struct perf_data *data);

// Reads to the end. A recording that is cut off is no error: it gives what it has, and appends to
// `flaws`.
MUST_CHECK struct error *perf_data_read(struct perf_data *data, event_handler *handle,
                                        void *context, struct strings *flaws);
