// Learns where a program keeps something from the short function that fetches it, by running the
// abstract interpreter along each of its paths. Paths that disagree give no answer.

#pragma once

#include "bpf/runtime/thread_layout.h"
#include "code/code.h"

// For a function that passes an `int` from a fixed place as the first argument of the imported
// `callee`, itself or through other functions of the module: the ELF address of that place.
bool accessor_find_argument(struct code *code, uint64_t start, const char *callee, uint64_t *out);

// For a function that starts by storing a word at an offset from its first argument: the code from
// that store to the next branch or call. Empty if it does not, with no branch taken.
struct range accessor_find_store(struct code *code, uint64_t start, int64_t offset);

// Starting from the thread pointer: add an offset and load a word, `count` times.
struct thread_path {
    size_t count;
    int64_t offsets[MAX_THREAD_LOADS];
};

// For a function that, given `argument`, returns either 0 or a word that it reaches from the thread
// pointer: how it does that.
bool accessor_find_result(struct code *code, uint64_t start, uint32_t argument,
                          struct thread_path *out);

// How code comes to a thread-local variable.
enum thread_access {
    THREAD_FIXED,      // At an offset from the thread pointer that the linker knew.
    THREAD_BY_OFFSET,  // At one that the loader puts into a slot.
    THREAD_BY_INDEX,   // By __tls_get_addr, of two slots: the module's number and an offset.
    THREAD_DESCRIPTOR, // By the function in a slot, whose argument is in the next.
};

struct thread_variable {
    enum thread_access access;
    uint64_t slot;
    struct thread_path path; // From the place that the slot stands for.
};

// For a function that returns a thread-local variable, or a word that it reaches from one.
bool accessor_find_variable(struct code *code, uint64_t start, struct thread_variable *out);
