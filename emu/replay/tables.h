// The unwind tables in an engine's maps: one for each module, shared by all processes that map it.
//
// Their pages are in a cache (page_cache.h). What the host has learned of a module's code, such as
// audits and inferred rules, is kept while the module has a page there.

#pragma once

#include "replay/sites.h"
#include "table/popped.h"

struct tables;
struct loaded_table;

// The engine must outlive them.
MUST_CHECK struct error *tables_new(struct engine *engine, const struct arch *arch,
                                    struct tables **out);

void tables_free(struct tables *tables);
DEFINE_CLEANUP(tables)

struct engine *tables_engine(const struct tables *tables);
struct page_cache *tables_cache(const struct tables *tables);
struct sites *tables_sites(const struct tables *tables);

// What the loaders of one engine have in common.
struct tenants {
    struct hash_map loaders; // A set of pointers.
    uint64_t clock;          // Counts their uses.
    uint32_t last_id;        // Of a mapping or a table.
};

struct tenants *tables_tenants(struct tables *tables);

// For tables that will serve few walks: a page then has only the functions that were asked for,
// until it has been asked for several. The rest of it is a gap, so the unwinder asks again.
void tables_build_sparingly(struct tables *tables);

// Lets the tables of two engines share what they learn of each module, so that no function is
// audited or inferred twice. Neither may load a page once the other is freed.
void tables_pair(struct tables *a, struct tables *b);

// The module's table, which costs nothing until it is used. That of a shared module is kept for a
// while after its last release, for the next process, unless its file has been deleted. See
// table_trust_cfi for `trusts_cfi`.
struct loaded_table *tables_acquire(struct tables *tables, struct module *module, bool trusts_cfi);
void tables_release(struct tables *tables, struct loaded_table *table);

// Discards the tables that have had no user for 30 s, or whose files have been deleted since they
// had one, and the sites that have had no use for a minute or two. `now` is from engine_clock. It
// may be called at any rate.
void tables_expire(struct tables *tables, uint64_t now);

// Discards all that have no user, and begins a revision.
void tables_discard_idle(struct tables *tables);

// What the unwinder knows it by; never 0.
uint32_t loaded_table_id(const struct loaded_table *table);

const struct module *loaded_table_module(const struct loaded_table *table);

// The table that its pages are built from. It is good until a page of another is loaded. After
// table_examine, a page has to be loaded again.
struct table *loaded_table_source(struct loaded_table *table);

// As table_problem_so_far.
const struct error *loaded_table_problem(const struct loaded_table *table);

// Loads the page of an ELF address. `is_loaded` is false if it does not fit.
MUST_CHECK struct error *tables_load_page(struct tables *tables, struct loaded_table *table,
                                          uint64_t address, bool *is_loaded);

// Audits a function of the table, as table_audit does. If that puts faults in force, the pages that
// have them are loaded again, and a new revision begins. `revision` is the first whose walks use
// the function's corrected rows.
MUST_CHECK struct error *tables_audit(struct tables *tables, struct loaded_table *table,
                                      const struct described_function *function,
                                      const struct cfi_faults **faults, uint64_t *revision);

// The revision that a walk would begin with now.
uint64_t tables_revision(const struct tables *tables);

// See popped_at.
MUST_CHECK struct error *tables_popped(struct loaded_table *table, uint64_t address,
                                       struct popped *out);

// The first time for a table, queues its pages to be loaded before any walk asks for them, up to
// half of the rows that the maps can take. Code with no unwind data stays a gap until a sample
// lands in it: examining all of musl would take half a second.
void tables_preload(struct tables *tables, struct loaded_table *table);

// Loads a few pages of the next table in the queue, which then goes to the back, so that a huge one
// holds up no other. Returns whether any are left.
bool tables_preload_slice(struct tables *tables);

// NULL for an index that was never given out.
const struct rule *tables_rule(const struct tables *tables, uint32_t index);

// How often pages that walks had used have been evicted.
uint64_t tables_evictions(const struct tables *tables);
