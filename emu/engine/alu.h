// BPF's arithmetic and comparisons (RFC 9669, sections 4.1 to 4.3). Inline, as they are most of
// what the interpreter does.

#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#define HOT static inline __attribute__((always_inline))

// BPF_LD | BPF_DW | BPF_IMM, of which two are 0.
#define OPCODE_WIDE_LOAD BPF_DW

HOT uint64_t sign_extend(uint64_t value, uint32_t bits)
{
    return (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

// Division by zero gives 0, and the remainder is then the dividend.
HOT uint64_t alu_divide(uint64_t a, uint64_t b, bool is_signed, bool wants_remainder)
{
    if (b == 0)
        return wants_remainder ? a : 0;
    if (!is_signed)
        return wants_remainder ? a % b : a / b;
    if (b == UINT64_MAX) // The most negative number over -1 overflows in C.
        return wants_remainder ? 0 : -a;
    return (uint64_t)(wants_remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

// This machine is little-endian, so converting to that only cuts.
HOT bool alu_swap(const struct bpf_insn *insn, uint64_t *value)
{
    if (insn->imm != 16 && insn->imm != 32 && insn->imm != 64)
        return false;
    const uint32_t spare_bits = 64 - (uint32_t)insn->imm;
    const bool swaps = BPF_CLASS(insn->code) == BPF_ALU64 || BPF_SRC(insn->code) == BPF_TO_BE;
    *value = (swaps ? __builtin_bswap64(*value) : *value << spare_bits) >> spare_bits;
    return true;
}

// `width` is 32 or 64. Returns false for an instruction that does not exist.
HOT bool alu_compute(const struct bpf_insn *insn, uint32_t width, uint64_t *to, uint64_t b)
{
    const uint64_t mask = UINT64_MAX >> (64 - width);
    const uint32_t shift = (uint32_t)b & (width - 1);
    uint64_t a = *to & mask;
    switch (BPF_OP(insn->code)) {
    case BPF_ADD:
        a += b;
        break;
    case BPF_SUB:
        a -= b;
        break;
    case BPF_MUL:
        a *= b;
        break;
    case BPF_DIV:
    case BPF_MOD:
        if (insn->off != 0 && insn->off != 1)
            return false;
        a = insn->off ? alu_divide(sign_extend(a, width), sign_extend(b, width), true,
                                   BPF_OP(insn->code) == BPF_MOD)
                      : alu_divide(a, b & mask, false, BPF_OP(insn->code) == BPF_MOD);
        break;
    case BPF_OR:
        a |= b;
        break;
    case BPF_AND:
        a &= b;
        break;
    case BPF_XOR:
        a ^= b;
        break;
    case BPF_LSH:
        a <<= shift;
        break;
    case BPF_RSH:
        a >>= shift;
        break;
    case BPF_ARSH:
        a = (uint64_t)((int64_t)sign_extend(a, width) >> shift);
        break;
    case BPF_NEG:
        a = -a;
        break;
    case BPF_MOV:
        if (insn->off != 0 && insn->off != 8 && insn->off != 16 && (insn->off != 32 || width == 32))
            return false;
        a = insn->off ? sign_extend(b, (uint32_t)insn->off) : b;
        break;
    case BPF_END:
        return alu_swap(insn, to);
    default:
        return false;
    }
    *to = a & mask;
    return true;
}

// 1 if the jump is taken, 0 if not, and -1 for one that does not exist.
HOT int alu_test(uint8_t operation, uint32_t width, uint64_t a, uint64_t b)
{
    // Extending both keeps their order, signed or not.
    a = sign_extend(a, width);
    b = sign_extend(b, width);
    switch (operation) {
    case BPF_JEQ:
        return a == b;
    case BPF_JNE:
        return a != b;
    case BPF_JSET:
        return (a & b) != 0;
    case BPF_JGT:
        return a > b;
    case BPF_JGE:
        return a >= b;
    case BPF_JLT:
        return a < b;
    case BPF_JLE:
        return a <= b;
    case BPF_JSGT:
        return (int64_t)a > (int64_t)b;
    case BPF_JSGE:
        return (int64_t)a >= (int64_t)b;
    case BPF_JSLT:
        return (int64_t)a < (int64_t)b;
    case BPF_JSLE:
        return (int64_t)a <= (int64_t)b;
    default:
        return -1;
    }
}
