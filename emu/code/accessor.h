// Learns where a program keeps something from the short function that fetches it, by running the
// abstract interpreter along each of its paths. Paths that disagree give no answer.

#pragma once

#include "code/code.h"

// For a function that passes an `int` from a fixed place as the first argument of the imported
// `callee`, itself or through other functions of the module: the ELF address of that place.
bool accessor_find_argument(struct code *code, uint64_t start, const char *callee, uint64_t *out);

// For a function that starts by storing a word at an offset from its first argument: the code from
// that store to the next branch or call. Empty if it does not, with no branch taken.
struct range accessor_find_store(struct code *code, uint64_t start, int64_t offset);

#define MAX_THREAD_LOADS 4

// Starting from the thread pointer: add an offset and load a word, `count` times.
struct thread_path {
    size_t count;
    int64_t offsets[MAX_THREAD_LOADS];
};

// For a function that, given `argument`, returns either 0 or a word that it reaches from the thread
// pointer: how it does that.
bool accessor_find_result(struct code *code, uint64_t start, uint32_t argument,
                          struct thread_path *out);
