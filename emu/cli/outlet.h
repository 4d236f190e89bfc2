// Where a long result goes: stdout, a FIFO or a device as it is made, and a regular file only
// once it is whole. A reader that has gone away is an error, not a signal.

#pragma once

#include "base/file.h"

struct outlet {
    struct buffer pending; // The caller appends to this.
    const char *name;
    int descriptor;
    struct draft *draft; // NULL unless it is a regular file.
};

// NULL and "-" are stdout. The path must outlast the outlet.
MUST_CHECK struct error *outlet_open(const char *path, struct outlet **out);

// Writes what is pending, if that is enough to be worth a system call.
MUST_CHECK struct error *outlet_drain(struct outlet *outlet);

// Writes what is pending, for a reader that is waiting.
MUST_CHECK struct error *outlet_flush(struct outlet *outlet);

// Writes the rest, and gives a file its name.
MUST_CHECK struct error *outlet_finish(struct outlet *outlet);

void outlet_free(struct outlet *outlet);
DEFINE_CLEANUP(outlet)
