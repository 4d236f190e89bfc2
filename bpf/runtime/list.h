// The list of language runtimes. The rest of the unwinder and of the host know them only from here.
//
// RUNTIME(NAME, name, rows, has_data, steps, interprets, ...)
//
//   rows        What `table` calls the unwind rows that the runtime supplies, or NULL.
//   has_data    The host loads a `struct name_data` for each of its mappings: see find_runtime.
//   steps       Its `step_name` steps the frames whose rule is a RULE_NAME, and NAME_ACTIONS has
//               the words for the actions of those rules.
//   interprets  It has frames, or labels, that are not on the native stack. Its `gather_name` adds
//               them, in a program of its own, after each native walk that has met one of its
//               mappings. It returns END_COMPLETE or an error. See interpreted.h.
//
// Each has a `struct name_walk` in walk->runtimes, which a walk zeroes when it first enters the
// runtime, and may declare maps of its own. The list's further arguments are passed on to RUNTIME.

#pragma once

#include "go_layout.h"
#include "hotspot_layout.h"
#include "jit_layout.h"
#include "perl_layout.h"
#include "php_layout.h"
#include "python_layout.h"
#include "ruby_layout.h"
#include "v8_layout.h"

// clang-format off
#define RUNTIMES(RUNTIME, ...)                                          \
    RUNTIME(GO,      go,      ".gopclntab", YES, YES, YES, __VA_ARGS__) \
    RUNTIME(PYTHON,  python,  "greenlet",   YES, NO,  YES, __VA_ARGS__) \
    RUNTIME(RUBY,    ruby,    NULL,         YES, NO,  YES, __VA_ARGS__) \
    RUNTIME(PHP,     php,     NULL,         YES, NO,  YES, __VA_ARGS__) \
    RUNTIME(PERL,    perl,    NULL,         YES, NO,  YES, __VA_ARGS__) \
    RUNTIME(HOTSPOT, hotspot, "code cache", NO,  YES, NO,  __VA_ARGS__) \
    RUNTIME(V8,      v8,      NULL,         NO,  YES, NO,  __VA_ARGS__) \
    RUNTIME(JIT,     jit,     NULL,         NO,  YES, NO,  __VA_ARGS__)
// clang-format on

// A column of YES and NO keeps or drops the code that it is given: `steps(...)`.
#define YES(...) __VA_ARGS__
#define NO(...)

#define RUNTIME_CONSTANT(NAME, ...) RUNTIME_##NAME,
enum {
    RUNTIMES(RUNTIME_CONSTANT) RUNTIME_COUNT
};
#undef RUNTIME_CONSTANT
