#include "symbols/kernel_names.h"

#include "base/hash_map.h"
#include "base/source.h"
#include "base/text.h"
#include "symbols/kallsyms.h"

struct kernel_names {
    char *path;
    bool is_read;
    struct kallsyms list;
    const struct kernel_extensions *recorded; // NULL if the list is from the time of the samples.

    // Another boot's list of the same build.
    struct source *copy;
    uint64_t shift;         // Added to an address, it gives the copy's.
    struct hash_map nearby; // An address -> struct kallsyms, from the copy
};

struct kernel_names *kernel_names_new(const char *path)
{
    struct kernel_names *names = NEW(struct kernel_names);
    names->path = path ? copy_text(path) : NULL;
    names->nearby.value_size = sizeof(struct kallsyms);
    return names;
}

void kernel_names_confine(struct kernel_names *names, const struct kernel_extensions *recorded)
{
    names->recorded = recorded;
}

void kernel_names_add_copy(struct kernel_names *names, const char *path, uint64_t text_address)
{
    OWNED(source) struct source *copy = NULL;
    const uint64_t in_copy = failed(source_open(path, &copy)) ? 0 : kallsyms_text_address(path);
    if (in_copy) {
        names->copy = TAKE(copy);
        names->shift = in_copy - text_address;
    }
}

void kernel_names_read(struct kernel_names *names)
{
    if (names->path && !names->is_read)
        kallsyms_read(names->path, &names->list);
    names->is_read = true;
}

static const struct kernel_symbol *find_in_copy(struct kernel_names *names, uint64_t address)
{
    struct reader text;
    struct kallsyms *nearby = hash_map_find(&names->nearby, &address, sizeof address);
    if (!nearby) {
        nearby = hash_map_insert(&names->nearby, &address, sizeof address);
        if (!failed(source_view(names->copy, 0, names->copy->size, &text)))
            kallsyms_excerpt(text, address, nearby);
    }
    return kallsyms_find(nearby, address);
}

static const char *generated_name(const struct kernel_names *names, uint64_t address)
{
    for (size_t i = names->recorded ? names->recorded->generated.count : 0; i-- > 0;) {
        const struct kernel_extension *function = &names->recorded->generated.items[i];
        if (range_contains(function->range, address))
            return function->name;
    }
    return NULL;
}

static bool was_recorded(const struct kernel_names *names, const struct kernel_symbol *symbol)
{
    vector_each(module, &names->recorded->modules) {
        if (strcmp(module->name, symbol->module) == 0)
            return module->range.start == kallsyms_module_start(&names->list, symbol);
    }
    return false;
}

static const char *listed_name(struct kernel_names *names, uint64_t address)
{
    kernel_names_read(names);
    const struct kernel_symbol *symbol = kallsyms_find(&names->list, address);
    if (!symbol || (symbol->module[0] && names->recorded && !was_recorded(names, symbol)))
        return NULL;
    return strcmp(symbol->module, "[bpf]") == 0 ? symbol->module : symbol->name;
}

static const char *name_at(struct kernel_names *names, uint64_t address)
{
    const struct kernel_symbol *symbol =
        names->copy ? find_in_copy(names, address + names->shift) : NULL;
    return symbol ? symbol->name : generated_name(names, address) ?: listed_name(names, address);
}

bool kernel_names_may_change(const struct kernel_names *names, uint64_t address)
{
    return names && generated_name(names, address);
}

const char *kernel_frame_name(struct kernel_names *names, const uint64_t *chain, size_t index)
{
    if (!names)
        return NULL;

    // A caller's address is the one after its call, which may be past its end. But no call is in
    // the padding before a function, so that frame was interrupted at its first instruction.
    const char *name = name_at(names, chain[index] - (index > 0));
    return name && text_starts_with(name, "__pfx_") ? name_at(names, chain[index]) : name;
}

bool kernel_stack_has(struct kernel_stack stack, const char *function)
{
    for (size_t i = 0; i < stack.count; i++) {
        const char *name = kernel_frame_name(stack.names, stack.frames, i);
        if (name && strcmp(name, function) == 0)
            return true;
    }
    return false;
}

void kernel_names_free(struct kernel_names *names)
{
    if (!names)
        return;
    hash_map_each(entry, &names->nearby)
        kallsyms_cleanup(entry.value);
    hash_map_cleanup(&names->nearby);
    source_free(names->copy);
    kallsyms_cleanup(&names->list);
    free(names->path);
    free(names);
}
