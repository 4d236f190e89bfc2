// Every instruction of two functions that are copied into anonymous memory. The outer one builds a
// frame record, as a JIT compiler's code does. The inner one has no frame. With BAD_CHAIN, the
// outer one has lost its frame pointer when the program faults.
#include <string.h>
#include <sys/mman.h>

#include "park.h"

#ifdef BAD_CHAIN
#define IF_BAD_CHAIN(code) code
#else
#define IF_BAD_CHAIN(code) ""
#endif

// clang-format off
__asm__(".section .rodata\n.balign 16\n"
#ifdef __x86_64__
        "outer: push %rbp; mov %rsp, %rbp; push %rbx; push %rdi\n"
        "   xor %ebx, %ebx\n" IF_BAD_CHAIN("sub $0x1000, %rbp\n")
        "   call *%rdi\n"
        "   mov -8(%rbp), %rbx; mov %rbp, %rsp; pop %rbp; ret\n"
        "inner: push %rbx; mov $1, %ebx; mov %ebx, %eax; pop %rbx; ret\n"
#else
        "outer: stp x29, x30, [sp, #-32]!; mov x29, sp; str x19, [sp, #16]\n"
        "   mov x19, #0\n" IF_BAD_CHAIN("sub x29, x29, #0x1000\n")
        "   blr x0\n"
        "   mov sp, x29; ldr x19, [sp, #16]; ldp x29, x30, [sp], #32; ret\n"
        "inner: str x19, [sp, #-16]!; mov x19, #1; mov x0, x19; ldr x19, [sp], #16; ret\n"
#endif
        "end_of_code:\n.text");
// clang-format on

__attribute__((visibility("hidden"))) extern const char outer[], inner[], end_of_code[];
static char *copy;

FRAME static void between(void)
{
#ifdef BAD_CHAIN
    fault();
#endif
    ((void (*)(void))(copy + (inner - outer)))();
}

FRAME static void enter(void)
{
    ((void (*)(void (*)(void)))copy)(between);
}

int main(void)
{
    const size_t size = end_of_code - outer;
    copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(copy != MAP_FAILED);
    memcpy(copy, outer, size);
    __builtin___clear_cache(copy, copy + size);
#ifdef BAD_CHAIN
    enter();
#endif
    park_threads(enter, 50);
}
