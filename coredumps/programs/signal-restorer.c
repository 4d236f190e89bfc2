// A handler that returns through a trampoline with no CFI, as a runtime that bypasses the C
// library installs it. gdb knows such a trampoline on x86-64 only by this name.
#include <sys/syscall.h>

#include "libc.h"

#define KERNEL_SA_RESTORER 0x04000000

#ifdef __x86_64__
#define SIGRETURN "mov $15, %rax\n syscall\n"
#else
#define SIGRETURN "mov x8, #139\n svc #0\n"
#endif

__asm__(".pushsection .text\n"
        ".balign 4\n"
        "nop\n"
        ".type __restore_rt, %function\n"
        "__restore_rt:\n" SIGRETURN ".size __restore_rt, . - __restore_rt\n"
        ".popsection\n");

__attribute__((visibility("hidden"))) void __restore_rt(void);

FRAME static void handler(int number)
{
    (void)number;
    fault();
}

FRAME static void interrupted(void)
{
    raise(SIGUSR1);
}

int main(void)
{
    const unsigned long action[] = {(unsigned long)handler, KERNEL_SA_RESTORER,
                                    (unsigned long)__restore_rt, 0};
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 8) == 0);
    interrupted();
}
