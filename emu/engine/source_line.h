// From an instruction of a relocated BPF program back to its line of C, through .BTF.ext.

#pragma once

#include <linux/bpf.h>

#include "base/reader.h"

// "FILE:LINE: TEXT", or NULL if the object does not say. `code` is the program as libbpf laid it
// out, with the functions that it calls appended. The caller frees it.
char *source_line(struct reader object, const struct bpf_insn *code, size_t count, size_t at);
