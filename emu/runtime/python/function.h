// Reads the description of a code object. bpf/runtime/python_layout.h has its form.

#pragma once

#include "runtime/interpreter.h"

#define PYTHON_MAX_LINE_TABLE_SIZE (UINT64_C(1) << 24)

function_reader python_read_function;
