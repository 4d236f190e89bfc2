#include "module/dynamic.h"

#define MAX_NAME_SIZE 256
#define MAX_CHAIN_LENGTH 4096

struct dynamic_symbol {
    const char *name;
    struct range range; // It starts at 0 if the module does not define the symbol.
};

static uint32_t word_at(const struct module *module, uint64_t table, uint64_t index)
{
    struct reader word =
        elf_file_bytes(module->file, table + index * sizeof(uint32_t), sizeof(uint32_t));
    return read_u32(&word);
}

const char *module_dynamic_string(const struct module *module, uint64_t offset)
{
    const uint64_t size = module_dynamic(module, DT_STRSZ);
    struct reader text =
        elf_file_bytes(module->file, module_dynamic_address(module, DT_STRTAB) + offset,
                       smaller(MAX_NAME_SIZE, size - smaller(offset, size)));
    return read_string(&text);
}

static struct dynamic_symbol symbol_at(const struct module *module, uint64_t index)
{
    struct reader entry = elf_file_bytes(
        module->file, module_dynamic_address(module, DT_SYMTAB) + index * sizeof(Elf64_Sym),
        sizeof(Elf64_Sym));
    const uint32_t name = read_u32(&entry);
    read_u16(&entry); // Type, binding and visibility.
    const bool is_defined = read_u16(&entry) != SHN_UNDEF;
    const uint64_t address = read_u64(&entry);
    const uint64_t size = read_u64(&entry);

    const struct range range = {address, address + size};
    return (struct dynamic_symbol){module_dynamic_string(module, name),
                                   is_defined ? range : (struct range){0}};
}

static bool defines(const struct module *module, uint64_t index, const char *name,
                    struct range *out)
{
    const struct dynamic_symbol symbol = symbol_at(module, index);
    *out = symbol.range;
    return symbol.range.start && strcmp(symbol.name, name) == 0;
}

// GNU's table, in words: the number of buckets, the first symbol that is hashed, the size of a
// Bloom filter in double words and its shift, the filter, the buckets, and each symbol's hash. The
// lowest bit of that marks the end of a chain.
static bool find_by_gnu_hash(const struct module *module, uint64_t table, const char *name,
                             struct range *out)
{
    const uint32_t hash = (uint32_t)elf_gnu_hash(name);
    const uint64_t bucket_count = word_at(module, table, 0);
    const uint64_t buckets = 4 + 2 * (uint64_t)word_at(module, table, 2);
    const uint64_t hashes = buckets + bucket_count - word_at(module, table, 1);
    const uint64_t first = bucket_count ? word_at(module, table, buckets + hash % bucket_count) : 0;
    for (uint64_t index = first; first && index < first + MAX_CHAIN_LENGTH; index++) {
        const uint32_t found = word_at(module, table, hashes + index);
        if ((found | 1) == (hash | 1) && defines(module, index, name, out))
            return true;
        if (found & 1)
            break;
    }
    return false;
}

// The gABI's table, in words: the numbers of buckets and symbols, the buckets, and each symbol's
// successor.
static bool find_by_hash(const struct module *module, uint64_t table, const char *name,
                         struct range *out)
{
    const uint64_t bucket_count = word_at(module, table, 0);
    uint32_t index = bucket_count ? word_at(module, table, 2 + elf_hash(name) % bucket_count) : 0;
    for (size_t i = 0; index && i < MAX_CHAIN_LENGTH; i++) {
        if (defines(module, index, name, out))
            return true;
        index = word_at(module, table, 2 + bucket_count + index);
    }
    return false;
}

bool module_export(const struct module *module, const char *name, struct range *out)
{
    const uint64_t gnu_table = module_dynamic_address(module, DT_GNU_HASH);
    if (gnu_table)
        return find_by_gnu_hash(module, gnu_table, name, out);
    const uint64_t table = module_dynamic_address(module, DT_HASH);
    return table && find_by_hash(module, table, name, out);
}

static bool find_binding(const struct module *module, struct reader relocations, uint64_t slot,
                         struct binding *out)
{
    while (reader_left(&relocations)) {
        const uint64_t target = read_u64(&relocations);
        const uint32_t type = read_u32(&relocations);
        const uint32_t index = read_u32(&relocations);
        const uint64_t addend = read_u64(&relocations);
        if (target != slot)
            continue;
        const struct relocation_types *types = &module->file->arch->relocations;
        const struct dynamic_symbol symbol = symbol_at(module, index);
        *out = (struct binding){symbol.name, type == types->relative ? addend : symbol.range.start,
                                type};
        return type == types->relative || type == types->global_data || type == types->jump_slot;
    }
    return false;
}

// Relocations with no symbol come first in the file. They are by far the most, and the least
// likely.
bool module_binding(const struct module *module, uint64_t slot, struct binding *out)
{
    const uint64_t start = module_dynamic_address(module, DT_RELA);
    const uint64_t size = module_dynamic(module, DT_RELASZ);
    const uint64_t relative_size =
        smaller(size, module_dynamic(module, DT_RELACOUNT) * sizeof(Elf64_Rela));
    return find_binding(module,
                        elf_file_bytes(module->file, module_dynamic_address(module, DT_JMPREL),
                                       module_dynamic(module, DT_PLTRELSZ)),
                        slot, out) ||
           find_binding(module,
                        elf_file_bytes(module->file, start + relative_size, size - relative_size),
                        slot, out) ||
           find_binding(module, elf_file_bytes(module->file, start, relative_size), slot, out);
}

bool module_points_to(const struct module *module, uint64_t address)
{
    struct reader relocations = elf_file_bytes(
        module->file, module_dynamic_address(module, DT_RELA), module_dynamic(module, DT_RELASZ));
    while (reader_left(&relocations)) {
        read_u64(&relocations); // The slot.
        const uint32_t type = (uint32_t)read_u64(&relocations);
        if (read_u64(&relocations) == address && type == module->file->arch->relocations.relative)
            return true;
    }
    return false;
}
