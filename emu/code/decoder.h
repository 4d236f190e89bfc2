// Decodes machine code through Capstone, which is loaded on first use.

#pragma once

#include "base/arch.h"
#include "base/reader.h"

#define MAX_INSTRUCTION_SIZE 15

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH, // To the target or to the next instruction.
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_TRAP, // Execution does not go on.
};

struct instruction {
    uint64_t address;
    uint8_t size;
    enum flow flow;
    bool is_indirect; // A jump or a call with no `target`.
    uint64_t target;
};

struct decoder;

// A decoder belongs to one thread.
MUST_CHECK struct error *decoder_new(const struct arch *arch, struct decoder **out);

void decoder_free(struct decoder *decoder);
DEFINE_CLEANUP(decoder)

// The instruction at the reader's position, whose origin is an address. False if it is not known.
bool decoder_decode(struct decoder *decoder, struct reader code, struct instruction *out);

// The same as assembly. The caller frees it.
char *decoder_text(struct decoder *decoder, struct reader code);
