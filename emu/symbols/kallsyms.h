// The text of /proc/kallsyms, or of a copy of it. The kernel's own symbols come first, by address.
// Those of code that was loaded later follow, in no order, each with its module's name.

#pragma once

#include "base/range.h"
#include "base/reader.h"

struct kernel_symbol {
    uint64_t address;
    const char *name;
    const char *module; // As in "[xfs]"; "" for the kernel itself.
    bool is_code;
};

// Starts out zeroed.
struct kallsyms {
    struct buffer text;
    struct VECTOR_OF(struct kernel_symbol) symbols;
};

void kallsyms_cleanup(struct kallsyms *list);

// A file that is unreadable, or that hides its addresses (kernel.kptr_restrict), has no symbols.
void kallsyms_read(const char *path, struct kallsyms *out);

// Takes from a whole text only the kernel's own symbols that lie near an address. It takes none
// if the text is damaged there.
void kallsyms_excerpt(struct reader text, uint64_t address, struct kallsyms *out);

// The function that has an address, or NULL.
const struct kernel_symbol *kallsyms_find(const struct kallsyms *list, uint64_t address);

// The page in which the code of a function's module starts.
uint64_t kallsyms_module_start(const struct kallsyms *list, const struct kernel_symbol *function);

// The address of _text, which starts the kernel's code, or 0. It reads the file only that far.
uint64_t kallsyms_text_address(const char *path);
