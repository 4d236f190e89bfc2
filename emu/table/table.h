// The unwind table of one module, built a page at a time or all at once, with equal rows.
//
// Each address takes its rule from the first provider that describes it (provider.h): a runtime's
// own table, .eh_frame, .debug_frame, .sframe. That rule then passes through the corrections
// (corrections.h). Any other address has what has been learned from the machine code, or RULE_GAP.
//
// The functions here fail only if they need a library that cannot be loaded. Unwind data that is
// damaged or absent is no error: it gives rules that say so.

#pragma once

#include "table/cfi_index.h"

struct cfi_faults;
struct inference;
struct table;

// Takes over `first`, the provider of the module's runtime, which may be NULL. The module must
// outlive the table.
struct table *table_new(struct module *module, struct provider *first);

// A table that ignores the unwind data, to test inference against it.
struct table *table_without_cfi(struct module *module);

// A table of what one provider says, uncorrected. It takes over the provider, which may be NULL.
struct table *table_of_provider(struct module *module, struct provider *provider);

// The same table, for one more owner to free.
struct table *table_share(struct table *table);

void table_free(struct table *table);
DEFINE_CLEANUP(table)

// Makes the table take the unwind data as it is, with no corrections. No rows may have been built.
void table_trust_cfi(struct table *table);

struct module *table_module(const struct table *table);

// Why the table has to do without a whole section of unwind data that the module has, or NULL.
const struct error *table_problem(const struct table *table);

// The same for the sections that have been needed so far.
const struct error *table_problem_so_far(const struct table *table);

// Appends the rows of the pages that a range of ELF addresses touches. They must come after those
// that `rows` has.
MUST_CHECK struct error *table_build(struct table *table, struct range range, struct rows *rows);

// The same for one page, with RULE_GAP outside some sorted and disjoint parts of it.
MUST_CHECK struct error *table_build_parts(struct table *table, uint64_t page_start,
                                           const struct ranges *parts, struct rows *rows);

// Appends the rows of all the module's code.
MUST_CHECK struct error *table_build_all(struct table *table, struct rows *rows);

// Finds the function that a provider lists at an address. If there is none, `gap` is the stretch
// around the address that no provider describes.
bool table_find(const struct table *table, uint64_t address, struct described_function *function,
                struct range *gap);

// Appends the faults that a listed function's code proves in its rows, as audit_function does, and
// changes no rows. It loads no decoder for a function whose code is absent.
MUST_CHECK struct error *table_find_faults(struct table *table,
                                           const struct described_function *function,
                                           struct cfi_faults *out, struct ranges *read);

// Gives those faults, which last as long as the table, and puts them in force: from now on the
// function's rows are corrected. If it has any, pages that were built before are out of date.
MUST_CHECK struct error *table_audit(struct table *table, const struct described_function *function,
                                     const struct cfi_faults **out);

// Audits or examines the code at an address, and gives the rule that then holds there.
MUST_CHECK struct error *table_rule_at(struct table *table, uint64_t address, struct rule *out);

// Appends the bounds of the few listed functions whose rules come from their code.
void table_list_needing_code(const struct table *table, struct ranges *out);

// Learns from the code what it can of the function at an address in a gap, after which that address
// is no longer in one. Pages that were built before are out of date.
MUST_CHECK struct error *table_examine(struct table *table, uint64_t address);

// Examines the functions of table_list_needing_code, which most stacks in their module cross.
MUST_CHECK struct error *table_examine_listed(struct table *table);

// Examines those, and every function in every gap.
MUST_CHECK struct error *table_examine_all(struct table *table);

// The inference that examines the module's code, which the table owns.
MUST_CHECK struct error *table_inference(struct table *table, struct inference **out);
