#include "engine/stub_maps.h"

struct error *stub_engine_add_map(struct stub_engine *stubs, const struct map_spec *spec)
{
    struct map *map = NULL;
    TRY(map_new(spec, &map));
    vector_push(&stubs->maps, map);
    return NULL;
}

struct error *stub_engine_link_programs(struct stub_engine *stubs, program_finder *find)
{
    struct engine_map array;
    TRY(stub_engine_find_map(&stubs->engine, "programs", &array));
    for (uint32_t slot = PROGRAM_NONE + 1; slot < PROGRAM_COUNT; slot++) {
        uint32_t index = 0;
        TRY(find(&stubs->engine, tail_program_name(slot), &index));
        const uint32_t value = index + 1;
        if (stub_engine_update(&stubs->engine, &array, &slot, &value) != 0)
            return error_new("the program array has no room for '%s'", tail_program_name(slot));
    }
    return NULL;
}

bool stub_tail_call_target(struct map *programs, uint32_t slot, uint32_t *calls_made, uint32_t *out)
{
    const uint32_t *value = map_lookup(programs, &slot);
    if (!value || *value == 0 || *calls_made == MAX_TAIL_CALLS)
        return false;
    ++*calls_made;
    *out = *value - 1;
    return true;
}

int64_t stub_output(struct map *ring, const void *record, uint64_t size, uint64_t flags)
{
    if (flags & ~(uint64_t)(BPF_RB_NO_WAKEUP | BPF_RB_FORCE_WAKEUP))
        return -EINVAL;
    return map_output(ring, record, size);
}

void stub_engine_drain(struct stub_engine *stubs, record_handler *handle, void *context)
{
    vector_each(map, &stubs->maps) {
        if ((*map)->ring.count)
            map_drain(*map, handle, context);
    }
}

void stub_engine_free_maps(struct stub_engine *stubs)
{
    vector_each(map, &stubs->maps)
        map_free(*map);
    free(stubs->maps.items);
}

struct error *stub_engine_find_map(struct engine *engine, const char *name, struct engine_map *out)
{
    const struct stub_engine *stubs = (const struct stub_engine *)engine;
    for (uint32_t id = 0; id < stubs->maps.count; id++) {
        const struct map *map = stubs->maps.items[id];
        if (strcmp(map->spec.name, name) == 0) {
            *out = (struct engine_map){id, map->spec.max_entries,
                                       map->spec.map_flags & BPF_F_MMAPABLE ? map->elements : NULL};
            return NULL;
        }
    }
    return error_new("the unwinder has no map '%s'", name);
}

int64_t stub_engine_update(struct engine *engine, const struct engine_map *map, const void *key,
                           const void *value)
{
    return map_update(((struct stub_engine *)engine)->maps.items[map->id], key, value, BPF_ANY);
}

int64_t stub_engine_remove(struct engine *engine, const struct engine_map *map, const void *key)
{
    return map_delete(((struct stub_engine *)engine)->maps.items[map->id], key);
}
