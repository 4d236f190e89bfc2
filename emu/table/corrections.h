// Corrections: the faults of unwind data, each with a name. A rule keeps the number of the one that
// made it. There is one list of them, in two parts:
//
// - Those that a function's unwind data gives away. Every row passes through them as it is built.
// - The kinds of fault that only its code shows (audit.h). An audit costs a thousand times as much
//   as the rows, so these hold only in the functions that have been audited.
//
// One more fault, in popped.h, is mended in a sample's memory, and so changes no rule.

#pragma once

#include "table/provider.h"

struct cfi_fault;
struct cfi_faults;
struct table;

// The corrections of one table. Apart from `table`, it starts out zeroed.
struct corrections {
    struct table *table;
    bool are_off;            // What is left only follows the unwind data, and has no name.
    struct hash_map audited; // A function -> struct cfi_faults
    bool has_faults;         // In any of those.
};

void corrections_cleanup(struct corrections *corrections);

// See table_audit.
MUST_CHECK struct error *corrections_audit(struct corrections *corrections,
                                           const struct described_function *function,
                                           const struct cfi_faults **out);

// Whether any correction may change a row of the function. Few functions are such.
bool corrections_apply_to(const struct corrections *corrections, const struct module *module,
                          const struct described_function *function);

// As the provider's `extend`, with the rows corrected. It fails only if a correction has to decode
// the function, and the decoder cannot be loaded.
MUST_CHECK struct error *corrections_extend(const struct corrections *corrections,
                                            const struct described_function *function, uint64_t end,
                                            struct rows *rows);

// The fault among a function's that has an address, or NULL.
const struct cfi_fault *faults_find(const struct cfi_faults *faults, uint64_t address);

// The number of the correction that mends a fault. Corrections are numbered from 1.
uint8_t correction_of_fault(const struct cfi_fault *fault);

// Whether it goes against the unwind data. A licence (licences.h) does not, and nor does 0.
bool correction_overrules(uint8_t number);

// NULL for 0, which is the number in a rule that no correction has made.
const char *correction_name(uint8_t number);

// What was wrong with the unwind data.
const char *correction_reason(uint8_t number);
