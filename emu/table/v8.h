// V8 embeds code that it generated when it was built, its builtins, and gives it no unwind data.

#pragma once

#include "module/module.h"

// The builtins are one block of a megabyte or more. No other gap in such a module comes near this.
#define SMALLEST_V8_BUILTINS (UINT64_C(256) << 10)
#define LARGEST_V8_BUILTINS (UINT64_C(64) << 20)

bool module_is_v8(const struct module *module);
