#include "check/libdw.h"

#include "base/file.h"

struct error *libdw_load(struct libdw *out)
{
#define ENTRY(function) LAZY_ENTRY(struct libdw, function)
    static const struct lazy_function functions[] = {LIBDW_FUNCTIONS(ENTRY)};
#undef ENTRY
    return lazy_load("libdw.so.1", "libdw1", functions, COUNT_OF(functions), out);
}

char *libdw_name(const struct libdw *libdw)
{
    return format("libdw %s", libdw->dwfl_version(NULL));
}

int libdw_copy_of(const struct module *module)
{
    OWNED(descriptor) int descriptor = -1;
    if (failed(open_scratch_file(&descriptor)) ||
        failed(source_write_to(module->file->source, descriptor)))
        return -1;
    return descriptor_take(&descriptor);
}
