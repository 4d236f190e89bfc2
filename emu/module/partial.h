// A module with most of its bytes dropped. It keeps its size and layout, so it is still ELF, and a
// trailer after the end says which bytes are real:
//
//     u64 start and end of each range of file offsets that is kept
//     u64 start and end address of each function that is kept
//     u64 count of ranges, u64 count of functions, "CWKEPT01"

#pragma once

#include "module/module.h"

struct partial {
    struct ranges kept; // Normalized.
    struct ranges functions;
};

void partial_cleanup(struct partial *partial);

// If the source has the trailer, reads it, and makes all that it does not list absent.
MUST_CHECK struct error *partial_detect(struct source *source, struct ranges *functions);

// Writes a scratch file with just these parts of the module, less any that it lacks itself.
// Sections that lose all their data become SHT_NOBITS, so that other tools do not parse zeros.
MUST_CHECK struct error *partial_write(const struct module *module, const struct partial *partial,
                                       struct source **out);
