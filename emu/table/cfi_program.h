// Runs the call frame instructions of an FDE (DWARF 5, section 6.4.2), turning them into rules.

#pragma once

#include "table/cfi_records.h"
#include "table/rows.h"

// Extends the rows from their cursor, which is within the FDE, to `end`. What a rule cannot say,
// or what follows an instruction that makes no sense, becomes an unsupported rule.
void cfi_run(const struct cfi_section *section, const struct fde *fde, uint64_t end,
             struct rows *rows);
