// One machine instruction, reduced to what it does to control flow, the general registers and the
// stack. Registers go by their DWARF numbers.

#pragma once

#include "base/arch.h"

#define MAX_INSTRUCTION_SIZE 15
#define MAX_OPERATIONS 4

#define REGISTER_TEMPORARY MAX_REGISTERS         // Holds a value within one instruction.
#define REGISTER_THREAD (REGISTER_TEMPORARY + 1) // The thread pointer.
#define REGISTER_NONE 0xff                       // As a source it is 0; as a stored value, unknown.

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH, // To the target or to the next instruction.
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_TRAP, // Execution does not go on.
};

// When a branch is taken, as far as the last comparison goes.
enum condition {
    CONDITION_OTHER,
    CONDITION_EQUAL,
    CONDITION_UNEQUAL,
    CONDITION_STRICT, // Less, or greater: never when equal.
    CONDITION_ABOVE,  // This and the next three are for unsigned numbers.
    CONDITION_NOT_ABOVE,
    CONDITION_BELOW,
    CONDITION_NOT_BELOW,
};

enum operation_kind {
    OPERATION_ADD,     // to = from + other * scale + value
    OPERATION_AND,     // to = from & value
    OPERATION_INSERT,  // to = to & ~scale | value
    OPERATION_SHIFT,   // to = from >> value, unsigned
    OPERATION_LOAD,    // to = the 8 bytes, or 4, at from + other * scale + value
    OPERATION_STORE,   // the `scale` bytes at from + value = other
    OPERATION_COMPARE, // from with other + value
};

struct operation {
    uint8_t kind;
    uint8_t to;
    uint8_t from;
    uint8_t other;
    bool is_32_bit;
    int64_t value;
    int64_t scale;
};

struct instruction {
    uint64_t address;
    uint8_t size;
    enum flow flow;
    enum condition condition;
    bool is_padding;
    bool keeps_flags;  // It is known not to change the condition flags.
    bool keeps_memory; // It writes no memory, and is no call, system call or trap.

    // It may change memory that no OPERATION_STORE of its own covers: the address has an index or a
    // segment, or the size is not fixed.
    bool writes_elsewhere;

    // A jump or a call goes to `target`, or if it is indirect, to the value of `through`.
    bool is_indirect;
    uint8_t through;
    uint64_t target;
    uint64_t table; // The fixed address that an indirect one indexes, if any.

    // The operations happen in order; then the clobbered registers become unknown. A call's own
    // effect on the stack or the link register is not among them.
    uint8_t operation_count;
    struct operation operations[MAX_OPERATIONS];
    uint64_t clobbered;
    uint64_t dereferenced; // Registers that it takes a memory address from.
};

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->size;
}

// Whether the instruction after it may be the next that its function runs.
static inline bool instruction_goes_on(const struct instruction *instruction)
{
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_RETURN &&
           instruction->flow != FLOW_TRAP;
}

// Whether it is lifted to any operation or clobber. Its flow does not count.
static inline bool instruction_has_effects(const struct instruction *instruction)
{
    return instruction->operation_count || instruction->clobbered;
}

// The instruction's first load or store, by the register that its address comes from. If it has
// none, that is REGISTER_NONE.
static inline struct operation instruction_access(const struct instruction *instruction,
                                                  enum operation_kind kind)
{
    struct operation address = {.from = REGISTER_NONE};
    for (size_t i = 0; i < instruction->operation_count; i++) {
        struct operation operation = instruction->operations[i];
        if (operation.kind == OPERATION_ADD && operation.to == REGISTER_TEMPORARY)
            address = operation;
        if (operation.kind != kind)
            continue;
        if (operation.from == REGISTER_TEMPORARY) {
            operation.from = address.from;
            operation.value += address.value;
        }
        return operation;
    }
    return (struct operation){.from = REGISTER_NONE};
}

static inline uint64_t register_bit(uint32_t number)
{
    return number < 64 ? UINT64_C(1) << number : 0;
}

// For the lifters.

static inline void emit(struct instruction *instruction, struct operation operation)
{
    instruction->operations[instruction->operation_count++] = operation;
}

static inline void emit_add(struct instruction *instruction, uint8_t to, uint8_t from,
                            int64_t value)
{
    emit(instruction, (struct operation){OPERATION_ADD, to, from, REGISTER_NONE, .value = value});
}

static inline void emit_load(struct instruction *instruction, uint8_t to, uint8_t from,
                             int64_t value)
{
    emit(instruction, (struct operation){OPERATION_LOAD, to, from, REGISTER_NONE, .value = value});
}

static inline void emit_store(struct instruction *instruction, uint8_t from, int64_t value,
                              int64_t size, uint8_t stored)
{
    emit(instruction,
         (struct operation){OPERATION_STORE, REGISTER_NONE, from, stored, false, value, size});
}

static inline void emit_compare(struct instruction *instruction, uint8_t from, uint8_t other,
                                int64_t value)
{
    emit(instruction,
         (struct operation){OPERATION_COMPARE, REGISTER_NONE, from, other, .value = value});
}
