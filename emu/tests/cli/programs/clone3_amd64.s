# clone3 as glibc writes it, with no unwind data around the branch on its result.

.text

.macro clone3_with_cfi_up_to label, before, after
.p2align 4
    .cfi_startproc
    mov $435, %eax
    \before
    syscall
    \after
\label:
    test %rax, %rax
    je 1f
    ret
1:  .cfi_startproc
    .cfi_undefined rip
    call *%rdx
    hlt
    .cfi_endproc
.endm

clone3_with_cfi_up_to ends_before, before=.cfi_endproc
clone3_with_cfi_up_to ends_after, after=.cfi_endproc
