// Rules for the assembly functions of Go that its table misdescribes, from their machine code.
// Above all these are the ones that switch stacks: the code says at which instruction they do, and
// where this version of the runtime has its fields.

#pragma once

#include "code/code.h"
#include "runtime/go/rules.h"

// Learns what it can of a function whose role is ROLE_IRREGULAR or later.
void go_learn(const struct gopclntab *table, const struct go_function *function, enum go_role role,
              struct code *code, struct learned *learned);

// Of the current goroutine in m; 0 if it is not found.
uint16_t go_find_curg_offset(const struct gopclntab *table, struct code *code);
