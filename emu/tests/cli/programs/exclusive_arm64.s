// A compare-and-swap loop as GCC lays out musl's: the store comes before the load.

.text
.globl _start
_start:
    .cfi_startproc
    .cfi_undefined x30
    mov x4, sp
    ldr w5, [x4]
    b 2f
1:  stlxr w2, w5, [x4]
    cbz w2, 3f
2:  ldaxr w2, [x4]
    cmp w5, w2
    b.eq 1b
    brk #0
3:  mov x0, #0
    mov x8, #93
    svc #0
    .cfi_endproc
