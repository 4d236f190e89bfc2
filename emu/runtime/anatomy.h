// Finds the parts of a stripped interpreter, by its code and the bounds that its unwind data gives.
// Addresses are ELF addresses.

#pragma once

#include "code/uses.h"
#include "table/table.h"

struct anatomy {
    struct code *code;
    struct table *table;
};

// `out` must be zeroed, and needs its cleanup even on failure.
MUST_CHECK struct error *anatomy_open(struct module *module, struct anatomy *out);

void anatomy_cleanup(struct anatomy *anatomy);

// The function that has an address, or an empty range.
struct range anatomy_function(const struct anatomy *anatomy, uint64_t address);

// As module_export, with an error that names the symbol.
MUST_CHECK struct error *anatomy_export(const struct anatomy *anatomy, const char *name,
                                        struct range *out);

// Appends the functions of the module that one calls or jumps to.
void anatomy_add_callees(const struct anatomy *anatomy, struct range function, struct ranges *out);

// Appends a function that makes no tail calls, and the parts that its compiler has moved out of it.
void anatomy_add_whole(const struct anatomy *anatomy, struct range function, struct ranges *out);
