// The unwind table of one module, built a page at a time or all at once, with equal rows.
//
// Each address takes its rule from the first of these that covers it: .eh_frame, .debug_frame,
// the debug file's .debug_frame, and what has been learned from the code. The rest is RULE_GAP.

#pragma once

#include "module/module.h"
#include "table/rows.h"

struct table;

// The module must outlive the table. Unwind data that is damaged or absent is no error here: it
// gives rules that say so.
struct table *table_new(struct module *module);

void table_free(struct table *table);
DEFINE_CLEANUP(table)

// Appends the rows of the pages that a range of ELF addresses touches. They must come after those
// that `rows` has.
void table_build(struct table *table, struct range range, struct rows *rows);

// Appends the rows of all the module's code.
void table_build_all(struct table *table, struct rows *rows);

// Looks at the code at an address in a gap, after which that address is no longer in one. Returns
// the range whose rows may have changed.
struct range table_examine(struct table *table, uint64_t address);

// The module's debug file, if that has unwind data; else NULL.
struct module *table_debug_file(struct module *module);
