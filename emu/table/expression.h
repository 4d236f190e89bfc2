// DWARF expressions in call frame information, reduced to the forms that a rule can hold.

#pragma once

#include "base/arch.h"
#include "base/reader.h"

// For DW_CFA_def_cfa_expression. False if no struct cfa says the same.
bool expression_to_cfa(struct reader expression, const struct arch *arch, struct cfa *out);

// For DW_CFA_expression (`is_address`) and DW_CFA_val_expression. The result has no target, and is
// LOCATION_UNSUPPORTED if no other kind says the same.
struct location expression_to_location(struct reader expression, const struct arch *arch,
                                       bool is_address);
