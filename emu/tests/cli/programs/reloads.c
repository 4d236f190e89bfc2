// With -DLIBRARY=SIZE, a library whose frame has that size. Else a program that writes each such
// library in turn to one inode, loads it, calls it and unloads it.
#ifdef LIBRARY

__attribute__((noipa)) int work(int index)
{
    volatile char frame[LIBRARY];
    frame[index] = 1;
    return frame[1];
}

#else

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

__attribute__((noipa)) static void call(int (*work)(int))
{
    work(1);
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        const int plugin = open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC, 0700);
        usleep(20000); // So that the file's times of birth and of writing are a tick apart.
        sendfile(plugin, open(arguments[i], O_RDONLY), NULL, 1 << 24);
        close(plugin);
        void *library = dlopen("./plugin.so", RTLD_NOW);
        call(dlsym(library, "work"));
        dlclose(library);
    }
}

#endif
