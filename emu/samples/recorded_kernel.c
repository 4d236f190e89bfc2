#include "samples/recorded_kernel.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "module/perf_cache.h"
#include "samples/perf_directory.h"
#include "symbols/kallsyms.h"

#define KERNEL_PATH "[kernel.kallsyms]"

void recorded_kernel_cleanup(struct recorded_kernel *kernel)
{
    struct kernel_extensions *extensions = &kernel->extensions;
    vector_each(module, &extensions->modules)
        free(module->name);
    vector_each(function, &extensions->generated)
        free(function->name);
    vector_cleanup(&extensions->modules);
    vector_cleanup(&extensions->generated);
}

// perf gives "[NAME]", or the module's file, in whose name a dash stands for an underscore.
static char *module_name(const char *path)
{
    const char *file = path_base(path);
    char *name = file[0] == '[' ? copy_text(file) : format("[%.*s]", (int)strcspn(file, "."), file);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

void recorded_kernel_take_map(struct recorded_kernel *kernel, const struct map_event *map)
{
    if (strcmp(map->path, KERNEL_PATH "_text") == 0)
        kernel->text_address = map->offset;
    else
        vector_push(&kernel->extensions.modules,
                    (struct kernel_extension){map->range, module_name(map->path)});
}

void recorded_kernel_take_symbol(struct recorded_kernel *kernel, struct reader record)
{
    perf_record_header(&record);
    const uint64_t address = read_u64(&record);
    const struct range range = {address, address + read_u32(&record)};
    read_u16(&record); // What has generated it.
    if (!(read_u16(&record) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
        vector_push(&kernel->extensions.generated,
                    (struct kernel_extension){range, copy_text(read_string(&record))});
}

// The kernel's notes hold its build id.
static bool may_be_this_build(const char *build_id)
{
    OWNED(vector) struct buffer notes = {0};
    if (!build_id || failed(read_whole_file("/sys/kernel/notes", &notes)))
        return true;
    OWNED(heap) char *hex = allocate(notes.count + 1, 2);
    text_hex(notes.items, notes.count, hex);
    return strstr(hex, build_id) != NULL;
}

enum which_kernel recorded_kernel_which(const struct perf_header *header)
{
    struct utsname host;
    if (!header->kernel_release || uname(&host) != 0)
        return KERNEL_UNKNOWN;
    return strcmp(host.release, header->kernel_release) == 0 &&
                   may_be_this_build(perf_header_build_id(header, KERNEL_PATH))
               ? KERNEL_THIS
               : KERNEL_OTHER;
}

struct kernel_names *recorded_kernel_names(const struct recorded_kernel *kernel,
                                           const struct perf_header *header, const char *directory)
{
    OWNED(heap) char *own = directory ? path_join(directory, PERF_DIRECTORY_KALLSYMS) : NULL;
    if (own && path_exists(own)) {
        struct kernel_names *names = kernel_names_new(own);
        kernel_names_confine(names, &kernel->extensions);
        return names;
    }
    if (!kernel->text_address)
        return NULL;

    const bool is_running = recorded_kernel_which(header) == KERNEL_THIS &&
                            kallsyms_text_address(KALLSYMS_PATH) == kernel->text_address;
    struct kernel_names *names = kernel_names_new(is_running ? KALLSYMS_PATH : NULL);
    kernel_names_confine(names, &kernel->extensions);
    OWNED(heap) char *copy = perf_cache_path(perf_header_build_id(header, KERNEL_PATH), "kallsyms");
    if (copy)
        kernel_names_add_copy(names, copy, kernel->text_address);
    return names;
}
