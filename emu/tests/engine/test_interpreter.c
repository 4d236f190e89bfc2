#include "tests/support/test.h"

#include <bpf/bpf.h>

#include "base/file.h"
#include "base/vector.h"
#include "engine/interpreter.h"

#define INPUTS 10 // Words of context, and of stack that a random function uses.
#define BUDGET 10000
#define PROGRAMS 2000
#define RUNS_OF_EACH 8
#define PIECES 24

#define MEMSX 0x80
#define FP 10

// clang-format off
#define INSN(code, to, from, offset, number) {code, to, from, offset, number}
#define WIDE(to, value) \
    INSN(BPF_LD | BPF_DW, to, 0, 0, (int32_t)(uint32_t)(value)), \
    INSN(0, 0, 0, 0, (int32_t)(uint32_t)((uint64_t)(value) >> 32))
// clang-format on
#define SET(to, number) INSN(BPF_ALU64 | BPF_MOV, to, 0, 0, number)
#define LOAD(size, to, from, offset) INSN(BPF_LDX | BPF_MEM | (size), to, from, offset, 0)
#define STORE(size, to, offset, from) INSN(BPF_STX | BPF_MEM | (size), to, from, offset, 0)
#define CALL(distance) INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, distance)
#define EXIT INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

static struct error *interpret(const struct bpf_insn *code, size_t count, uint64_t *inputs,
                               uint64_t *out, size_t *fault_at)
{
    OWNED(heap) struct vm *vm = NEW(struct vm);
    vm->code = code;
    vm->count = count;
    vm->budget = BUDGET;
    const struct vm_value arguments[5] = {vm_pointer(VM_CONTEXT, inputs, INPUTS * sizeof *inputs)};
    struct vm_value result = {0};
    struct error *error = vm_call(vm, 0, arguments, &result);
    *out = result.bits;
    *fault_at = vm->fault_at;
    return error;
}

// r0 = a, r1 = b, and then the instruction. The results are worked out from RFC 9669, section 4.
static const struct sum {
    const char *name;
    struct bpf_insn insn;
    uint64_t a, b, expected;
} sums[] = {
#define ON(code, offset) INSN((code) | BPF_X, 0, 1, offset, 0)
#define MINUS(number) (-(uint64_t)(number))
    {"a 32-bit sum wraps and clears the top", ON(BPF_ALU | BPF_ADD, 0), UINT64_MAX, 2, 1},
    {"division by zero gives zero", ON(BPF_ALU64 | BPF_DIV, 0), 7, 0, 0},
    {"modulo zero keeps the dividend", ON(BPF_ALU64 | BPF_MOD, 0), MINUS(7), 0, MINUS(7)},
    {"32-bit modulo zero clears the top", ON(BPF_ALU | BPF_MOD, 1), MINUS(1), 0, 0xffffffff},
    {"signed modulo truncates", ON(BPF_ALU64 | BPF_MOD, 1), MINUS(13), 3, MINUS(1)},
    {"the least number over -1 is itself", ON(BPF_ALU64 | BPF_DIV, 1), UINT64_C(1) << 63, MINUS(1),
     UINT64_C(1) << 63},
    {"a 64-bit shift is masked with 63", ON(BPF_ALU64 | BPF_LSH, 0), 1, 65, 2},
    {"a 32-bit shift extends bit 31", ON(BPF_ALU | BPF_ARSH, 0), 0x80000000, 36, 0xf8000000},
    {"a 32-bit move extends to 32 bits only", ON(BPF_ALU | BPF_MOV, 8), 0, 0x80, 0xffffff80},
    {"an immediate is sign-extended before unsigned division",
     INSN(BPF_ALU64 | BPF_DIV, 0, 0, 0, -1), UINT64_MAX, 0, 1},
    {"a swap of 16 bits clears the rest", INSN(BPF_ALU64 | BPF_END, 0, 0, 0, 16), 0x11223344, 0,
     0x4433},
    {"conversion to little-endian only cuts", INSN(BPF_ALU | BPF_END, 0, 0, 0, 32), 0x1122334455, 0,
     0x22334455},
};

static void gives_what_the_rfc_says(void **state)
{
    const struct sum *sum = *state;
    const struct bpf_insn code[] = {WIDE(0, sum->a), WIDE(1, sum->b), sum->insn, EXIT};
    uint64_t inputs[INPUTS] = {0};
    uint64_t result = 0;
    size_t fault_at = 0;
    assert_ok(interpret(code, COUNT_OF(code), inputs, &result, &fault_at));
    assert_int_equal(result, sum->expected);
}

static const struct mistake {
    const char *name;
    const char *message;
    size_t at;
    struct bpf_insn code[6];
} mistakes[] = {
    {"a read above the frame faults", "offset 512 of a stack frame", 0, {LOAD(BPF_B, 0, FP, 0)}},
    {"a write below the frame faults", "offset -8 of a stack", 0, {STORE(BPF_DW, FP, -520, 0)}},
    {"a read across the context's end faults", "76 of a context", 0, {LOAD(BPF_DW, 0, 1, 76)}},
    {"a write to the context faults", "write of 1 bytes", 0, {STORE(BPF_B, 1, 0, 0)}},
    {"a number is no pointer", "0x40, which is not", 1, {SET(2, 64), LOAD(BPF_B, 0, 2, 0)}},
    {"a spilled pointer keeps its bounds",
     "offset 80 of a context",
     2,
     {STORE(BPF_DW, FP, -8, 1), LOAD(BPF_DW, 2, FP, -8), LOAD(BPF_B, 0, 2, 80)}},
    {"a spilled pointer that is partly overwritten is a number",
     "not a pointer",
     3,
     {STORE(BPF_DW, FP, -8, 1), STORE(BPF_B, FP, -1, 0), LOAD(BPF_DW, 2, FP, -8),
      LOAD(BPF_B, 0, 2, 0)}},
    {"a call takes away its arguments", "not a pointer", 1, {CALL(1), LOAD(BPF_B, 0, 1, 0), EXIT}},
    {"a fault in a callee is placed there",
     "stack frame",
     2,
     {CALL(1), EXIT, LOAD(BPF_B, 0, FP, 0)}},
    {"endless recursion faults", "nested more than 8", 0, {CALL(-1)}},
    {"an endless loop uses up the budget", "after 10000", 0, {INSN(BPF_JMP | BPF_JA, 0, 0, -1, 0)}},
    {"a jump out of the program is placed at the jump",
     "out of the program",
     1,
     {SET(0, 0), INSN(BPF_JMP | BPF_JA, 0, 0, 100, 0)}},
    {"a call out of the program is placed at the call", "out of the program", 0, {CALL(100)}},
    {"a misaligned atomic faults",
     "misaligned",
     0,
     {INSN(BPF_STX | BPF_ATOMIC | BPF_DW, FP, 0, -12, BPF_ADD)}},
    {"an unknown opcode is invalid", "opcode 0xe7", 0, {INSN(0xe7, 0, 0, 0, 0)}},
    {"a third kind of division is invalid", "invalid", 0, {ON(BPF_ALU | BPF_DIV, 2)}},
    {"extending 32 bits to 32 is invalid", "invalid", 0, {ON(BPF_ALU | BPF_MOV, 32)}},
    {"extending a load of 64 bits is invalid",
     "invalid",
     0,
     {INSN(BPF_LDX | MEMSX | BPF_DW, 0, FP, -8, 0)}},
};

static void faults_at_the_instruction(void **state)
{
    const struct mistake *mistake = *state;
    uint64_t inputs[INPUTS] = {0};
    uint64_t result = 0;
    size_t fault_at = 0;
    assert_fails_with(interpret(mistake->code, COUNT_OF(mistake->code), inputs, &result, &fault_at),
                      mistake->message);
    assert_int_equal(fault_at, mistake->at);
}

// Random programs. Their numbers come from the context, so that the verifier cannot fold them.

struct writer {
    struct VECTOR_OF(struct bpf_insn) code;
    struct numbers calls; // Where they are.
    uint64_t seed;
    bool has_v4; // What Linux 6.6 added: signed division, sign extension, bswap and long jumps.
};

#define ONE_OF(writer, ...) \
    ((const int[]){__VA_ARGS__})[below(writer, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))]

static int below(struct writer *writer, size_t limit)
{
    return (int)(next_random(&writer->seed) % limit);
}

// Half are at the edge of some width.
static uint64_t any_number(struct writer *writer)
{
    if (below(writer, 2))
        return next_random(&writer->seed);
    const uint64_t edge = UINT64_C(1) << ONE_OF(writer, 0, 0, 5, 7, 15, 31, 32, 63);
    const uint64_t near = edge - (uint64_t)below(writer, 2);
    return below(writer, 2) ? near : -near;
}

static void emit(struct writer *writer, int code, int to, int from, int offset, int32_t number)
{
    const struct bpf_insn insn = {(uint8_t)code, (uint8_t)to & 15, (uint8_t)from & 15,
                                  (int16_t)offset, number};
    vector_push(&writer->code, insn);
}

// With a register or a number as its second operand.
static void emit_binary(struct writer *writer, int code, int offset, int32_t number)
{
    const int to = below(writer, FP);
    if (below(writer, 2))
        emit(writer, code | BPF_X, to, below(writer, FP), offset, 0);
    else
        emit(writer, code, to, 0, offset, number);
}

static void write_arithmetic(struct writer *writer)
{
    const int class = ONE_OF(writer, BPF_ALU, BPF_ALU64);
    const int operation = below(writer, (BPF_END >> 4) + 1) << 4;
    const int to = below(writer, FP);
    const int32_t number = (int32_t)any_number(writer);
    const bool is_v4 = writer->has_v4 && below(writer, 2);
    if (operation == BPF_NEG) {
        emit(writer, class | operation, to, 0, 0, 0);
    } else if (operation == BPF_END) {
        const int kind = is_v4 ? BPF_ALU64 : BPF_ALU | ONE_OF(writer, BPF_TO_LE, BPF_TO_BE);
        emit(writer, kind | operation, to, 0, 0, ONE_OF(writer, 16, 32, 64));
    } else if (operation == BPF_MOV && is_v4) {
        const int bits = 8 << below(writer, class == BPF_ALU ? 2 : 3);
        emit(writer, class | operation | BPF_X, to, below(writer, FP), bits, 0);
    } else if (operation == BPF_DIV || operation == BPF_MOD) {
        emit_binary(writer, class | operation, is_v4, number ? number : 3);
    } else if (operation == BPF_LSH || operation == BPF_RSH || operation == BPF_ARSH) {
        emit_binary(writer, class | operation, 0, number & (class == BPF_ALU ? 31 : 63));
    } else {
        emit_binary(writer, class | operation, 0, number);
    }
}

static void write_access(struct writer *writer)
{
    static const int sizes[] = {BPF_B, BPF_H, BPF_W, BPF_DW};
    const int kind = ONE_OF(writer, BPF_LDX, BPF_ST, BPF_STX, BPF_ATOMIC);
    const int scale = kind == BPF_ATOMIC ? 2 + below(writer, 2) : below(writer, 4);
    const int offset = -((1 + below(writer, (size_t)INPUTS * 8 >> scale)) << scale);
    const int other = below(writer, FP);
    if (kind == BPF_LDX) {
        const bool extends = writer->has_v4 && scale < 3 && below(writer, 2);
        emit(writer, kind | sizes[scale] | (extends ? MEMSX : BPF_MEM), other, FP, offset, 0);
    } else if (kind == BPF_ST) {
        emit(writer, kind | sizes[scale] | BPF_MEM, FP, 0, offset, (int32_t)any_number(writer));
    } else if (kind == BPF_STX) {
        emit(writer, kind | sizes[scale] | BPF_MEM, FP, other, offset, 0);
    } else {
        const int operation =
            ONE_OF(writer, BPF_ADD, BPF_OR, BPF_AND, BPF_XOR, BPF_XCHG, BPF_CMPXCHG);
        if (operation == BPF_CMPXCHG && below(writer, 2)) // So that it matches.
            emit(writer, BPF_LDX | BPF_MEM | sizes[scale], 0, FP, offset, 0);
        emit(writer, BPF_STX | BPF_ATOMIC | sizes[scale], FP, other, offset,
             operation | ONE_OF(writer, 0, BPF_FETCH));
    }
}

// if, or if and else.
static void write_branch(struct writer *writer)
{
    const int class = ONE_OF(writer, BPF_JMP, BPF_JMP32);
    const int test = ONE_OF(writer, BPF_JEQ, BPF_JNE, BPF_JSET, BPF_JGT, BPF_JGE, BPF_JLT, BPF_JLE,
                            BPF_JSGT, BPF_JSGE, BPF_JSLT, BPF_JSLE);
    const bool has_else = below(writer, 2);
    emit_binary(writer, class | test, 1 + has_else, (int32_t)any_number(writer));
    write_arithmetic(writer);
    if (!has_else)
        return;
    if (writer->has_v4 && below(writer, 2))
        emit(writer, BPF_JMP32 | BPF_JA, 0, 0, 0, 1);
    else
        emit(writer, BPF_JMP | BPF_JA, 0, 0, 1, 0);
    write_arithmetic(writer);
}

static void write_call(struct writer *writer)
{
    vector_push(&writer->calls, writer->code.count);
    emit(writer, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
    for (int i = 1; i <= 5; i++)
        emit(writer, BPF_LDX | BPF_MEM | BPF_DW, i, FP, -8 * i, 0);
}

static void write_wide_load(struct writer *writer)
{
    const uint64_t number = any_number(writer);
    emit(writer, BPF_LD | BPF_DW, below(writer, FP), 0, 0, (int32_t)number);
    emit(writer, 0, 0, 0, 0, (int32_t)(number >> 32));
}

// The kernel returns only 32 bits, so every bit of r1 has to reach those.
static void write_mix(struct writer *writer)
{
    emit(writer, BPF_ALU64 | BPF_ADD | BPF_X, 0, 1, 0, 0);
    emit(writer, BPF_ALU64 | BPF_MUL, 0, 0, 0, 0x2545f491);
    emit(writer, BPF_ALU64 | BPF_MOV | BPF_X, 1, 0, 0, 0);
    emit(writer, BPF_ALU64 | BPF_RSH, 1, 0, 0, 32);
    emit(writer, BPF_ALU64 | BPF_XOR | BPF_X, 0, 1, 0, 0);
}

// It starts with all registers set, and returns a hash of them and of its stack.
static void write_body(struct writer *writer, int pieces, bool is_main)
{
    for (int i = 0; i < INPUTS; i++)
        emit(writer, BPF_STX | BPF_MEM | BPF_DW, FP, i, -8 * (i + 1), 0);
    for (int i = 0; i < pieces; i++) {
        if (is_main && i == pieces / 2)
            write_call(writer);
        void (*const kinds[])(struct writer *) = {
            write_arithmetic, write_arithmetic, write_arithmetic, write_access,
            write_access,     write_branch,     write_wide_load};
        kinds[below(writer, COUNT_OF(kinds))](writer);
    }
    for (int i = 1; i < FP; i++) {
        emit(writer, BPF_ALU64 | BPF_MOV | BPF_X, 1, i, 0, 0);
        write_mix(writer);
    }
    for (int i = 1; i <= INPUTS; i++) {
        emit(writer, BPF_LDX | BPF_MEM | BPF_DW, 1, FP, -8 * i, 0);
        write_mix(writer);
    }
    emit(writer, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void write_program(struct writer *writer)
{
    writer->code.count = writer->calls.count = 0;
    for (int i = 2; i < 2 + FP; i++) // r1 last.
        emit(writer, BPF_LDX | BPF_MEM | BPF_DW, i % FP, 1, 8 * (i % FP), 0);
    write_body(writer, PIECES, true);

    vector_each(call, &writer->calls)
        writer->code.items[*call].imm = (int32_t)(writer->code.count - *call - 1);
    for (int i = 6; i <= FP; i++)
        emit(writer, BPF_ALU64 | BPF_MOV | BPF_X, i % FP, i - 5, 0, 0);
    write_body(writer, PIECES / 4, false);
}

static int load(const struct bpf_insn *code, size_t count)
{
    return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "MIT", code, count, NULL);
}

static bool kernel_accepts(struct bpf_insn insn)
{
    const struct bpf_insn code[] = {SET(0, 0), insn, EXIT};
    OWNED(descriptor) const int program = load(code, COUNT_OF(code));
    return program >= 0;
}

static void compare_one_run(struct writer *writer, int program, int number)
{
    uint64_t inputs[INPUTS];
    for (size_t i = 0; i < INPUTS; i++)
        inputs[i] = any_number(writer);
    struct bpf_test_run_opts run = {sizeof run, .ctx_in = inputs, .ctx_size_in = sizeof inputs};
    assert_int_equal(bpf_prog_test_run_opts(program, &run), 0);
    uint64_t result = 0;
    size_t fault_at = 0;
    assert_ok(interpret(writer->code.items, writer->code.count, inputs, &result, &fault_at));
    if ((uint32_t)result != run.retval)
        fail_msg("program %d: the kernel gives 0x%x, the vm 0x%x", number, run.retval,
                 (uint32_t)result);
}

static void random_programs_give_what_they_give_in_the_kernel(void **state)
{
    (void)state;
    if (!kernel_accepts((struct bpf_insn)SET(0, 0)))
        skip_because("loading a raw tracepoint program needs CAP_BPF and CAP_PERFMON");
    struct writer writer = {.seed = 9669};
    writer.has_v4 = kernel_accepts((struct bpf_insn)INSN(BPF_ALU64 | BPF_END, 0, 0, 0, 16));
    for (int number = 0; number < PROGRAMS; number++) {
        write_program(&writer);
        OWNED(descriptor) const int program = load(writer.code.items, writer.code.count);
        if (program < 0)
            fail_msg("program %d: the kernel refuses it: %s", number, strerror(-program));
        for (int i = 0; i < RUNS_OF_EACH; i++)
            compare_one_run(&writer, program, number);
    }
    free(writer.code.items);
    free(writer.calls.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_give_what_they_give_in_the_kernel),
    };
    return run_table(sums, gives_what_the_rfc_says) +
           run_table(mistakes, faults_at_the_instruction) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
