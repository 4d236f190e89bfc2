// The unwind table of one module, built a page at a time or all at once, with equal rows.
//
// Each address takes its rule from the first of these that covers it: Go's table, .eh_frame,
// .debug_frame, the debug file's .debug_frame, and what has been learned from the code. The rest is
// RULE_GAP. A Go function that its table misdescribes goes straight to the last of these.

#pragma once

#include "module/module.h"
#include "table/rows.h"

struct inference;
struct table;

// The module must outlive the table. Unwind data that is damaged or absent is no error here: it
// gives rules that say so.
struct table *table_new(struct module *module);

// A table that ignores the unwind data, to test inference against it.
struct table *table_without_cfi(struct module *module);

void table_free(struct table *table);
DEFINE_CLEANUP(table)

// Why the table has to do without a whole section of unwind data that the module has, or NULL.
const char *table_problem(const struct table *table);

// Appends the rows of the pages that a range of ELF addresses touches. They must come after those
// that `rows` has.
void table_build(struct table *table, struct range range, struct rows *rows);

// Appends the rows of all the module's code.
void table_build_all(struct table *table, struct rows *rows);

// Learns from the code what it can of the function at an address in a gap, after which that address
// is no longer in one. Pages that were built before are out of date. It fails only if Capstone is
// needed and cannot be loaded.
MUST_CHECK struct error *table_examine(struct table *table, uint64_t address);

// The same for the few Go functions whose rules come from their code, and which most stacks cross.
MUST_CHECK struct error *table_examine_go(struct table *table);

// The same for every function in every gap.
MUST_CHECK struct error *table_examine_all(struct table *table);

// Whether unwind data covers an address. If not, `gap` is the stretch around it that none does.
bool table_describes(struct table *table, uint64_t address, struct range *gap);

// What does that learning, which the table owns.
MUST_CHECK struct error *table_inference(struct table *table, struct inference **out);

// The module's debug file, if that has unwind data; else NULL.
struct module *table_debug_file(struct module *module);
