// Reads what `perf record --call-graph dwarf` writes, to a file, a pipe or a directory, as events
// in time order. Memory goes with the size of perf's ring buffers, and not with that of the
// recording.

#pragma once

#include "samples/recorded_kernel.h"

// A recording that marks no rounds is put in order in pieces of this size.
#define MAX_PERF_ROUND (128U << 20)

struct perf_data;

// Reads up to the first of the kernel's records. `directory` is NULL unless the stream is the file
// `data` of one. Both must outlive the result.
MUST_CHECK struct error *perf_data_open(struct byte_stream *stream, const char *directory,
                                        struct perf_data **out);

void perf_data_free(struct perf_data *data);
DEFINE_CLEANUP(perf_data)

const struct perf_header *perf_data_header(const struct perf_data *data);

const struct event_clock *perf_data_clock(const struct perf_data *data);

// Once a sample has been read: the names of the kernel's functions, or NULL. The caller owns them,
// and `data` must outlive them.
struct kernel_names *perf_data_kernel_names(const struct perf_data *data);

// How many records came after newer ones had been handed on, as far as has been read.
uint64_t perf_data_late_records(const struct perf_data *data);

// Reads to the end. A recording that is cut off is no error: it gives what it has, and `missing`
// then says what it lacks. The caller frees that.
MUST_CHECK struct error *perf_data_read(struct perf_data *data, event_handler *handle,
                                        void *context, char **missing);
