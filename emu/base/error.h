// The one error convention. A function that can fail returns NULL or an error that the caller
// owns, and gives its results through pointers. Errors gather context on their way up:
//
//     core.1234: NT_FILE note at 0x9a0: 812 entries do not fit in 4096 bytes

#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"

#define MUST_CHECK __attribute__((warn_unused_result))

struct error {
    char *message;
    char *details; // Further lines, such as a log; may be NULL.
    int code;      // An errno value for callers that tell causes apart, or 0.
};

// Takes over the message. This much is inline so that static analysis sees that it is never NULL.
MUST_CHECK static inline struct error *error_of(int code, char *message)
{
    struct error *error = NEW(struct error);
    error->message = message;
    error->code = code;
    return error;
}

// Each of these takes a format and its arguments.
#define error_new(...) error_of(0, format(__VA_ARGS__))
#define error_coded(code, ...) error_of(code, format(__VA_ARGS__))

// Another with the same code and message, and no details.
MUST_CHECK static inline struct error *error_copy(const struct error *error)
{
    return error_of(error->code, copy_text(error->message));
}

// "CONTEXT: what errno says", with errno as its code.
#define error_from_errno(...)                                                 \
    ({                                                                        \
        const int errno_ = errno;                                             \
        error_wrap(error_coded(errno_, "%s", strerror(errno_)), __VA_ARGS__); \
    })

// Puts "CONTEXT: " in front of the message. NULL stays NULL.
#define error_wrap(failure, ...)                 \
    ({                                           \
        struct error *wrapped_ = (failure);      \
        if (wrapped_)                            \
            error_prefix(wrapped_, __VA_ARGS__); \
        wrapped_;                                \
    })

void error_prefix(struct error *error, const char *pattern, ...) PRINTF_LIKE(2);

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
