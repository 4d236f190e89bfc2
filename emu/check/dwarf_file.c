#include "check/dwarf_file.h"

#include <fcntl.h>

#include "base/file.h"

// A member of an archive has no file of its own.
static struct error *open_again(struct source *source, int *descriptor)
{
    if (!source->path) {
        TRY(open_scratch_file(descriptor));
        return error_wrap(source_write_to(source, *descriptor), "%s", source->name);
    }
    *descriptor = open(source->path, O_RDONLY | O_CLOEXEC);
    return *descriptor < 0 ? error_from_errno("%s", source->name) : NULL;
}

struct error *open_for_libdw(const struct module *module, Elf **out)
{
    struct source *source = module->file->source;
    OWNED(descriptor) int descriptor = -1;
    TRY(open_again(source, &descriptor));
    *out = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!*out || elf_cntl(*out, ELF_C_FDREAD) != 0)
        return error_new("%s: %s", source->name, elf_errmsg(-1));
    return NULL;
}
