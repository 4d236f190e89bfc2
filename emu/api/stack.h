// A stack as the library shows it.

#pragma once

#include "api/handle.h"
#include "module/place.h"

// Its owner sets the first three members, and zeroes the rest at first.
struct corewind_stack {
    struct handle *owner;
    const struct stack *raw;
    const char *stop; // Why a sample's stack stops, in place of its own end; or NULL.

    // The last frame that was asked for.
    struct corewind_frame frame;
    struct buffer text;
    struct places found;
    struct VECTOR_OF(struct corewind_place) places;
};

void published_stack_cleanup(struct corewind_stack *stack);
