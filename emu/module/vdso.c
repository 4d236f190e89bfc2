#include "module/vdso.h"

#include <sys/auxv.h>

#include "module/perf_cache.h"

struct module *vdso_of_this_process(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;

    // The kernel maps all of the file, which ends with its section headers.
    OWNED(vector) struct buffer image = {0};
    buffer_append(&image, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    struct module *module = NULL;
    if (!failed(module_open(source_from_buffer(&image, "[vdso]"), &module)))
        module->is_shared = true;
    return module;
}

struct module *vdso_from_perf_cache(const char *build_id)
{
    OWNED(heap) char *path = perf_cache_path(build_id, "vdso");
    struct module *module = NULL;
    if (path && !failed(module_open_path(path, &module)))
        module->is_shared = true;
    return module;
}
