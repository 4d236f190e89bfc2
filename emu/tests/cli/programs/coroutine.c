// Waits in coroutine > inner, on a stack of its own. The argument says in what kind of memory.
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "ready.h"

#define STACK_SIZE (64 * 1024)
#define SPARSE_SIZE (64UL << 30)
#define READ_WRITE (PROT_READ | PROT_WRITE)

FRAME void inner(void)
{
    announce_and_wait();
}

FRAME void coroutine(void)
{
    inner();
}

static char *allocate_stack(const char *kind)
{
    if (strcmp(kind, "shared") == 0)
        return mmap(NULL, STACK_SIZE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (strcmp(kind, "memfd") == 0) {
        const int file = memfd_create("stack", 0);
        return ftruncate(file, STACK_SIZE)
                   ? NULL
                   : mmap(NULL, STACK_SIZE, READ_WRITE, MAP_SHARED, file, 0);
    }

    // The stack lies beyond thousands of separate pages that are in use.
    char *sparse =
        mmap(NULL, SPARSE_SIZE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(sparse, SPARSE_SIZE, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < 3000; i++)
        sparse[i * 2 * STACK_SIZE] = 1;
    return sparse + SPARSE_SIZE / 2;
}

int main(int argc, char **argv)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = allocate_stack(argv[1]), .ss_size = STACK_SIZE};
    context.uc_link = NULL;
    makecontext(&context, coroutine, 0);
    setcontext(&context);
}
