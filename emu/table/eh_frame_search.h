// Finds .eh_frame by its content, in a module that has neither .eh_frame_hdr nor section headers.
// gcc links static programs without the first, and no process maps the second.

#pragma once

#include "module/module.h"

// Its address, or 0. To count, it must be an unbroken run of valid records in a read-only segment,
// up to a terminator or the segment's end, whose FDEs all describe the module's code. Of several
// such runs, only one that describes the entry point is believed.
uint64_t search_for_eh_frame(const struct module *module);
