#include "base/lazy.h"

#include <dlfcn.h>
#include <string.h>

#include "base/guard.h"

#define LARGEST_LIBRARY (UINT64_C(128) << 20) // With all that it needs in turn.

// The loader gives no code, only this text. A library that is there is not to be installed. One
// fails to map for lack of address space, and on a file system that is mounted noexec.
static struct error *explain(const char *text, const char *package)
{
    const bool is_unmapped = strstr(text, "failed to map");
    if (strstr(text, strerror(ENOMEM)) || (is_unmapped && !has_room_for(LARGEST_LIBRARY)))
        out_of_memory();
    if (is_unmapped)
        return error_coded(ELIBACC, "%s", text);
    if (!strstr(text, strerror(EMFILE)))
        return error_coded(ELIBACC, "%s; install %s", text, package);
    guard_note_loss(&(struct error){(char *)text, .code = EMFILE});
    return error_coded(ELIBACC, "%s", text);
}

struct error *lazy_load(const char *soname, const char *package,
                        const struct lazy_function *functions, size_t count, void *pointers)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return explain(dlerror(), package);
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function)
            return error_coded(ELIBACC, "%s has no %s; upgrade %s", soname, functions[i].name,
                               package);
        memcpy((uint8_t *)pointers + functions[i].offset, &function, sizeof function);
    }
    return NULL;
}
