// A call from code that was written into anonymous memory, as a JIT compiler does.
#include <string.h>
#include <sys/mman.h>

#include "libc.h"

#ifdef __x86_64__
static const unsigned char code[] = {0x50, 0xff, 0xd7, 0x0f, 0x0b}; // push %rax; call *%rdi; ud2
#else
static const unsigned code[] = {0xd63f0000, 0}; // blr x0; udf #0
#endif

FRAME static void callback(void)
{
    fault();
}

int main(void)
{
    char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(callback);
}
