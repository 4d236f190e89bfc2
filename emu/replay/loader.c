#include "replay/loader.h"

#include "code/sigreturn.h"
#include "replay/stack_start.h"
#include "snapshot/files.h"
#include "table/table.h"

struct loaded_table {
    const struct module *module;
    struct table *table;
};

struct loader {
    struct engine *engine;
    struct snapshot *snapshot;
    struct engine_map mappings_map;
    struct engine_map pages_map;
    struct engine_map rows_map;
    struct engine_map rules_map;

    struct VECTOR_OF(struct loaded_mapping) mappings; // By id.
    struct VECTOR_OF(struct mapping_key) keys;        // Those now in the trie.
    struct VECTOR_OF(struct loaded_table) tables;     // By id, less 1.
    struct rule_set *rules;
    struct rows rows; // Scratch.
    size_t rules_loaded;
    uint64_t rows_loaded;
};

struct error *loader_new(struct engine *engine, struct snapshot *snapshot, struct loader **out)
{
    OWNED(loader) struct loader *loader = NEW(struct loader);
    loader->engine = engine;
    loader->snapshot = snapshot;
    loader->rules = loader->rows.rules = rule_set_new();
    TRY(engine->ops->find_map(engine, "mappings", &loader->mappings_map));
    TRY(engine->ops->find_map(engine, "pages", &loader->pages_map));
    TRY(engine->ops->find_map(engine, "rows", &loader->rows_map));
    TRY(engine->ops->find_map(engine, "rules", &loader->rules_map));
    *out = TAKE(loader);
    return NULL;
}

void loader_free(struct loader *loader)
{
    if (!loader)
        return;
    vector_each(loaded, &loader->tables)
        table_free(loaded->table);
    rows_cleanup(&loader->rows);
    rule_set_free(loader->rules);
    free(loader->tables.items);
    free(loader->keys.items);
    free(loader->mappings.items);
    free(loader);
}

static bool load_new_rules(struct loader *loader)
{
    const size_t count = loader->rules->rules.count;
    if (count > loader->rules_map.max_entries)
        return false;
    struct rule *rules = loader->rules_map.elements;
    for (; loader->rules_loaded < count; loader->rules_loaded++)
        rules[loader->rules_loaded] = loader->rules->rules.items[loader->rules_loaded];
    return true;
}

// Rules and rows go in before the page that points to them, as they must for a running unwinder.
static bool load_pages(struct loader *loader, uint32_t table, struct range range)
{
    struct rows *rows = &loader->rows;
    rows_clear(rows);
    table_build(loader->tables.items[table - 1].table, range, rows);
    const uint64_t first_row = loader->rows_loaded;
    if (rows->packed.count == 0 || !load_new_rules(loader) ||
        !fits(first_row, rows->packed.count,
              (uint64_t)loader->rows_map.max_entries * ROWS_PER_BLOCK))
        return false;
    memcpy((uint32_t *)loader->rows_map.elements + first_row, rows->packed.items,
           rows->packed.count * sizeof(uint32_t));
    loader->rows_loaded += rows->packed.count;

    vector_each(built, &rows->pages) {
        const struct page_key key = {built->number, table};
        const struct page page = {(uint32_t)(first_row + built->first), built->count};
        if (loader->engine->ops->update(loader->engine, &loader->pages_map, &key, &page) != 0)
            return false;
    }
    return true;
}

static uint32_t table_for(struct loader *loader, struct module *module)
{
    for (uint32_t i = 0; i < loader->tables.count; i++) {
        if (loader->tables.items[i].module == module)
            return i + 1;
    }
    vector_push(&loader->tables, (struct loaded_table){module, table_new(module)});
    return (uint32_t)loader->tables.count;
}

// A trie holds prefixes, so a range becomes the fewest aligned blocks that make it up.
static bool load_mapping(struct loader *loader, uint32_t pid, const struct mapping *mapping)
{
    for (uint64_t address = mapping->first;;) {
        uint32_t bits = address ? (uint32_t)__builtin_ctzll(address) : 63;
        while ((UINT64_C(1) << bits) - 1 > mapping->last - address)
            bits--;
        const struct mapping_key key = {MAPPING_KEY_BITS - bits, htobe32(pid), htobe64(address)};
        if (loader->engine->ops->update(loader->engine, &loader->mappings_map, &key, mapping) != 0)
            return false;
        vector_push(&loader->keys, key);
        address += UINT64_C(1) << bits;
        if (address - 1 == mapping->last)
            return true;
    }
}

static struct mapping with_one_rule(struct loader *loader, struct range range, struct rule rule)
{
    return (struct mapping){range.start, range.end - 1,
                            .rule = rule_set_intern(loader->rules, &rule), .is_code = true};
}

static struct mapping describe_module(struct loader *loader, const struct placement *placement)
{
    struct mapping mapping =
        with_one_rule(loader, placement->range, rule_stop(END_MISSING_MODULE, SOURCE_NONE));
    mapping.bias = placement->bias;
    if (placement->file->state != FILE_MISSING)
        mapping.table = table_for(loader, placement->file->module);
    return mapping;
}

static bool read_code(void *context, uint64_t address, void *out, size_t size)
{
    return snapshot_read(context, address, out, size);
}

// qemu-user keeps its trampoline in an anonymous page. A return there is looked up one byte back.
static bool find_unfiled_trampoline(struct snapshot *snapshot, uint64_t address, struct range *out)
{
    const struct region *region = snapshot_region_at(snapshot, address + 1);
    if (!region || region->file || region->access & PF_W ||
        !sigreturn_find(snapshot->arch, read_code, snapshot, address + 1, out))
        return false;
    out->start--;
    return true;
}

// Anything but a module's code is described one address at a time, since little is known of what
// lies around it.
static struct mapping describe_other(struct loader *loader, uint64_t address, bool is_placed)
{
    struct snapshot *snapshot = loader->snapshot;
    struct range range = {address, address + 1};
    if (find_unfiled_trampoline(snapshot, address, &range))
        return with_one_rule(loader, range, rule_in_sigreturn(snapshot->arch));

    const struct region *region = snapshot_region_at(snapshot, address);
    const bool is_missing = region && region->file && region->file->state == FILE_MISSING;
    if (!is_placed && region && region->access & (is_missing ? PF_X | REGION_ACCESS_UNKNOWN : PF_X))
        return with_one_rule(
            loader, range,
            rule_stop(is_missing ? END_MISSING_MODULE : END_ANONYMOUS_CODE, SOURCE_NONE));

    struct mapping mapping = with_one_rule(loader, range, rule_at_entry(snapshot->arch));
    mapping.is_code = false;
    mapping.is_stack_start = is_stack_start(snapshot, address);
    return mapping;
}

static bool answer_mapping(struct loader *loader, const struct request *request)
{
    struct placement placement = {0};
    const bool is_placed = snapshot_place(loader->snapshot, request->address, &placement);
    struct mapping mapping = placement.is_code
                                 ? describe_module(loader, &placement)
                                 : describe_other(loader, request->address, is_placed);
    mapping.id = (uint32_t)loader->mappings.count;
    vector_push(&loader->mappings,
                (struct loaded_mapping){placement.file, placement.bias, mapping.table});
    return load_new_rules(loader) && load_mapping(loader, request->pid, &mapping);
}

struct error *loader_answer(struct loader *loader, const struct request *request, bool *helped)
{
    const struct loaded_mapping *mapping = loader_mapping(loader, request->mapping);
    if (request->kind == REQUEST_MAPPING || !mapping || !mapping->table) {
        *helped = request->kind == REQUEST_MAPPING && answer_mapping(loader, request);
        return NULL;
    }
    const uint64_t address = request->address - mapping->bias;
    if (request->kind == REQUEST_GAP)
        TRY(table_examine(loader->tables.items[mapping->table - 1].table, address));
    *helped = load_pages(loader, mapping->table, (struct range){address, address + 1});
    return NULL;
}

void loader_forget_mappings(struct loader *loader)
{
    vector_each(key, &loader->keys)
        loader->engine->ops->remove(loader->engine, &loader->mappings_map, key);
    loader->keys.count = 0;
}

const struct loaded_mapping *loader_mapping(const struct loader *loader, uint32_t id)
{
    return id < loader->mappings.count ? &loader->mappings.items[id] : NULL;
}

const struct rule *loader_rule(const struct loader *loader, uint32_t index)
{
    return index < loader->rules->rules.count ? &loader->rules->rules.items[index] : NULL;
}
