// The versions of Perl whose structures are known. Each has one layout with threads and one
// without, on both architectures.

#pragma once

#include "bpf/runtime/perl_layout.h"
#include "module/module.h"

struct perl_layout {
    uint8_t version; // The 36 of 5.36.
    bool has_threads;
    uint16_t enter_try; // The type of that op.
    // With threads: their offsets in the interpreter. The handler's leaves out a struct stat.
    uint16_t variables[PERL_VARIABLE_COUNT];
    struct perl_offsets offsets;
};

// Gives an error that says why the module's layout is not known.
MUST_CHECK struct error *perl_layout_of(const struct module *module,
                                        const struct perl_layout **out);
