#include "replay/loader.h"

#include "code/planted.h"
#include "replay/stretch.h"
#include "table/infer.h"

// Each wild return address gets a mapping of its own, and a profile can have no end of them.
#define MAX_STRAY_MAPPINGS 4096

// Ids have 32 bits, and a busy machine can use them all in days. They are given out from one half
// of their range at a time, and all lapse before the other half is begun. So an id comes round
// again only long after the last trace that had it.
#define HALF_OF_IDS (UINT32_C(1) << 31)
#define IDS_A_TURN (HALF_OF_IDS / 2)

// Replay, whose traces have no time, is fast enough to notice the noting of every walk.
#define REPLAYS_A_NOTE 16

struct held_table {
    struct loaded_table *table;
    size_t mapping_count;
    bool was_problem_told;
};

struct loader {
    struct engine *engine;
    struct tables *tables;
    struct space *space;
    bool runtime_frames;
    struct engine_map mappings_map;
    struct engine_map runtimes_map;
    struct engine_map interpreters_map;
    struct VECTOR_OF(struct loaded_mapping) mappings; // Those in the trie, by id.
    size_t stray_count;
    size_t runtime_count; // Of its entries in `runtimes`.
    struct hash_map held; // Module pointer -> struct held_table
    uint64_t used_at;     // By the clock of its tables' tenants.
    uint64_t walk_count;
    bool has_lapsed; // A walk has used a mapping that was gone.

    struct VECTOR_OF(struct site_key) new_sites; // Those that are still to be passed on.
};

struct error *loader_new(struct tables *tables, struct space *space, bool runtime_frames,
                         struct loader **out)
{
    OWNED(heap) struct loader *loader = NEW(struct loader);
    struct engine *engine = tables_engine(tables);
    struct tenants *tenants = tables_tenants(tables);
    *loader = (struct loader){engine,
                              tables,
                              space,
                              runtime_frames,
                              .held.value_size = sizeof(struct held_table),
                              .used_at = ++tenants->clock};
    TRY(engine_find_map(engine, "mappings", &loader->mappings_map));
    TRY(engine_find_map(engine, "runtimes", &loader->runtimes_map));
    TRY(engine_find_map(engine, "interpreters", &loader->interpreters_map));
    hash_map_add(&tenants->loaders, &loader, sizeof(struct loader *));
    *out = TAKE(loader);
    return NULL;
}

static void release_unused_tables(struct loader *loader)
{
    hash_map_each(entry, &loader->held) {
        const struct held_table *held = entry.value;
        if (held->mapping_count > 0)
            continue;
        tables_release(loader->tables, held->table);
        hash_map_remove(&loader->held, entry.key, sizeof(struct module *));
    }
}

// Takes the process out of the maps, and lets go of its tables.
static void unload(struct loader *loader)
{
    loader_forget_all(loader);
    release_unused_tables(loader);
}

void loader_free(struct loader *loader)
{
    if (!loader)
        return;
    unload(loader);
    hash_map_remove(&tables_tenants(loader->tables)->loaders, &loader, sizeof(struct loader *));
    hash_map_cleanup(&loader->held);
    free(loader->mappings.items);
    free(loader->new_sites.items);
    free(loader);
}

struct space *loader_space(const struct loader *loader)
{
    return loader->space;
}

struct tables *loader_tables(const struct loader *loader)
{
    return loader->tables;
}

// A trie holds prefixes, so a range becomes the fewest aligned blocks that make it up. They are
// removed if `value` is NULL.
static bool set_range(struct loader *loader, uint64_t first, uint64_t last,
                      const struct mapping *value)
{
    struct engine *engine = loader->engine;
    for (uint64_t address = first;;) {
        uint32_t bits = address ? (uint32_t)__builtin_ctzll(address) : 63;
        while ((UINT64_C(1) << bits) - 1 > last - address)
            bits--;
        const struct mapping_key key = {MAPPING_KEY_BITS - bits,
                                        htobe32(loader->space->snapshot->pid), htobe64(address)};
        if (!value)
            engine->ops->remove(engine, &loader->mappings_map, &key);
        else if (engine->ops->update(engine, &loader->mappings_map, &key, value) != 0)
            return false;
        address += UINT64_C(1) << bits;
        if (address - 1 == last)
            return true;
    }
}

static struct held_table *hold_table(struct loader *loader, struct module *module)
{
    struct held_table *held = hash_map_insert(&loader->held, &module, sizeof(struct module *));
    if (!held->table)
        held->table = tables_acquire(loader->tables, module, loader->space->options.trusts_cfi);
    return held;
}

static struct held_table *held_by(const struct loader *loader, const struct loaded_mapping *mapping)
{
    const struct module *module = loaded_table_module(mapping->table);
    return hash_map_find(&loader->held, &module, sizeof(struct module *));
}

static void note_problem(struct loader *loader, const struct loaded_mapping *mapping)
{
    const struct error *problem = loaded_table_problem(mapping->table);
    if (!problem || problem->code == ELIBACC) // That one fails each page.
        return;
    struct held_table *held = held_by(loader, mapping);
    if (!held->was_problem_told)
        notify(loader->space->options.notifier, "%s; unwinding without that section",
               problem->message);
    held->was_problem_told = true;
}

static struct loader *loader_in(struct hash_iterator entry)
{
    struct loader *loader;
    memcpy(&loader, entry.key, sizeof(struct loader *));
    return loader;
}

static size_t count_in(const struct loader *loader, bool is_of_runtimes)
{
    return is_of_runtimes ? loader->runtime_count : loader->mappings.count;
}

// Makes room in a map that has refused an entry. False if that took the loader's own entries.
static bool evict_for(struct loader *loader, const struct engine_map *map)
{
    const bool is_of_runtimes = map == &loader->runtimes_map;
    struct loader *oldest = NULL;
    size_t of_others = 0;
    hash_map_each(entry, &tables_tenants(loader->tables)->loaders) {
        struct loader *other = loader_in(entry);
        const size_t count = other == loader ? 0 : count_in(other, is_of_runtimes);
        of_others += count;
        if (count > 0 && (!oldest || other->used_at < oldest->used_at))
            oldest = other;
    }
    const bool spares_loader = oldest && count_in(loader, is_of_runtimes) <= of_others;
    loader_forget_all(spares_loader ? oldest : loader);
    return spares_loader;
}

static void turn_ids_if_due(struct tables *tables)
{
    struct tenants *tenants = tables_tenants(tables);
    if (tenants->last_id % HALF_OF_IDS < IDS_A_TURN)
        return;
    hash_map_each(entry, &tenants->loaders)
        unload(loader_in(entry));
    tables_discard_idle(tables);
    tenants->last_id = tenants->last_id < HALF_OF_IDS ? HALF_OF_IDS : 0;
}

static void unload_mapping(struct loader *loader, const struct loaded_mapping *mapping)
{
    set_range(loader, mapping->first, mapping->last, NULL);
    page_cache_drop_rule(tables_cache(loader->tables), mapping->rule);
    if (mapping->is_runtime_loaded)
        loader->engine->ops->remove(loader->engine, &loader->runtimes_map,
                                    &(uint32_t){(uint32_t)mapping->id});
    if (mapping->is_runtime_loaded && mapping->program)
        loader->engine->ops->remove(
            loader->engine, &loader->interpreters_map,
            &(struct interpreter_key){loader->space->snapshot->pid, mapping->program});
    if (mapping->table)
        held_by(loader, mapping)->mapping_count--;
    loader->runtime_count -= mapping->is_runtime_loaded;
    loader->stray_count -= mapping->first == mapping->last;
}

static void set_program(struct mapping *mapping, struct runtime *runtime)
{
    if (!runtime || (runtime->ops->needs_program && !runtime->ops->needs_program(runtime)))
        return;
    mapping->program = (uint8_t)runtime->ops->program;
    if (!runtime->ops->pinning)
        return;
    const struct range pinning = runtime->ops->pinning(runtime);
    const uint64_t first = larger(pinning.start, mapping->first - mapping->bias);
    const uint64_t end = larger(first, smaller(pinning.end, mapping->last + 1 - mapping->bias));
    mapping->pinning_offset = (uint32_t)(first + mapping->bias - mapping->first);
    mapping->pinning_size = (uint32_t)(end - first);
}

static bool load_mapping(struct loader *loader, uint64_t address)
{
    turn_ids_if_due(loader->tables);
    const struct stretch stretch = stretch_at(loader->space, address);
    const struct placement placement = stretch.placement;
    struct mapping mapping = {stretch.range.start,
                              stretch.range.end - 1,
                              placement.is_code ? placement.bias : 0,
                              ++tables_tenants(loader->tables)->last_id,
                              .is_code = stretch.is_code,
                              .is_stack_start = stretch.is_stack_start};
    if (!page_cache_hold_rule(tables_cache(loader->tables), &stretch.rule, &mapping.rule))
        return false;
    struct held_table *held = placement.is_code && placement.file->state != FILE_MISSING
                                  ? hold_table(loader, placement.file->module)
                                  : NULL;
    struct loaded_table *table = held ? held->table : NULL;
    if (held)
        held->mapping_count++;
    mapping.table = table ? loaded_table_id(table) : 0;
    struct runtime *runtime =
        table ? runtime_of(loader->space, placement.file, loader->runtime_frames) : stretch.runtime;
    const bool has_frames = loader->runtime_frames && runtime && runtime_has_frames(runtime->ops);
    if (loader->runtime_frames)
        set_program(&mapping, runtime);
    mapping.may_lapse = table && loader->has_lapsed;
    loader->stray_count += mapping.first == mapping.last;
    vector_push(&loader->mappings,
                (struct loaded_mapping){mapping.id, placement.file, placement.bias, table,
                                        mapping.first, mapping.last, mapping.rule, runtime,
                                        .frame_kind = has_frames ? FRAME_COMPILED : FRAME_NATIVE,
                                        mapping.program});
    while (!set_range(loader, mapping.first, mapping.last, &mapping)) {
        if (!evict_for(loader, &loader->mappings_map))
            return false;
    }
    return true;
}

// Forgets those mappings that overlap [first, last], and that have at most `longest` addresses.
static void forget(struct loader *loader, uint64_t first, uint64_t last, uint64_t longest)
{
    size_t kept = 0;
    vector_each(mapping, &loader->mappings) {
        if (mapping->last < first || mapping->first > last ||
            mapping->last - mapping->first >= longest) {
            loader->mappings.items[kept++] = *mapping;
        } else {
            unload_mapping(loader, mapping);
        }
    }
    loader->mappings.count = kept;
}

static struct loaded_mapping *find_mapping(const struct loader *loader, uint32_t id)
{
    const size_t rank = vector_rank(&loader->mappings, id);
    return rank && loader->mappings.items[rank - 1].id == id ? &loader->mappings.items[rank - 1]
                                                             : NULL;
}

// Returns whether the unwinder has anything new.
static bool load_runtime(struct loader *loader, struct loaded_mapping *mapping)
{
    struct engine *engine = loader->engine;
    struct runtime *runtime = mapping->runtime;
    struct runtime_data data = {0};
    const uint32_t id = (uint32_t)mapping->id;
    if (!runtime || !runtime->ops->load || !runtime->ops->load(runtime, mapping->bias, &data))
        return false;
    const uint64_t hash = hash_bytes(&data, sizeof data);
    const bool is_new = !mapping->is_runtime_loaded || hash != mapping->runtime_hash;
    while (engine->ops->update(engine, &loader->runtimes_map, &id, &data) != 0) {
        if (!evict_for(loader, &loader->runtimes_map))
            return false;
    }
    if (mapping->program) {
        struct mapping value = {mapping->first, mapping->last, mapping->bias, .id = id};
        const struct interpreter_key key = {loader->space->snapshot->pid, mapping->program};
        set_program(&value, runtime);
        engine->ops->update(engine, &loader->interpreters_map, &key, &value);
    }
    loader->runtime_count += !mapping->is_runtime_loaded;
    mapping->is_runtime_loaded = true;
    mapping->runtime_hash = hash;
    return is_new;
}

static struct error *examine_zero(struct loader *loader, uint64_t address, struct site_rules *out)
{
    struct placement placement = {0};
    struct inference *inference = NULL;
    space_place(loader->space, address, &placement);
    if (placement.is_code && placement.file->state != FILE_MISSING)
        TRY(table_inference(loaded_table_source(hold_table(loader, placement.file->module)->table),
                            &inference));
    const bool is_bottom =
        inference && is_in_planted_function(inference->code, address - placement.bias);
    *out = (struct site_rules){
        .rule = rule_stop(is_bottom ? END_COMPLETE : END_ZERO_RETURN_ADDRESS, SOURCE_CODE)};
    out->chain_rule = out->rule;
    return NULL;
}

static struct error *load_site(struct loader *loader, struct site_key key, bool *helped)
{
    struct site_rules rules;
    TRY(key.returns_to_zero ? examine_zero(loader, key.address, &rules)
                            : runtime_examine_site(loader->space, &key, NULL, &rules));
    *helped = sites_add(tables_sites(loader->tables), &key, &rules);
    // Those of one walk are worth passing on, and mostly nobody asks for any.
    if (loader->new_sites.count == 2 * MAX_FRAMES)
        loader->new_sites.count = 0;
    vector_push(&loader->new_sites, key);
    return NULL;
}

static struct loaded_mapping *mapping_at(const struct loader *loader, uint64_t address)
{
    vector_each(mapping, &loader->mappings) {
        if (mapping->first <= address && address <= mapping->last)
            return mapping;
    }
    return NULL;
}

struct error *loader_answer(struct loader *loader, const struct request *request, bool *helped)
{
    *helped = false;
    if (request->kind == REQUEST_MAPPING) {
        if (mapping_at(loader, request->address)) // A live walk may ask before it is loaded.
            return NULL;
        if (loader->stray_count >= MAX_STRAY_MAPPINGS)
            forget(loader, 0, UINT64_MAX, 1);
        *helped = load_mapping(loader, request->address);
        return NULL;
    }
    if (request->kind == REQUEST_SITE || request->kind == REQUEST_ZERO)
        return load_site(loader,
                         (struct site_key){loader->space->snapshot->pid, request->is_exact != 0,
                                           request->kind == REQUEST_ZERO, request->address,
                                           request->code},
                         helped);
    struct loaded_mapping *mapping = find_mapping(loader, request->mapping);
    if (request->kind == REQUEST_RUNTIME)
        *helped = mapping && load_runtime(loader, mapping);
    if (request->kind == REQUEST_RUNTIME || !mapping || !mapping->table)
        return NULL;
    const uint64_t address = request->address - mapping->bias;
    if (request->kind == REQUEST_GAP)
        TRY(table_examine(loaded_table_source(mapping->table), address));
    TRY(tables_load_page(loader->tables, mapping->table, address, helped));
    note_problem(loader, mapping);
    return NULL;
}

struct error *loader_pass_on_sites(struct loader *loader, struct loader *to)
{
    bool helped = false;
    vector_each(key, &loader->new_sites)
        TRY(load_site(to, *key, &helped));
    loader->new_sites.count = to->new_sites.count = 0;
    return NULL;
}

static struct error *load_frame(struct loader *loader, uint64_t address, bool preloads)
{
    struct loaded_mapping *mapping = mapping_at(loader, address);
    if (!mapping && load_mapping(loader, address))
        mapping = vector_last(&loader->mappings);
    if (!mapping || !mapping->table)
        return NULL;
    if (preloads)
        tables_preload(loader->tables, mapping->table);
    const uint64_t elf_address = address - mapping->bias;
    if (!page_cache_has(tables_cache(loader->tables), loaded_table_id(mapping->table),
                        elf_address >> PAGE_BITS))
        TRY(tables_load_page(loader->tables, mapping->table, elf_address, &(bool){false}));
    if (mapping->program && !mapping->is_runtime_loaded)
        load_runtime(loader, mapping);
    return NULL;
}

struct error *loader_load_stack(struct loader *loader, const struct stack *stack)
{
    bool has_interpreter = false;
    vector_each(frame, &stack->frames)
        has_interpreter |= frame->runtime && frame->runtime->ops->interpret;
    vector_each(frame, &stack->frames) {
        if (frame->file)
            TRY(load_frame(loader, frame->address, has_interpreter));
    }
    return NULL;
}

void loader_preload(struct loader *loader, const struct region *region)
{
    uint64_t address = region->range.start;
    if (region->file) {
        const struct module *module =
            space_code_module(loader->space, space_file(loader->space, region->file));
        const GElf_Phdr *code = module ? module_code_in(module, region_in_file(region)) : NULL;
        if (!code)
            return;
        address += larger(code->p_offset, region->offset) - region->offset;
    }
    if (load_mapping(loader, address) && vector_last(&loader->mappings)->table) {
        tables_preload(loader->tables, vector_last(&loader->mappings)->table);
        note_problem(loader, vector_last(&loader->mappings));
    }

    // An interpreter may have been waiting for this module, such as the C library.
    vector_each(mapping, &loader->mappings) {
        if (mapping->program && !mapping->is_runtime_loaded)
            load_runtime(loader, mapping);
    }
}

void loader_forget(struct loader *loader, struct range range)
{
    forget(loader, range.start, range.end - 1, UINT64_MAX);
    release_unused_tables(loader);
}

void loader_forget_all(struct loader *loader)
{
    forget(loader, 0, UINT64_MAX, UINT64_MAX);
    sites_remove_process(tables_sites(loader->tables), loader->space->snapshot->pid);
}

const struct loaded_mapping *loader_mapping(const struct loader *loader, uint32_t id)
{
    return find_mapping(loader, id);
}

void loader_note_walk(struct loader *loader, const struct trace *trace)
{
    loader->used_at = ++tables_tenants(loader->tables)->clock;
    if (trace->time == 0 && ++loader->walk_count % REPLAYS_A_NOTE != 0)
        return;
    for (const struct trace_frame *frame = trace->frames;
         frame < trace->frames + trace->frame_count; frame++) {
        const struct loaded_mapping *mapping = find_mapping(loader, frame->mapping);
        loader->has_lapsed |= !mapping;
        if (mapping && mapping->table)
            page_cache_note_use(tables_cache(loader->tables), loaded_table_id(mapping->table),
                                (frame->address - mapping->bias) >> PAGE_BITS);
        if (mapping && mapping->runtime)
            sites_note_use(tables_sites(loader->tables),
                           (struct site_key){trace->pid, frame->flags & FRAME_EXACT,
                                             .address = frame->address});
    }
}

const struct loaded_mapping *loader_table_at(const struct loader *loader, uint64_t address)
{
    vector_each(mapping, &loader->mappings) {
        if (mapping->table && mapping->first <= address && address <= mapping->last)
            return mapping;
    }
    return NULL;
}

// Field by field: gcc builds a literal on the stack, and copying its bytes as words stalls.
static void read_frame(const struct loaded_mapping *mapping, const struct trace_frame *frame,
                       struct frame *out)
{
    out->address = frame->address;
    out->elf_address = frame->address - mapping->bias;
    out->file = mapping->file;
    out->is_exact = frame->flags & FRAME_EXACT;
    out->follows_no_call = false;
    out->is_trampoline = frame->flags & FRAME_TRAMPOLINE;
    out->is_as_loop = frame->flags & FRAME_AS_LOOP;
    out->correction = 0;
    out->kind = mapping->frame_kind;
    out->runtime = mapping->runtime;
    out->check = out->position = 0;
    out->code = 0;
    out->text = NULL;
}

bool loader_read_frame(const struct loader *loader, const struct trace_frame *frame,
                       struct frame *out)
{
    const struct loaded_mapping *mapping = loader_mapping(loader, frame->mapping);
    if (mapping)
        read_frame(mapping, frame, out);
    return mapping != NULL;
}

void loader_read_trace(const struct loader *loader, const struct trace *trace, struct stack *out)
{
    out->lwp = trace->tid;
    out->end = trace->end;
    out->fault = trace->fault;
    out->frames.count = 0;
    vector_reserve(&out->frames, trace->frame_count);
    const struct loaded_mapping *mapping = NULL;
    for (const struct trace_frame *frame = trace->frames;
         frame < trace->frames + trace->frame_count; frame++) {
        if (!mapping || mapping->id != frame->mapping)
            mapping = loader_mapping(loader, frame->mapping);
        if (!mapping) {
            out->end = END_MAPPING_PENDING;
            out->fault = frame->address;
            return;
        }
        read_frame(mapping, frame, &out->frames.items[out->frames.count++]);
    }
}
