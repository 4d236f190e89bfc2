// run_libraries LIBRARY...: opens each in turn, calls its main, and closes it.

#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        int (*its_main)(int, char **) = library ? dlsym(library, "main") : NULL;
        if (!its_main || its_main(0, NULL) != 0 || dlclose(library) != 0)
            return 1;
    }
    return 0;
}
