// Rules for the assembly functions of Go that its table misdescribes, from their machine code.
// Above all these are the ones that switch stacks: the code says at which instruction they do, and
// where this version of the runtime has its fields.

#pragma once

#include "code/code.h"
#include "module/gopclntab.h"
#include "table/learned.h"

// Learns what it can of a function for which go_needs_code holds.
void go_learn(struct code *code, const struct go_function *function, struct learned *learned);
