// The labels that a Go program puts on goroutines with runtime/pprof. bpf/runtime/go_labels.h reads
// them.

#pragma once

#include "bpf/runtime/go_layout.h"
#include "runtime/go/gopclntab.h"

// Fills in where they are, if the program can set any.
void go_find_labels(struct module *module, const struct gopclntab *table, struct go_data *out);
