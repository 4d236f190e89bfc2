// Spends half of its time in C, and half in a leaf that has no frame and no unwind data.
#include <time.h>

#ifdef __x86_64__
#define COUNT_DOWN "1: dec %rdi\n jnz 1b\n ret\n"
#else
#define COUNT_DOWN "1: subs x0, x0, 1\n b.ne 1b\n ret\n"
#endif
void bare(long count);
__asm__(".text\n.globl bare\n.type bare, %function\nbare:\n" COUNT_DOWN ".size bare, . - bare\n");

__attribute__((noipa)) void work(void)
{
    while (clock() < CLOCKS_PER_SEC / 20)
        bare(100000);
    while (clock() < CLOCKS_PER_SEC / 10) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

int main(void)
{
    work();
    return 0;
}
