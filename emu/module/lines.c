#include "module/lines.h"

#include <dwarf.h>

#include "base/file.h"
#include "base/hash_map.h"
#include "base/text.h"
#include "module/dwarf.h"
#include "module/dwarf_names.h"
#include "module/finder.h"
#include "module/line_table.h"

#define MAX_NESTING 1024

// One range of the code of a unit, a function or an inlined call.
struct span {
    struct range range;
    Dwarf_Die die;
    uint32_t depth; // Of an inlined call: how many others it is in.
};

struct spans VECTOR_OF(struct span);

struct unit {
    Dwarf_Die die;
    bool is_cxx;
    struct spans functions; // By address.
    struct line_table table;
};

struct lines {
    struct dwarf dwarf;
    bool has_listed_units;
    struct spans unit_spans; // By address.

    // The keys of these are the addresses of entries. That of a path is its unit and its index.
    struct hash_map units; // -> struct unit
    struct hash_map calls; // A function -> the struct spans of its inlined calls, callers first.
    struct hash_map texts; // -> a name or a path, which the map owns.
};

// A walk through a tree of entries, which collects the code of those with one tag.
struct walk {
    const struct libdw *lib;
    int tag;
    struct spans *spans;
    const void *last; // Damage could lead a walk back to where it has been.
};

static void add_spans(struct walk *walk, Dwarf_Die *die, uint32_t depth)
{
    Dwarf_Addr base = 0;
    struct range range;
    for (ptrdiff_t next = 0;
         (next = walk->lib->dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;) {
        if (range.start && range.start < range.end) // A linker moves what it discards to 0.
            vector_push(walk->spans, (struct span){range, *die, depth});
    }
}

// A function may be defined in another, as a lambda is, but never in an inlined call.
static bool may_hold(const struct walk *walk, int tag)
{
    switch (tag) {
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return true;
    case DW_TAG_inlined_subroutine:
        return walk->tag == DW_TAG_inlined_subroutine;
    case DW_TAG_subprogram:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return walk->tag == DW_TAG_subprogram;
    default:
        return false;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): `nesting` bounds it.
static void walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t depth, uint32_t nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || walk->lib->dwarf_child(parent, &die) != 0)
        return;
    do {
        if ((const void *)die.addr <= walk->last)
            return;
        walk->last = die.addr;
        const int tag = walk->lib->dwarf_tag(&die);
        if (tag == walk->tag)
            add_spans(walk, &die, depth);
        if (may_hold(walk, tag))
            walk_children(walk, &die, depth + (tag == walk->tag), nesting + 1);
    } while (walk->lib->dwarf_siblingof(&die, &die) == 0);
}

static struct span *span_at(const struct spans *sorted, uint64_t address)
{
    const size_t rank = vector_rank(sorted, address);
    return rank && address < sorted->items[rank - 1].range.end ? &sorted->items[rank - 1] : NULL;
}

// Reads the first entry of each unit, and no more.
static void list_units(struct lines *lines)
{
    struct walk walk = {&lines->dwarf.lib, .spans = &lines->unit_spans};
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; walk.lib->dwarf_get_units(lines->dwarf.main.dwarf, unit, &unit,
                                                          NULL, NULL, &die, NULL) == 0;) {
        need_headroom();
        add_spans(&walk, &die, 0);
    }
    vector_sort_by_key(&lines->unit_spans);
    lines->has_listed_units = true;
}

static bool number_of(const struct libdw *lib, Dwarf_Die *die, uint32_t name, Dwarf_Word *out)
{
    return lib->dwarf_formudata(lib->dwarf_attr(die, name, &(Dwarf_Attribute){0}), out) == 0;
}

// With split DWARF, the functions are in a .dwo file, which libdw checks by the unit's id.
static struct unit *read_unit(struct lines *lines, Dwarf_Die die)
{
    struct unit *unit = hash_map_insert(&lines->units, &die.addr, sizeof die.addr);
    if (unit->die.addr)
        return unit;
    struct walk walk = {&lines->dwarf.lib, DW_TAG_subprogram, .spans = &unit->functions};
    Dwarf_Die split = {0};
    uint8_t type = 0;
    walk.lib->dwarf_cu_info(die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    Dwarf_Die *root = type == DW_UT_skeleton && split.addr ? &split : &die;
    walk_children(&walk, root, 0, 0);
    vector_sort_by_key(&unit->functions);
    unit->die = die;
    unit->is_cxx = dwarf_unit_is_cxx(walk.lib, root);
    Dwarf_Word offset = 0;
    if (number_of(walk.lib, &die, DW_AT_stmt_list, &offset))
        line_table_read(lines->dwarf.main.line_programs, offset, &unit->table);
    return unit;
}

// .debug_aranges is the quick way, but clang writes none, and it lists discarded code too.
static struct unit *find_unit(struct lines *lines, uint64_t address)
{
    Dwarf_Die die;
    need_headroom();
    if (!lines->has_listed_units &&
        lines->dwarf.lib.dwarf_addrdie(lines->dwarf.main.dwarf, address, &die)) {
        struct unit *unit = read_unit(lines, die);
        if (span_at(&unit->functions, address))
            return unit;
    }
    if (!lines->has_listed_units)
        list_units(lines);
    const struct span *span = span_at(&lines->unit_spans, address);
    return span ? read_unit(lines, span->die) : NULL;
}

static const struct spans *calls_in(struct lines *lines, Dwarf_Die *function)
{
    struct spans *calls = hash_map_find(&lines->calls, &function->addr, sizeof function->addr);
    if (!calls) {
        calls = hash_map_insert(&lines->calls, &function->addr, sizeof function->addr);
        walk_children(&(struct walk){&lines->dwarf.lib, DW_TAG_inlined_subroutine, .spans = calls},
                      function, 0, 0);
    }
    return calls;
}

// All the inlined copies of a function have one origin, and so share their name.
static const char *name_of(struct lines *lines, const struct unit *unit, Dwarf_Die *function)
{
    const struct libdw *lib = &lines->dwarf.lib;
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!lib->dwarf_formref_die(lib->dwarf_attr(function, DW_AT_abstract_origin, &attribute),
                                &origin))
        origin = *function;
    char **name = hash_map_insert(&lines->texts, &origin.addr, sizeof origin.addr);
    if (!*name)
        *name = dwarf_function_name(lib, &origin, unit->is_cxx);
    return *name;
}

// libdw puts the unit's directory before a file's name, but not before that of another directory.
static const char *path_of(struct lines *lines, struct unit *unit, uint64_t index)
{
    const uint64_t key[] = {(uintptr_t)unit, index};
    char **path = hash_map_insert(&lines->texts, key, sizeof key);
    const struct libdw *lib = &lines->dwarf.lib;
    Dwarf_Files *files = NULL;
    if (*path || lib->dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
        return *path;
    const char *file = lib->dwarf_filesrc(files, index, NULL, NULL);
    if (!file)
        return NULL;
    const char *directory =
        lib->dwarf_formstring(lib->dwarf_attr(&unit->die, DW_AT_comp_dir, &(Dwarf_Attribute){0}));
    const bool is_whole = file[0] == '/' || !directory || !directory[0] ||
                          (text_starts_with(file, directory) && file[strlen(directory)] == '/');
    OWNED(heap) char *whole = is_whole ? copy_text(file) : path_join(directory, file);
    return *path = text_printable(whole);
}

static void locate_call(struct lines *lines, struct unit *unit, Dwarf_Die *call,
                        struct source_place *caller)
{
    const struct libdw *lib = &lines->dwarf.lib;
    Dwarf_Word number = 0;
    if (number_of(lib, call, DW_AT_call_file, &number))
        caller->file = path_of(lines, unit, number);
    if (caller->file && number_of(lib, call, DW_AT_call_line, &number))
        caller->line = (uint32_t)number;
}

static void locate_instruction(struct lines *lines, struct unit *unit, uint64_t address,
                               struct source_place *place)
{
    const struct line_row *row = line_table_find(&unit->table, address);
    place->file = row ? path_of(lines, unit, row->file) : NULL;
    place->line = row && place->file ? row->line : 0;
}

// Appends the places, the outermost first.
static void add_places(struct lines *lines, struct unit *unit, uint64_t address, struct places *out)
{
    struct span *function = span_at(&unit->functions, address);
    vector_push(out, (struct source_place){0});
    if (function) {
        vector_last(out)->function = name_of(lines, unit, &function->die);
        const struct spans *calls = calls_in(lines, &function->die);
        uint32_t depth = 0;
        vector_each(call, calls) {
            if (call->depth < depth || !range_contains(call->range, address))
                continue;
            locate_call(lines, unit, &call->die, vector_last(out));
            vector_push(out, (struct source_place){.function = name_of(lines, unit, &call->die)});
            depth = call->depth + 1;
        }
    }
    locate_instruction(lines, unit, address, vector_last(out));
}

static struct error *open_lines(struct module *module)
{
    struct lines *lines = NEW(struct lines);
    lines->units.value_size = sizeof(struct unit);
    lines->calls.value_size = sizeof(struct spans);
    lines->texts.value_size = sizeof(char *);
    OWNED(error) struct error *error = dwarf_open(module, &lines->dwarf);
    if (error && error->code == ELIBACC) {
        lines_free(lines);
        return TAKE(error);
    }
    module->lines = lines;
    if (error) {
        dwarf_cleanup(&lines->dwarf);
        notify(finder_notifier(module->finder), "no lines for %s: %s", module->path,
               error->message);
    }
    return NULL;
}

struct error *module_lines(struct module *module, uint64_t address, struct places *out)
{
    if (!module->lines)
        TRY(open_lines(module));
    struct lines *lines = module->lines;
    struct unit *unit = lines->dwarf.main.dwarf ? find_unit(lines, address) : NULL;
    OWNED(vector) struct places outermost_first = {0};
    if (unit)
        add_places(lines, unit, address, &outermost_first);
    for (size_t i = outermost_first.count; i-- > 0;)
        vector_push(out, outermost_first.items[i]);
    return NULL;
}

void lines_free(struct lines *lines)
{
    if (!lines)
        return;
    hash_map_each(entry, &lines->units) {
        struct unit *unit = entry.value;
        vector_cleanup(&unit->functions);
        line_table_cleanup(&unit->table);
    }
    hash_map_each(entry, &lines->calls)
        vector_cleanup(entry.value);
    hash_map_each(entry, &lines->texts)
        free(*(char **)entry.value);
    hash_map_cleanup(&lines->units);
    hash_map_cleanup(&lines->calls);
    hash_map_cleanup(&lines->texts);
    vector_cleanup(&lines->unit_spans);
    dwarf_cleanup(&lines->dwarf);
    free(lines);
}
