#include "module/symbols.h"

#include "base/hash_map.h"
#include "module/demangle.h"
#include "module/finder.h"
#include "module/mini_debug.h"

// How far a look-up steps back over symbols that end too early, to find one that encloses them.
#define MAX_NESTED_SYMBOLS 64

#define MAX_NAME_SIZE 65536

struct entry {
    uint64_t address;
    uint32_t size;
    uint32_t name; // Offset in the table's strings, shifted past the flags below.
};

#define IS_LOCAL 1U
#define IS_UNSIZED 2U
#define FLAG_BITS 2

// One symbol table, sorted by address. Names are read only when they are wanted.
struct symbol_table {
    const struct elf_file *file;
    struct range strings; // File offsets.
    struct VECTOR_OF(struct entry) entries;
};

// The full table normally has all that the dynamic one has, so each is read on first use.
enum table_kind {
    FULL_TABLE,
    DYNAMIC_TABLE,
    TABLE_KINDS,
};

struct symbols {
    struct symbol_table tables[TABLE_KINDS];
    bool loaded[TABLE_KINDS];
    struct elf_file *mini_debug; // If the full table is that file's.
    struct hash_map names;       // ELF address -> its function's name, which the map owns, or NULL.
};

// Hand-written assembly often gives its functions no type or size. Those count only in a full
// symbol table, where the next symbol or the end of the section really is where they end.
static uint64_t extent_of(const struct elf_file *file, const GElf_Sym *symbol, bool is_full_table)
{
    const uint32_t type = GELF_ST_TYPE(symbol->st_info);
    const GElf_Shdr *section =
        symbol->st_shndx < file->sections.count ? &file->sections.items[symbol->st_shndx] : NULL;
    const bool in_code = section && section->sh_flags & SHF_EXECINSTR;
    if (symbol->st_shndx == SHN_UNDEF ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && (type != STT_NOTYPE || !in_code)))
        return 0;
    if (symbol->st_size || !is_full_table || !in_code ||
        (type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) == STB_LOCAL))
        return symbol->st_size;
    const uint64_t within = symbol->st_value - section->sh_addr;
    return within < section->sh_size ? section->sh_size - within : 0;
}

static void load_table(struct symbol_table *table, const struct elf_file *file, struct range array,
                       struct range strings, bool is_full_table)
{
    struct reader view;
    if (array.start >= array.end ||
        failed(source_view(file->source, array.start, array.end - array.start, &view)))
        return;

    table->file = file;
    table->strings = strings;
    vector_reserve(&table->entries, view.size / sizeof(GElf_Sym));
    for (GElf_Sym symbol; reader_left(&view) >= sizeof symbol;) {
        memcpy(&symbol, read_bytes(&view, sizeof symbol), sizeof symbol);
        const uint64_t size = extent_of(file, &symbol, is_full_table);
        const uint32_t flags = (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? IS_LOCAL : 0) |
                               (symbol.st_size ? 0 : IS_UNSIZED);
        if (size > 0 && symbol.st_name > 0 && symbol.st_name < UINT32_MAX >> FLAG_BITS)
            vector_push(&table->entries,
                        (struct entry){symbol.st_value, (uint32_t)smaller(size, UINT32_MAX),
                                       symbol.st_name << FLAG_BITS | flags});
    }
    vector_sort_by_key(&table->entries);
}

static struct range file_range_of(const GElf_Shdr *section)
{
    return (struct range){section->sh_offset, section->sh_offset + section->sh_size};
}

static bool load_section(struct symbol_table *table, const struct elf_file *file, uint32_t type,
                         bool is_full_table)
{
    vector_each(section, &file->sections) {
        if (section->sh_type == type && section->sh_link < file->sections.count) {
            load_table(table, file, file_range_of(section),
                       file_range_of(&file->sections.items[section->sh_link]), is_full_table);
            return true;
        }
    }
    return false;
}

static uint32_t u32_at(const struct module *module, uint64_t address, bool *found)
{
    struct reader word = elf_file_bytes(module->file, address, sizeof(uint32_t));
    *found &= word.size > 0;
    return read_u32(&word);
}

// Only the hash tables say how many dynamic symbols there are. In the GNU one, the last is at the
// end of the chain of the highest bucket.
static uint64_t count_dynamic_symbols(const struct module *module)
{
    bool found = true;
    const uint64_t hash = module_dynamic_address(module, DT_HASH);
    const uint64_t gnu_hash = module_dynamic_address(module, DT_GNU_HASH);
    if (hash || !gnu_hash)
        return hash ? u32_at(module, hash + 4, &found) : 0;

    const uint64_t bucket_count = u32_at(module, gnu_hash, &found);
    const uint64_t first_hashed = u32_at(module, gnu_hash + 4, &found);
    const uint64_t buckets = gnu_hash + 16 + 8 * (uint64_t)u32_at(module, gnu_hash + 8, &found);
    uint64_t last = 0;
    for (uint64_t i = 0; i < bucket_count && found; i++)
        last = larger(last, u32_at(module, buckets + 4 * i, &found));
    if (last < first_hashed)
        return first_hashed;
    const uint64_t chains = buckets + 4 * bucket_count;
    while (found && !(u32_at(module, chains + 4 * (last - first_hashed), &found) & 1))
        last++;
    return found ? last + 1 : 0;
}

static struct range file_range_at(const struct module *module, int64_t tag, uint64_t size)
{
    const uint64_t address = module_dynamic_address(module, tag);
    const GElf_Phdr *segment = address ? elf_file_segment_at(module->file, address) : NULL;
    if (!segment)
        return (struct range){0};
    const uint64_t offset = segment->p_offset + (address - segment->p_vaddr);
    return (struct range){offset, offset + size};
}

static void load_dynamic(struct symbol_table *table, const struct module *module)
{
    if (!load_section(table, module->file, SHT_DYNSYM, false))
        load_table(
            table, module->file,
            file_range_at(module, DT_SYMTAB, count_dynamic_symbols(module) * sizeof(GElf_Sym)),
            file_range_at(module, DT_STRTAB, module_dynamic(module, DT_STRSZ)), false);
}

static struct symbols *symbols_of(struct module *module)
{
    if (!module->symbols) {
        module->symbols = NEW(struct symbols);
        module->symbols->names.value_size = sizeof(char *);
    }
    return module->symbols;
}

// MiniDebugInfo leaves out what the dynamic table has.
static void load_full(struct symbol_table *table, struct module *module)
{
    if (load_section(table, module->file, SHT_SYMTAB, true) ||
        (module_debug_file(module) &&
         load_section(table, module->debug_file->file, SHT_SYMTAB, true)))
        return;
    OWNED(elf_file) struct elf_file *unpacked = NULL;
    OWNED(error) struct error *error = mini_debug_open(module->file, &unpacked);
    struct symbols *symbols = module->symbols;
    if (!symbols->mini_debug) // Names that were given out point into the first copy.
        symbols->mini_debug = TAKE(unpacked);
    if (symbols->mini_debug)
        load_section(table, symbols->mini_debug, SHT_SYMTAB, false);
    if (error && error->code != ENODATA)
        notify(finder_notifier(module->finder), "%s", error->message);
}

static const struct symbol_table *table_of(struct module *module, enum table_kind kind)
{
    struct symbol_table *table = &symbols_of(module)->tables[kind];
    if (module->symbols->loaded[kind])
        return table;
    module->symbols->loaded[kind] = true;
    if (kind == DYNAMIC_TABLE)
        load_dynamic(table, module);
    else
        load_full(table, module);
    return table;
}

static const char *name_of(const struct symbol_table *table, const struct entry *entry)
{
    const uint64_t start = table->strings.start + (entry->name >> FLAG_BITS);
    for (uint64_t size = 256; size <= MAX_NAME_SIZE && start < table->strings.end; size *= 16) {
        struct reader text;
        if (failed(source_view(table->file->source, start,
                               smaller(size, table->strings.end - start), &text)))
            break;
        const char *name = read_string(&text);
        if (!text.overrun || text.size < size)
            return name;
    }
    return "";
}

// Lower is better: `pause` before `__libc_pause`, and a function before a label at its start.
static uint64_t obscurity(const struct entry *entry, const char *name)
{
    uint32_t underscores = 0;
    while (name[underscores] == '_')
        underscores++;
    return (uint64_t)(entry->name & (IS_UNSIZED | IS_LOCAL)) << 32 | underscores;
}

static bool find_in_table(const struct symbol_table *table, uint64_t address, struct symbol *out)
{
    const struct entry *entries = table->entries.items;
    const size_t rank = vector_rank(&table->entries, address);
    const struct entry *best = NULL;
    for (size_t i = rank; i-- > 0 && rank - i <= MAX_NESTED_SYMBOLS;) {
        const struct entry *entry = &entries[i];
        if (best && !(best->name & IS_UNSIZED) && entry->address < best->address)
            break;
        const bool is_unsized = entry->name & IS_UNSIZED;
        if (address - entry->address >= entry->size ||
            (is_unsized && entry->address < entries[rank - 1].address))
            continue;
        const char *name = name_of(table, entry);
        if (name[0] && (!best || obscurity(entry, name) <= obscurity(best, out->name))) {
            best = entry;
            *out = (struct symbol){name, {entry->address, entry->address + entry->size}};
        }
    }
    if (best && best->name & IS_UNSIZED && rank < table->entries.count)
        out->range.end = smaller(out->range.end, entries[rank].address);
    return best != NULL;
}

bool module_symbol_at(struct module *module, uint64_t address, struct symbol *out)
{
    return find_in_table(table_of(module, FULL_TABLE), address, out) ||
           find_in_table(table_of(module, DYNAMIC_TABLE), address, out);
}

struct range module_between_symbols(struct module *module, uint64_t address)
{
    struct range between = {0, UINT64_MAX};
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        const struct symbol_table *table = table_of(module, kind);
        const size_t rank = vector_rank(&table->entries, address);
        if (rank > 0)
            between.start = larger(between.start, table->entries.items[rank - 1].address);
        if (rank < table->entries.count)
            between.end = smaller(between.end, table->entries.items[rank].address);
    }
    return between;
}

bool module_symbol_named(struct module *module, const char *name, struct symbol *out)
{
    const size_t length = strlen(name);
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        const struct symbol_table *table = table_of(module, kind);
        vector_each(entry, &table->entries) {
            const char *found = name_of(table, entry);
            if (strcspn(found, "@") == length && strncmp(found, name, length) == 0) {
                *out = (struct symbol){found, {entry->address, entry->address + entry->size}};
                return true;
            }
        }
    }
    return false;
}

void module_read_all_symbols(struct module *module)
{
    struct symbols *symbols = symbols_of(module);
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        symbols->loaded[kind] = false;
        symbols->tables[kind].entries.count = 0;
        const struct symbol_table *table = table_of(module, kind);
        vector_each(entry, &table->entries)
            name_of(table, entry);
    }
}

const char *module_function_name(struct module *module, uint64_t address)
{
    struct symbols *symbols = symbols_of(module);
    char **name = hash_map_find(&symbols->names, &address, sizeof address);
    if (!name) {
        name = hash_map_insert(&symbols->names, &address, sizeof address);
        struct symbol symbol;
        *name = module_symbol_at(module, address, &symbol) ? readable_name(symbol.name) : NULL;
    }
    return *name;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    for (size_t kind = 0; kind < TABLE_KINDS; kind++)
        free(symbols->tables[kind].entries.items);
    hash_map_each(entry, &symbols->names)
        free(*(char **)entry.value);
    hash_map_cleanup(&symbols->names);
    elf_file_free(symbols->mini_debug);
    free(symbols);
}
