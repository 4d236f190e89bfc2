#include "runtime/go.h"

#include "base/hash_map.h"
#include "base/text.h"
#include "module/gopclntab.h"

struct go {
    struct runtime runtime;
    struct hash_map places; // Address -> struct source_place, with no function if it has none.
    struct hash_map texts;  // A string of the table, by its address -> one of `owned_texts`.
    struct strings owned_texts;
};

static struct runtime *open_go(struct snapshot *snapshot, struct module *module)
{
    (void)snapshot;
    if (!module_gopclntab(module))
        return NULL;
    struct go *go = NEW(struct go);
    go->places.value_size = sizeof(struct source_place);
    go->texts.value_size = sizeof(char *);
    return &go->runtime;
}

// The table spells out the shapes of a generic function's type arguments, at any length.
static char *function_text(const char *name)
{
    const char *open = strchr(name, '[');
    const char *close = open ? strrchr(open, ']') : NULL;
    if (!close)
        return text_printable(name);
    OWNED(heap) char *brief = format("%.*s[...%s", (int)(open - name), name, close);
    return text_printable(brief);
}

static const char *text_for(struct go *go, const char *string, char *(*spell)(const char *))
{
    char **text = hash_map_find(&go->texts, &string, sizeof string);
    if (!text) {
        text = hash_map_insert(&go->texts, &string, sizeof string);
        *text = spell(string);
        vector_push(&go->owned_texts, *text);
    }
    return *text;
}

static struct source_place find_place(struct go *go, uint64_t address)
{
    const struct gopclntab *table = module_gopclntab(go->runtime.module);
    struct go_function function;
    const char *file = NULL;
    uint32_t line = 0;
    if (!gopclntab_function_at(table, address, &function) ||
        !gopclntab_line(table, &function, address, &file, &line))
        return (struct source_place){0};
    return (struct source_place){text_for(go, function.name, function_text),
                                 text_for(go, file, text_printable), .line = line};
}

static bool place_go(struct runtime *runtime, uint64_t address, struct source_place *out)
{
    struct go *go = (struct go *)runtime;
    struct source_place *place = hash_map_find(&go->places, &address, sizeof address);
    if (!place) {
        place = hash_map_insert(&go->places, &address, sizeof address);
        *place = find_place(go, address);
    }
    *out = *place;
    return place->function != NULL;
}

static const char *go_function_at(struct runtime *runtime, uint64_t address)
{
    struct source_place place;
    return place_go(runtime, address, &place) ? place.function : NULL;
}

static void cleanup_go(struct runtime *runtime)
{
    struct go *go = (struct go *)runtime;
    hash_map_cleanup(&go->places);
    hash_map_cleanup(&go->texts);
    strings_cleanup(&go->owned_texts);
}

const struct runtime_ops go_runtime = {
    .name = "go",
    .suffix = ".go",
    .open = open_go,
    .place = place_go,
    .function = go_function_at,
    .cleanup = cleanup_go,
};
