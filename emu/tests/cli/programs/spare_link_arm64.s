// A caller that keeps its return address in x15 across a call to a leaf, as glibc's rawmemchr does.

.text
.globl _start
_start:
    .cfi_startproc
    .cfi_undefined x30
    bl caller
    mov x0, #0
    mov x8, #93
    svc #0
    .cfi_endproc

caller:
    .cfi_startproc
    mov x15, x30
    .cfi_register x30, x15
    bl leaf
    ret x15
    .cfi_endproc

leaf:
    .cfi_startproc
    ret
    .cfi_endproc
