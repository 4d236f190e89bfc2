// The one error convention. A function that can fail returns NULL or an error that the caller
// owns, and gives its results through pointers. Errors gather context on their way up:
//
//     core.1234: NT_FILE note at 0x9a0: 812 entries do not fit in 4096 bytes

#pragma once

#include <stdbool.h>

#include "base/alloc.h"

#define MUST_CHECK __attribute__((warn_unused_result))

struct error {
    char *message;
    int code; // An errno value for callers that tell causes apart, or 0.
};

MUST_CHECK struct error *error_new(const char *pattern, ...) PRINTF_LIKE(1)
    __attribute__((returns_nonnull));

MUST_CHECK struct error *error_coded(int code, const char *pattern, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));

// "CONTEXT: what errno says", with errno as its code.
MUST_CHECK struct error *error_from_errno(const char *pattern, ...) PRINTF_LIKE(1)
    __attribute__((returns_nonnull));

// Puts "CONTEXT: " in front of the message. NULL stays NULL.
MUST_CHECK struct error *error_wrap(struct error *error, const char *pattern, ...) PRINTF_LIKE(2);

void error_free(struct error *error);
DEFINE_CLEANUP(error)

// For a failure whose cause does not matter: frees the error, and says whether there was one.
static inline bool failed(struct error *error)
{
    const bool there_was_one = error != NULL;
    if (there_was_one)
        error_free(error);
    return there_was_one;
}

#define TRY(call)                      \
    do {                               \
        struct error *error_ = (call); \
        if (error_)                    \
            return error_;             \
    } while (0)
