// The versions of CPython whose structures are known. Each has one layout on both architectures.

#pragma once

#include "bpf/runtime/python_layout.h"
#include "module/module.h"

struct python_layout {
    uint8_t minor;
    struct python_offsets offsets;
};

// Gives an error that says why the module's layout is not known.
MUST_CHECK struct error *python_layout_of(const struct module *module, struct python_layout *out);
