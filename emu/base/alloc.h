// Allocation and ownership.
//
// Allocation does not fail: sizes that come from input are checked against limits first, and
// what remains goes to out_of_memory. A local that owns something says so with OWNED, and is
// released when it leaves scope; TAKE hands it on instead.

#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Jumps to a guard (guard.h), or else aborts; unless the program defines its own.
void out_of_memory(void) __attribute__((noreturn));

// Is asked before that, and says whether it has made room for another try. It has not, unless the
// program defines its own.
bool release_spare_memory(void);

// Zeroed memory for free().
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
#define NEW(type) ((type *)allocate(1, sizeof(type)))

// Strings for free().
char *copy_text(const char *text) __attribute__((returns_nonnull));
char *format(const char *pattern, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *format_list(const char *pattern, va_list arguments) __attribute__((format(printf, 1, 0)));

// The formatted text of the calling function's variable arguments, for free().
#define FORMATTED(pattern)                              \
    ({                                                  \
        va_list arguments_;                             \
        va_start(arguments_, pattern);                  \
        char *text_ = format_list(pattern, arguments_); \
        va_end(arguments_);                             \
        text_;                                          \
    })

// Address space that reads as zeros and costs memory only where written; NULL if there is none.
void *sparse_allocate(uint64_t size);
void sparse_free(void *memory, uint64_t size);

bool has_room_for(uint64_t size);

// Runs out of memory now unless a few MiB are to be had. For before a call of a library that aborts
// when a small allocation fails, as libdw does.
void need_headroom(void);

#define OWNED(kind) __attribute__((cleanup(kind##_cleanup)))

// Lets `OWNED(kind) struct kind *` be released by kind_free, which must accept NULL.
#define DEFINE_CLEANUP(kind)                               \
    static inline void kind##_cleanup(struct kind **owner) \
    {                                                      \
        kind##_free(*owner);                               \
    }

#define TAKE(owner)                         \
    ({                                      \
        __typeof__(owner) taken_ = (owner); \
        (owner) = NULL;                     \
        taken_;                             \
    })

// OWNED(heap): any pointer for free().
static inline void heap_cleanup(void *owner)
{
    free(*(void **)owner);
}
