// Libraries that are loaded on first use. Linking a large one would cost every command
// milliseconds at start-up, which is as long as most of them take.

#pragma once

#include "base/error.h"

struct lazy_function {
    const char *name;
    size_t offset; // Of its pointer, in the caller's struct.
};

// For a list of functions: a member that points to each, and the entry that fills that member.
#define LAZY_MEMBER(function) __typeof__(function) *function;
#define LAZY_ENTRY(type, function) {#function, offsetof(type, function)},

// Fills `pointers` from the library, which then stays loaded. `package` is what to install if it
// is missing. Loading one again is cheap.
MUST_CHECK struct error *lazy_load(const char *soname, const char *package,
                                   const struct lazy_function *functions, size_t count,
                                   void *pointers);
