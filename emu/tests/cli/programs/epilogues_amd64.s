# Leaves whose rules name slots below the stack pointer. Each counts %rdi down. Their callers find
# their own frames by %rbp.
    .text

.macro function name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro count_down
    mov %rdi, %rax
1:  dec %rax
    jnz 1b
.endm

.macro framed name, callee
function \name
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    call \callee
    pop %rbp
    .cfi_def_cfa %rsp, 8
    ret
end \name
.endm

# It lingers after each pop, with the rules that gcc would give it.
function popping
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    push %rbp
    .cfi_def_cfa_offset 24
    .cfi_offset %rbp, -24
    xor %ebx, %ebx
    xor %ebp, %ebp
    pop %rbp
    .cfi_def_cfa_offset 16
    count_down
    pop %rbx
    .cfi_def_cfa_offset 8
    count_down
    ret
end popping

# Only the red zone has its caller's %rbp. The register would lead past a frame, to the bottom.
function hiding
    mov %rbp, -8(%rsp)
    .cfi_offset %rbp, -16
    mov (%rbp), %rbp
    count_down
    jmp hiding_part
end hiding

# Taken for a function, this would seem to have left %rbp alone.
function hiding_part
    .cfi_offset %rbp, -16
    count_down
    mov -8(%rsp), %rbp
    ret
end hiding_part

framed above_popping, popping
framed above_hiding, hiding

    .globl main
function main
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov $100000000, %edi
    call above_popping
    call above_hiding
    xor %eax, %eax
    pop %rbp
    .cfi_def_cfa %rsp, 8
    ret
end main

    .section .note.GNU-stack, "", @progbits
