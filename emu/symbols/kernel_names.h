// The names of a kernel's functions, from /proc/kallsyms and copies of it.

#pragma once

#include <stdbool.h>

#include "base/range.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct kernel_names;

struct kernel_extension {
    struct range range;
    char *name;
};

// The code that has been loaded into a kernel, as a recording tells of it.
struct kernel_extensions {
    struct VECTOR_OF(struct kernel_extension) modules;   // Named as in "[xfs]".
    struct VECTOR_OF(struct kernel_extension) generated; // Functions, as BPF's are; oldest first.
};

// Nothing is read until a name is wanted. BPF programs come and go, and the file lacks their sizes,
// so it names them all "[bpf]". `path` may be NULL.
struct kernel_names *kernel_names_new(const char *path);

// For samples from before the file is read: a module's functions are named only if it was at the
// same place then, and generated ones as they were recorded. `recorded` must outlive the names.
void kernel_names_confine(struct kernel_names *names, const struct kernel_extensions *recorded);

// Takes the kernel's own names from a copy that was made in any boot of the same build. That is
// far quicker. `text_address` is that of _text in the samples.
void kernel_names_add_copy(struct kernel_names *names, const char *path, uint64_t text_address);

// Reads the file now. That takes some 70 ms, which is too long to keep a live process waiting.
void kernel_names_read(struct kernel_names *names);

// Whether the address has had more than one name, or may yet.
bool kernel_names_may_change(const struct kernel_names *names, uint64_t address);

// The function of frame `index` in a call chain, leaf first. It lasts as long as `names`.
// NULL if there is none, or if `names` is NULL.
const char *kernel_frame_name(struct kernel_names *names, const uint64_t *chain, size_t index);

// The kernel's frames of a sample, leaf first. There are none if it was taken in user code.
struct kernel_stack {
    const uint64_t *frames;
    size_t count;
    struct kernel_names *names; // May be NULL.
};

// Whether any of the frames is known to be in this function.
bool kernel_stack_has(struct kernel_stack stack, const char *function);

void kernel_names_free(struct kernel_names *names);
DEFINE_CLEANUP(kernel_names)
