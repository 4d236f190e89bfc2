// What every handle of the library has, and the frame around each call on one.

#pragma once

#include "api/errors.h"
#include "base/guard.h"
#include "suite/input.h"

struct handle;

struct handle_kind {
    size_t size; // Of a struct that has a struct handle as its first member.
    struct error *(*open)(struct handle *handle, const void *what);
    void (*cleanup)(struct handle *handle); // It may get one that `open` failed on, or never saw.
    // It is opened on a thread of its own. The kernel releases whatever a thread traces when it
    // ends, however it got there.
    bool traces;
};

struct handle {
    const struct handle_kind *kind;
    struct corewind_options given; // Its strings are the caller's, and good only while it opens.
    struct input_options options;
    struct strings texts; // Those that `options` points to.

    struct notifier notifier;
    struct strings notes; // For the end of the call.
    struct hash_map noted;

    struct error *loss;    // What has broken it, if anything but memory has.
    bool is_out_of_memory; // Any part of it may be half made.
};

// `what` is for the kind's own `open`.
struct corewind_error *handle_open(const struct handle_kind *kind, const void *what,
                                   const struct corewind_options *options, struct handle **out);

// The same, for a pointer to the kind's own struct.
#define HANDLE_OPEN(kind, what, options, out)                                       \
    ({                                                                              \
        struct handle *opened_ = NULL;                                              \
        struct corewind_error *error_ = handle_open(kind, what, options, &opened_); \
        if (opened_)                                                                \
            *(out) = (void *)opened_;                                               \
        error_;                                                                     \
    })

void handle_close(struct handle *handle);

// Copies a struct of the caller's that starts with its size, which was `first_size` in the first
// release. What an older caller does not know becomes zero.
MUST_CHECK struct error *read_sized(const void *given, const char *type, size_t first_size,
                                    void *out, size_t size);

// The size of a struct that ends with this member.
#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof((type *)0)->member)

// The body of a public function on a handle: evaluates `work`, which gives a struct error, under a
// guard, and then passes on the notes.
#define RETURN_GUARDED(handle, work)                                         \
    do {                                                                     \
        struct guard guard_;                                                 \
        if (setjmp(guard_.no_memory))                                        \
            return call_abandon(handle, &guard_);                            \
        struct error *failure_ = call_begin(handle, &guard_) ?: (work);      \
        return call_tell_notes(handle, call_end(handle, &guard_, failure_)); \
    } while (0)

// The steps of that.
MUST_CHECK struct error *call_begin(const struct handle *handle, struct guard *guard);
struct corewind_error *call_end(struct handle *handle, struct guard *guard, struct error *error);
struct corewind_error *call_abandon(struct handle *handle, struct guard *guard);
struct corewind_error *call_tell_notes(struct handle *handle, struct corewind_error *result);
