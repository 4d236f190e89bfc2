// Ruby's table of the names of IDs, which it does not export.

#pragma once

#include "runtime/anatomy.h"
#include "runtime/ruby/versions.h"
#include "space/runtime.h"

// Appends the ELF addresses of the variables that might have the table.
MUST_CHECK struct error *ruby_list_id_variables(const struct anatomy *anatomy, struct numbers *out);

// Fills in `ids`, and `name_id` if the version needs that, in data that has its offsets. False if
// the process has not made the table yet.
bool ruby_find_ids(struct runtime *runtime, uint64_t bias, const struct numbers *variables,
                   struct ruby_data *data);
