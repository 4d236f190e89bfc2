// The versions of Ruby whose structures are known. Each has one layout on both architectures.

#pragma once

#include "bpf/runtime/ruby_layout.h"
#include "module/module.h"

struct ruby_layout {
    uint8_t major;
    uint8_t minor;
    uint16_t attached_id; // See struct ruby_data.
    struct ruby_offsets offsets;
};

// Gives an error that says why the module's layout is not known.
MUST_CHECK struct error *ruby_layout_of(const struct module *module,
                                        const struct ruby_layout **out);
