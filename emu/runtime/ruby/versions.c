#include "runtime/ruby/versions.h"

#include "module/dynamic.h"

static const struct ruby_layout layouts[] = {
#include "runtime/ruby/versions.inc"
};

struct error *ruby_layout_of(const struct module *module, const struct ruby_layout **out)
{
    struct range symbol;
    struct reader numbers;
    if (!module_export(module, "ruby_api_version", &symbol))
        return error_new("it does not say its version");
    TRY(elf_file_view(module->file, symbol.start, 2 * sizeof(uint32_t), &numbers));
    const uint32_t major = read_u32(&numbers);
    const uint32_t minor = read_u32(&numbers);
    for (*out = layouts; *out < layouts + COUNT_OF(layouts); ++*out) {
        if ((*out)->major == major && (*out)->minor == minor)
            return NULL;
    }
    return error_coded(ENOTSUP, "version %u.%u is not known", major, minor);
}
