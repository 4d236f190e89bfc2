#include "base/lazy.h"

#include <dlfcn.h>
#include <string.h>

struct error *lazy_load(const char *soname, const char *package,
                        const struct lazy_function *functions, size_t count, void *pointers)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_coded(ELIBACC, "%s; install %s", dlerror(), package);
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function)
            return error_coded(ELIBACC, "%s has no %s; upgrade %s", soname, functions[i].name,
                               package);
        memcpy((uint8_t *)pointers + functions[i].offset, &function, sizeof function);
    }
    return NULL;
}
