#include "runtime/perl/versions.h"

#include "module/dynamic.h"

static const struct perl_layout layouts[] = {
#include "runtime/perl/versions.inc"
};

static struct error *view_export(const struct module *module, const char *name, struct reader *out)
{
    struct range symbol;
    return module_export(module, name, &symbol)
               ? elf_file_view(module->file, symbol.start, symbol.end - symbol.start, out)
               : error_new("it does not export %s", name);
}

// Perl lists the options of its build that change its structures. These change ones that are read.
static struct error *check_options(const char *options)
{
    static const char *const others[] = {"DEBUG_LEAKING_SCALARS", "PERL_RC_STACK",
                                         "PERL_GLOBAL_STRUCT", "USE_LONG_DOUBLE", "USE_QUADMATH"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strstr(options, others[i]))
            return error_coded(ENOTSUP, "it was built with %s", others[i]);
    }
    return strstr(options, "MULTIPLICITY") && !strstr(options, "USE_ITHREADS")
               ? error_coded(ENOTSUP, "it was built with MULTIPLICITY, but no threads")
               : NULL;
}

struct error *perl_layout_of(const struct module *module, const struct perl_layout **out)
{
    struct reader number;
    struct reader text;
    TRY(view_export(module, "PL_version", &number));
    TRY(view_export(module, "PL_bincompat_options", &text));
    const uint8_t version = read_u8(&number);
    const char *options = read_string(&text);
    const bool has_threads = strstr(options, "USE_ITHREADS");
    for (*out = layouts; *out < layouts + COUNT_OF(layouts); ++*out) {
        if ((*out)->version == version && (*out)->has_threads == has_threads)
            return check_options(options);
    }
    return error_coded(ENOTSUP, "version 5.%u is not known", version);
}
