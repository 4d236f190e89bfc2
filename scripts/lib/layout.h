// What the programs that print a runtime's layout share.

#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NUMBER(name, number) printf("    .%s = %zu,\n", #name, (size_t)(number))
#define OFFSET(name, type, field) NUMBER(offsets.name, offsetof(type, field))
#define SAME(a, b) _Static_assert((a) == (b), #a " is not " #b)

// The number of the first bit that an initializer sets, as that of a bit-field.
#define BIT_OF(type, ...)                                  \
    ({                                                     \
        static const type object_ = {__VA_ARGS__};         \
        const uint8_t *bytes_ = (const uint8_t *)&object_; \
        size_t bit_ = 0;                                   \
        while (!(bytes_[bit_ / 8] >> bit_ % 8 & 1))        \
            bit_++;                                        \
        bit_;                                              \
    })
