#include "module/libc.h"

#include "module/symbols.h"

static const char *string_at(const struct module *module, uint64_t address, uint64_t size)
{
    struct reader text;
    return failed(elf_file_view(module->file, address, size, &text)) ? "" : read_string(&text);
}

static const char *dynamic_string(const struct module *module, int64_t tag)
{
    const uint64_t offset = module_dynamic(module, tag);
    const uint64_t size = module_dynamic(module, DT_STRSZ);
    if (offset == 0 || offset >= size)
        return "";
    return string_at(module, module_dynamic_address(module, DT_STRTAB) + offset, size - offset);
}

const char *module_libc(struct module *module)
{
    const GElf_Phdr *loader = elf_file_segment(module->file, PT_INTERP);
    const char *name = loader ? string_at(module, loader->p_vaddr, loader->p_filesz)
                              : dynamic_string(module, DT_SONAME);
    struct symbol symbol;
    // Free Pascal's static programs have glibc's note too, but no thread-local errno.
    if (strstr(name, "ld-linux") ||
        (elf_file_section(module->file, ".note.ABI-tag") && elf_file_segment(module->file, PT_TLS)))
        return "glibc";
    if (strstr(name, "musl") || module_symbol_named(module, "__dls3", &symbol) ||
        module_symbol_named(module, "_start_c", &symbol))
        return "musl";
    return NULL;
}
