#include "replay/tables.h"

#include "runtime/runtime.h"
#include "table/audit.h"

// Enough for all that a build or a shell script runs over and over.
#define MAX_IDLE_TABLES 128
#define LONGEST_IDLE UINT64_C(30000000000) // In nanoseconds, as are the next.
#define SITE_EXPIRY_INTERVAL UINT64_C(60000000000)
#define EXPIRY_INTERVAL UINT64_C(1000000000)

// About a millisecond's work.
#define PAGES_A_SLICE 16

// A page has about 50 functions, and each part that it gains has the others built again.
#define MAX_PAGE_PARTS 6

// The functions and gaps that a page in the map has been asked for.
struct page_parts {
    size_t count;
    struct range items[MAX_PAGE_PARTS];
};

struct table_key {
    uint64_t module;
    uint64_t trusts_cfi;
};

struct loaded_table {
    uint32_t id;
    struct table_key key;
    const struct tables *owner;
    struct module *module; // A reference.
    size_t users;
    uint64_t idle_since;

    bool was_offered;      // For preloading.
    struct ranges pending; // The code that is still to be preloaded.
    uint64_t rows_preloaded;

    // What has been learned of the module.
    struct table *table;       // NULL until it is needed.
    struct hash_map parts;     // If pages are built sparingly: number -> struct page_parts
    struct hash_map corrected; // The range of a function's faults -> the revision that has them
    struct epilogues epilogues;
};

struct table_queue VECTOR_OF(struct loaded_table *);

struct tables {
    struct engine *engine;
    struct page_cache *cache;
    struct sites *sites;
    struct tenants tenants;
    const struct tables *partner; // See tables_pair; may be NULL.

    struct hash_map by_module;     // struct table_key -> struct loaded_table
    struct table_queue idle;       // Those with no users, oldest first.
    struct table_queue preloading; // Those with code pending.
    uint64_t expired_at;
    uint64_t sites_expired_at;
    uint64_t evictions_seen; // By forget_evicted.
    bool is_sparing;
};

struct error *tables_new(struct engine *engine, const struct arch *arch, struct tables **out)
{
    OWNED(tables) struct tables *tables = NEW(struct tables);
    tables->engine = engine;
    tables->by_module.value_size = sizeof(struct loaded_table);
    TRY(page_cache_new(engine, arch, &tables->cache));
    TRY(sites_new(engine, tables->cache, &tables->sites));
    *out = TAKE(tables);
    return NULL;
}

static void forget_learned(struct loaded_table *table)
{
    hash_map_cleanup(&table->parts);
    hash_map_cleanup(&table->corrected);
    epilogues_cleanup(&table->epilogues);
    table_free(TAKE(table->table));
}

static void loaded_table_cleanup(struct loaded_table *table)
{
    forget_learned(table);
    free(table->pending.items);
    module_free(table->module);
}

void tables_free(struct tables *tables)
{
    if (!tables)
        return;
    hash_map_each(entry, &tables->by_module)
        loaded_table_cleanup(entry.value);
    hash_map_cleanup(&tables->by_module);
    hash_map_cleanup(&tables->tenants.loaders);
    sites_free(tables->sites);
    page_cache_free(tables->cache);
    free(tables->idle.items);
    free(tables->preloading.items);
    free(tables);
}

struct engine *tables_engine(const struct tables *tables)
{
    return tables->engine;
}

struct page_cache *tables_cache(const struct tables *tables)
{
    return tables->cache;
}

struct sites *tables_sites(const struct tables *tables)
{
    return tables->sites;
}

struct tenants *tables_tenants(struct tables *tables)
{
    return &tables->tenants;
}

void tables_build_sparingly(struct tables *tables)
{
    tables->is_sparing = true;
}

void tables_pair(struct tables *a, struct tables *b)
{
    a->partner = b;
    b->partner = a;
}

static void take_from(struct table_queue *queue, const struct loaded_table *table)
{
    size_t kept = 0;
    vector_each(queued, queue) {
        if (*queued != table)
            queue->items[kept++] = *queued;
    }
    queue->count = kept;
}

static void discard(struct tables *tables, struct loaded_table *table)
{
    const struct table_key key = table->key;
    take_from(&tables->idle, table);
    take_from(&tables->preloading, table);
    page_cache_remove_table(tables->cache, table->id);
    loaded_table_cleanup(table);
    hash_map_remove(&tables->by_module, &key, sizeof key);
}

struct loaded_table *tables_acquire(struct tables *tables, struct module *module, bool trusts_cfi)
{
    const struct table_key key = {(uintptr_t)module, trusts_cfi};
    struct loaded_table *table = hash_map_insert(&tables->by_module, &key, sizeof key);
    if (!table->id)
        *table = (struct loaded_table){++tables->tenants.last_id,
                                       key,
                                       tables,
                                       module_share(module),
                                       .parts.value_size = sizeof(struct page_parts),
                                       .corrected.value_size = sizeof(uint64_t)};
    if (table->users++ == 0)
        take_from(&tables->idle, table);
    return table;
}

static bool may_be_mapped_again(const struct module *module)
{
    return module->is_shared && !source_is_deleted(module->file->source);
}

void tables_release(struct tables *tables, struct loaded_table *table)
{
    if (--table->users > 0)
        return;
    if (!may_be_mapped_again(table->module)) {
        discard(tables, table);
        return;
    }
    table->idle_since = engine_clock();
    vector_push(&tables->idle, table);
    if (tables->idle.count > MAX_IDLE_TABLES)
        discard(tables, tables->idle.items[0]);
}

void tables_expire(struct tables *tables, uint64_t now)
{
    if (now < tables->expired_at + EXPIRY_INTERVAL)
        return;
    tables->expired_at = now;
    if (now >= tables->sites_expired_at + SITE_EXPIRY_INTERVAL) {
        tables->sites_expired_at = now;
        sites_expire(tables->sites);
    }
    for (size_t i = tables->idle.count; i-- > 0;) {
        struct loaded_table *table = tables->idle.items[i];
        if (now >= table->idle_since + LONGEST_IDLE || !may_be_mapped_again(table->module))
            discard(tables, table);
    }
}

void tables_discard_idle(struct tables *tables)
{
    while (tables->idle.count > 0)
        discard(tables, *vector_last(&tables->idle));
    page_cache_begin_revision(tables->cache);
}

uint32_t loaded_table_id(const struct loaded_table *table)
{
    return table->id;
}

const struct module *loaded_table_module(const struct loaded_table *table)
{
    return table->module;
}

struct table *loaded_table_source(struct loaded_table *table)
{
    if (table->table)
        return table->table;
    const struct tables *partner = table->owner->partner;
    const struct loaded_table *twin =
        partner ? hash_map_find(&partner->by_module, &table->key, sizeof table->key) : NULL;
    table->table =
        twin && twin->table ? table_share(twin->table) : table_with_runtime(table->module);
    if (table->key.trusts_cfi)
        table_trust_cfi(table->table);
    return table->table;
}

const struct error *loaded_table_problem(const struct loaded_table *table)
{
    return table->table ? table_problem_so_far(table->table) : NULL;
}

// Forgets what was learned of the modules whose pages have all been evicted. A function that is
// audited again begins a new revision, so no walk in flight is trusted for rows that it lacked.
static void forget_evicted(struct tables *tables, const struct loaded_table *in_use)
{
    const uint64_t evictions = page_cache_evictions(tables->cache).all;
    if (evictions == tables->evictions_seen)
        return;
    tables->evictions_seen = evictions;
    hash_map_each(entry, &tables->by_module) {
        struct loaded_table *table = entry.value;
        if (table != in_use && !page_cache_has_table(tables->cache, table->id))
            forget_learned(table);
    }
}

// The parts that the page of an address is to have now.
static struct page_parts parts_with(const struct tables *tables, struct loaded_table *table,
                                    uint64_t address)
{
    const uint64_t number = address >> PAGE_BITS;
    const struct range page = {number << PAGE_BITS, (number + 1) << PAGE_BITS};
    const struct page_parts *before = page_cache_has(tables->cache, table->id, number)
                                          ? hash_map_find(&table->parts, &number, sizeof number)
                                          : NULL;
    struct page_parts parts = before ? *before : (struct page_parts){0};
    if (!tables->is_sparing || parts.count == MAX_PAGE_PARTS)
        return (struct page_parts){1, {page}};

    struct described_function function;
    struct range part;
    if (table_find(loaded_table_source(table), address, &function, &part))
        part = function.range;
    parts.items[parts.count] =
        (struct range){larger(part.start, page.start), smaller(part.end, page.end)};
    struct ranges joined = {parts.items, parts.count + 1, MAX_PAGE_PARTS};
    ranges_normalize(&joined);
    parts.count = joined.count;
    return parts;
}

// Pages to be built.
struct order {
    struct table *source;
    struct range range;
    const struct ranges *parts; // If not NULL, the range is one page, which has only these.
};

static struct error *build_order(void *context, struct rows *out)
{
    const struct order *order = context;
    return order->parts ? table_build_parts(order->source, order->range.start, order->parts, out)
                        : table_build(order->source, order->range, out);
}

struct error *tables_load_page(struct tables *tables, struct loaded_table *table, uint64_t address,
                               bool *is_loaded)
{
    const uint64_t number = address >> PAGE_BITS;
    struct page_parts parts = parts_with(tables, table, address);
    struct order order = {loaded_table_source(table),
                          {number << PAGE_BITS, (number + 1) << PAGE_BITS},
                          &(struct ranges){parts.items, parts.count, MAX_PAGE_PARTS}};
    size_t row_count = 0;
    TRY(page_cache_add(tables->cache, table->id, PAGES_WANTED, build_order, &order, &row_count));
    *is_loaded = row_count > 0;
    if (*is_loaded && tables->is_sparing)
        *(struct page_parts *)hash_map_insert(&table->parts, &number, sizeof number) = parts;
    forget_evicted(tables, table);
    return NULL;
}

// A page that cannot be replaced is removed, since it is wrong.
static struct error *reload_pages(struct tables *tables, struct loaded_table *table,
                                  struct range range)
{
    for (uint64_t number = range.start >> PAGE_BITS; number <= (range.end - 1) >> PAGE_BITS;
         number++) {
        bool is_loaded = false;
        if (page_cache_has(tables->cache, table->id, number))
            TRY(tables_load_page(tables, table, larger(number << PAGE_BITS, range.start),
                                 &is_loaded));
        if (!is_loaded)
            page_cache_remove(tables->cache, table->id, number);
    }
    return NULL;
}

struct error *tables_audit(struct tables *tables, struct loaded_table *table,
                           const struct described_function *function,
                           const struct cfi_faults **faults, uint64_t *revision)
{
    *revision = 0;
    TRY(table_audit(loaded_table_source(table), function, faults));
    if ((*faults)->count == 0)
        return NULL;
    const struct range range = {(*faults)->items[0].range.start, vector_last(*faults)->range.end};
    uint64_t *corrected_in = hash_map_insert(&table->corrected, &range, sizeof range);
    if (!*corrected_in) {
        TRY(reload_pages(tables, table, range));
        page_cache_begin_revision(tables->cache);
        *corrected_in = tables_revision(tables);
    }
    *revision = *corrected_in;
    return NULL;
}

uint64_t tables_revision(const struct tables *tables)
{
    return page_cache_revision(tables->cache);
}

struct error *tables_popped(struct loaded_table *table, uint64_t address, struct popped *out)
{
    return popped_at(&table->epilogues, loaded_table_source(table), address, out);
}

void tables_preload(struct tables *tables, struct loaded_table *table)
{
    if (table->was_offered)
        return;
    table->was_offered = true;
    module_code_ranges(table->module, &table->pending);
    if (table->pending.count > 0)
        vector_push(&tables->preloading, table);
}

// Takes the last few pages off some ranges.
static struct range take_slice(struct ranges *ranges)
{
    struct range *last = vector_last(ranges);
    const struct range slice = {
        larger(last->start, align_down(last->end - 1, (uint64_t)PAGES_A_SLICE * PAGE_SPAN)),
        last->end};
    last->end = slice.start;
    ranges->count -= last->start == last->end;
    return slice;
}

// Returns whether to go on. What fails here fails again when a sample asks for it.
static bool preload_slice(struct tables *tables, struct loaded_table *table)
{
    struct order order = {loaded_table_source(table), .range = take_slice(&table->pending)};
    size_t row_count = 0;
    if (table->rows_preloaded == 0)
        error_free(table_examine_listed(order.source));
    error_free(
        page_cache_add(tables->cache, table->id, PAGES_FORESEEN, build_order, &order, &row_count));
    forget_evicted(tables, table);
    table->rows_preloaded += row_count;
    return row_count > 0 && table->pending.count > 0 &&
           table->rows_preloaded < page_cache_row_capacity(tables->cache) / 2;
}

bool tables_preload_slice(struct tables *tables)
{
    if (tables->preloading.count == 0)
        return false;
    struct loaded_table *table = tables->preloading.items[0];
    take_from(&tables->preloading, table);
    if (preload_slice(tables, table))
        vector_push(&tables->preloading, table);
    return tables->preloading.count > 0;
}

const struct rule *tables_rule(const struct tables *tables, uint32_t index)
{
    return page_cache_rule(tables->cache, index);
}

uint64_t tables_evictions(const struct tables *tables)
{
    return page_cache_evictions(tables->cache).of_used_pages;
}
