// What the unwinder is to be told of an address, and of those around it that are alike.

#pragma once

#include "space/files.h"
#include "table/rules.h"

struct stretch {
    struct range range;
    struct rule rule; // For where no table has one.
    bool is_code;
    bool is_stack_start;
    struct runtime *runtime;    // The one that has claimed the code, if any has.
    struct placement placement; // Zeroed if it is in no module.
};

struct stretch stretch_at(struct space *space, uint64_t address);
