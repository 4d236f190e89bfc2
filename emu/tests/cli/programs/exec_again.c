// exec_again [WORD]...: fills some memory, for execve to spend time freeing, and runs itself again
// with one word fewer.

#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc == 1)
        return 0;
    mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    argv[argc - 1] = NULL;
    return execv(argv[0], argv);
}
