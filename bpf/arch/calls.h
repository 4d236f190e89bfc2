// Tells from the 8 bytes before an address whether they end in a call. That takes no decoder, and
// on x86-64 it can be fooled by the end of another instruction. The host reads this too.

#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CALLS_INLINE static inline __attribute__((always_inline))

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
};

// Whether the last `length` of the bytes start like `call r/m64`, which is FF /2.
CALLS_INLINE bool amd64_ends_in_indirect_call(uint64_t code, uint32_t length)
{
    return (code >> (64 - 8 * length) & 0x38ff) == 0x10ff;
}

CALLS_INLINE enum call_kind amd64_call_at_end_of(uint64_t code)
{
    if (amd64_ends_in_indirect_call(code, 2) || amd64_ends_in_indirect_call(code, 3) ||
        amd64_ends_in_indirect_call(code, 4) || amd64_ends_in_indirect_call(code, 6) ||
        amd64_ends_in_indirect_call(code, 7))
        return CALL_INDIRECT;
    return (code >> 24 & 0xff) == 0xe8 ? CALL_DIRECT : CALL_NONE;
}

CALLS_INLINE enum call_kind arm64_call_at_end_of(uint64_t code)
{
    const uint32_t instruction = (uint32_t)(code >> 32);
    if ((instruction & 0xfffffc1f) == 0xd63f0000)
        return CALL_INDIRECT;
    return (instruction & 0xfc000000) == 0x94000000 ? CALL_DIRECT : CALL_NONE;
}
