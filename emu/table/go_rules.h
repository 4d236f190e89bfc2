// Rules for Go functions, from their frame sizes. The module has a Go table.

#pragma once

#include "module/gopclntab.h"
#include "table/rows.h"

// The functions of Go's runtime that are more than their frame sizes say.
enum go_role {
    ROLE_PLAIN,
    ROLE_BOTTOM,
    ROLE_SIGRETURN,
    ROLE_INJECTED,  // A signal handler makes the interrupted code seem to have called it.
    ROLE_INJECTOR,  // It does that, a register at a time.
    ROLE_SCHEDULER, // It has given up the goroutine that the thread was running.

    // The rest have their rules from their code.
    ROLE_IRREGULAR,     // It stays on its stack, or keeps the way back in a register.
    ROLE_SYSTEM_CALLER, // It makes one call on the system stack.
    ROLE_CALLBACK,      // It makes one on the goroutine's.
    ROLE_MCALL,         // It leaves for the system stack for good.
    ROLE_MORESTACK,     // The same, for a caller that has no frame yet.
    ROLE_GOGO,          // It leaves for a goroutine for good.
};

enum go_role go_role_of(struct module *module, const struct go_function *function);

// If so, its rules are go_assembly.h's to learn.
static inline bool go_needs_code(struct module *module, const struct go_function *function)
{
    return go_role_of(module, function) >= ROLE_IRREGULAR;
}

// The rule where the stack pointer is that far below its value on entry.
struct rule go_rule_for_size(const struct arch *arch, int64_t frame_size);

// Extends the rows over any other function, as far as `end`.
void go_extend(struct module *module, const struct go_function *function, uint64_t end,
               struct rows *rows);
