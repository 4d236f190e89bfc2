// Rules from machine code, for the gaps in a module's unwind data: finds the functions there, and
// has each analysed.

#pragma once

#include "code/entry.h"
#include "code/machine.h"
#include "table/learned.h"

// Told of each instruction that gets a rule, and of the function that it was reached from.
typedef void inference_observer(void *context, uint64_t function,
                                const struct instruction *instruction, const struct machine *before,
                                const struct rule *rule);

struct inference {
    struct code *code;
    struct learned *learned; // Borrowed.
    struct entry_stub stub;
    struct hash_map tried; // Function starts.

    inference_observer *observe; // May be NULL.
    void *observer_context;
};

// Learns the entry stub straight away.
MUST_CHECK struct error *inference_new(struct module *module, struct learned *learned,
                                       function_finder *find_described, void *context,
                                       struct inference **out);

void inference_free(struct inference *inference);
DEFINE_CLEANUP(inference)

// Learns the function that has an address, if that can be done. `gap` is the one that it is in.
void infer_at(struct inference *inference, uint64_t address, struct range gap);

// Learns all that can be learned of a gap.
void infer_gap(struct inference *inference, struct range gap);

// Learns the signal trampoline at an address, if there is one; that takes no decoder.
bool infer_trampoline(struct module *module, struct learned *learned, uint64_t address);
