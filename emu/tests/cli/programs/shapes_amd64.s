# Functions whose frames are hard to infer. Their CFI is written by hand, from the instructions.

.macro function name
    .p2align 4
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

.text

function leaf
    ret
end leaf

function spin
1:  jmp 1b
end spin

# The block after the call has no frame, and the call does not say that it never returns.
function block_after_call
    test %rdi, %rdi
    je 1f
    save %rbx
    call *%rsi
1:  .cfi_def_cfa_offset 8
    .cfi_restore %rbx
    ret
end block_after_call

# The next function follows a call with no padding between.
function ends_in_call
    save %rbx
    call spin
end ends_in_call
.globl follows_call
follows_call:
    .cfi_startproc
    save %rbp
    call leaf
    restore %rbp
    ret
    .cfi_endproc

function with_alloca
    save %rbp
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub %rdi, %rsp
    call leaf
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    jmp leaf
end with_alloca

function probes_its_frame
    lea -0x8000(%rsp), %r11
    .cfi_def_cfa %r11, 0x8008
1:  sub $0x1000, %rsp
    orq $0, (%rsp)
    cmp %r11, %rsp
    jne 1b
    .cfi_def_cfa_register %rsp
    add $0x8000, %rsp
    .cfi_def_cfa_offset 8
    ret
end probes_its_frame

function with_switch
    save %rbx
    lea 3f(%rip), %rdx
    movslq (%rdx,%rdi,4), %rax
    add %rdx, %rax
    jmp *%rax
1:  call leaf
    jmp 4f
2:  call spin
5:  mov $1, %ebx
4:  restore %rbx
    ret
end with_switch
.section .rodata
3:  .long 1b - 3b, 2b - 3b, 5b - 3b
.text

function like_vfork
    pop %rdx
    .cfi_def_cfa_offset 0
    .cfi_register %rip, %rdx
    mov $58, %eax
    syscall
    push %rdx
    .cfi_def_cfa_offset 8
    .cfi_offset %rip, -8
    ret
end like_vfork

function with_avx512
    save %rbx
    vpcmpeqb (%rdi), %zmm16, %k1
    kmovq %k1, %rbx
    vpternlogd $0xde, 64(%rsi,%rdx), %ymm17, %ymm18
    restore %rbx
    ret
end with_avx512
