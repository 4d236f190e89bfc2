// What a perf recording tells of the kernel that it was made on, and so how to name its frames.

#pragma once

#include "samples/perf_header.h"
#include "samples/recorded_vdso.h"
#include "symbols/kernel_names.h"

// Starts out zeroed.
struct recorded_kernel {
    uint64_t text_address;
    struct kernel_extensions extensions;
};

void recorded_kernel_cleanup(struct recorded_kernel *kernel);

// Takes a mapping that is no process's, and a PERF_RECORD_KSYMBOL.
void recorded_kernel_take_map(struct recorded_kernel *kernel, const struct map_event *map);
void recorded_kernel_take_symbol(struct recorded_kernel *kernel, struct reader record);

// Whether it is the kernel that runs now, by its release and its build id.
enum which_kernel recorded_kernel_which(const struct perf_header *header);

// The caller owns the names, and `kernel` must outlive them. `directory` may be NULL.
struct kernel_names *recorded_kernel_names(const struct recorded_kernel *kernel,
                                           const struct perf_header *header, const char *directory);
