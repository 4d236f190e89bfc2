// Where a transfer reports the bytes that it has moved.

#pragma once

#include <stdint.h>

struct meter {
    void (*add)(void *context, uint64_t bytes); // May be NULL.
    void *context;
};

static inline void meter_add(const struct meter *meter, uint64_t bytes)
{
    if (meter->add)
        meter->add(meter->context, bytes);
}
