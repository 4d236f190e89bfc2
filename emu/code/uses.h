// What a stretch of code calls and reads, found by running it once from end to end. That is how
// functions and variables that a module does not export are found from ones that it does.

#pragma once

#include "code/code.h"

// A call, or a jump or branch that leaves the stretch. One through a stub or a slot is followed.
struct departure {
    uint64_t site;
    enum flow flow;
    uint64_t target;    // 0 if it is in another module.
    const char *symbol; // If the loader binds it; else "". Good for the life of the module.
};

struct uses {
    struct VECTOR_OF(struct departure) departures;
    struct numbers addresses; // Those that it loads from, or puts in a register.
    uint64_t farthest_field;  // The largest offset at which it loads from anywhere else.
    bool returns;
};

// Adds to `out`, which starts zeroed.
void uses_list(struct code *code, struct range range, struct uses *out);

void uses_cleanup(struct uses *uses);
