#include "table/cfi_program.h"

#include <dwarf.h>

#include "table/expression.h"

#define MAX_REMEMBERED 64

#define OPERAND_MASK 0x3f
#define DW_CFA_AARCH64_NEGATE_RA_STATE_WITH_PC 0x2c

// One row of DWARF's table, kept as the rule that it will become.
struct state {
    struct rule rule;
    // Instructions change these one at a time, and either may be out of a rule's reach meanwhile.
    uint64_t cfa_register;
    int64_t cfa_offset;
    enum {
        CFA_IS_UNDEFINED,
        CFA_IS_REGISTER,
        CFA_IS_EXPRESSION,
        CFA_IS_UNSUPPORTED_EXPRESSION,
    } cfa_form;
};

struct program {
    const struct cfi_section *section;
    const struct arch *arch;
    const struct fde *fde;
    struct rows *rows;
    uint64_t address;
    uint64_t end;

    struct state state;
    struct rule initial; // After the CIE's instructions.
    size_t depth;
    struct state remembered[MAX_REMEMBERED];
};

static enum reason settle_cfa(struct state *state, const struct arch *arch)
{
    switch (state->cfa_form) {
    case CFA_IS_UNDEFINED:
        return REASON_CFA_UNDEFINED;
    case CFA_IS_UNSUPPORTED_EXPRESSION:
        return REASON_CFA_EXPRESSION;
    case CFA_IS_EXPRESSION:
        return REASON_NONE;
    case CFA_IS_REGISTER:
        break;
    }
    if (state->cfa_register >= arch->pc)
        return REASON_CFA_REGISTER;
    if (state->cfa_offset != (int32_t)state->cfa_offset)
        return REASON_OFFSET_RANGE;
    state->rule.cfa = (struct cfa){CFA_REGISTER, (uint8_t)state->cfa_register,
                                   .offset = (int32_t)state->cfa_offset};
    return REASON_NONE;
}

// A signal frame that finds sp and pc where the kernel puts them has all other registers there too,
// whether or not it says so.
static bool describes_sigcontext(const struct rule *rule, const struct arch *arch)
{
    const struct rule kernel = rule_in_sigreturn(arch);
    return memcmp(&rule->cfa, &kernel.cfa, sizeof kernel.cfa) == 0 &&
           memcmp(&rule->return_address, &kernel.return_address, sizeof kernel.return_address) == 0;
}

// Gives the state to the addresses from here to `address`.
static void advance_to(struct program *program, uint64_t address)
{
    program->address = address;
    const uint64_t end = smaller(address, program->end);
    if (end <= program->rows->cursor)
        return;

    const struct arch *arch = program->arch;
    struct rule *rule = &program->state.rule;
    enum reason reason = settle_cfa(&program->state, arch);
    if (!reason && rule->return_address.kind == LOCATION_UNSUPPORTED)
        reason = REASON_RETURN_ADDRESS;
    if (rule->return_address.kind == LOCATION_UNDEFINED) {
        const struct rule bottom = rule_stop(END_COMPLETE, rule->source);
        rows_extend(program->rows, end, &bottom);
    } else if (reason) {
        const struct rule unsupported = rule_unsupported(reason, rule->source);
        rows_extend(program->rows, end, &unsupported);
    } else {
        if (rule->flags & RULE_INTERRUPTS)
            rule->flags =
                RULE_INTERRUPTS | (describes_sigcontext(rule, arch) ? RULE_SIGCONTEXT : 0);
        rows_extend(program->rows, end, rule);
    }
}

static void advance_by(struct program *program, uint64_t delta)
{
    uint64_t address = 0;
    if (__builtin_mul_overflow(delta, program->fde->cie->code_alignment, &address) ||
        __builtin_add_overflow(address, program->address, &address))
        address = UINT64_MAX;
    advance_to(program, address);
}

static struct location located(enum location_kind kind, uint8_t base, int64_t offset)
{
    if (offset != (int32_t)offset)
        return (struct location){.kind = LOCATION_UNSUPPORTED};
    return (struct location){.kind = (uint8_t)kind, .base = base, .offset = (int32_t)offset};
}

static struct location in_register(const struct program *program, uint64_t number)
{
    if (number >= program->arch->pc)
        return (struct location){.kind = LOCATION_UNSUPPORTED};
    return located(LOCATION_VALUE, (uint8_t)number, 0);
}

static int64_t factored(const struct program *program, int64_t offset)
{
    int64_t product = 0;
    return __builtin_mul_overflow(offset, program->fde->cie->data_alignment, &product) ? INT64_MAX
                                                                                       : product;
}

static int64_t read_unsigned_offset(struct reader *code)
{
    return (int64_t)read_uleb128(code);
}

static struct location at_cfa(const struct program *program, enum location_kind kind,
                              int64_t offset)
{
    return located(kind, BASE_CFA, factored(program, offset));
}

// No caller can rely on the other registers, so where they are saved does not matter.
static bool is_tracked(const struct arch *arch, uint64_t column)
{
    return column == arch->sp || (column < arch->pc && arch->callee_saved >> column & 1);
}

static void set_location(struct program *program, uint64_t column, struct location location)
{
    struct rule *rule = &program->state.rule;
    if (column == program->fde->cie->return_column)
        rule->return_address = location;
    if (!is_tracked(program->arch, column))
        return;

    const bool is_sp = column == program->arch->sp;
    const bool is_default = location.kind == LOCATION_VALUE && location.offset == 0 &&
                            (location.base == column || (is_sp && location.base == BASE_CFA));
    location.target = (uint8_t)column;
    if (is_default)
        rule_forget(rule, location.target);
    else
        rule_save(rule, location);
}

static void restore(struct program *program, uint64_t column)
{
    struct rule *rule = &program->state.rule;
    if (column == program->fde->cie->return_column)
        rule->return_address = program->initial.return_address;
    if (!is_tracked(program->arch, column))
        return;
    const struct location *initial = rule_saved(&program->initial, (uint8_t)column);
    if (initial)
        rule_save(rule, *initial);
    else
        rule_forget(rule, (uint8_t)column);
}

// The instructions whose first operand is a register.
static void run_register_instruction(struct program *program, uint8_t opcode, struct reader *code)
{
    const uint64_t column = read_uleb128(code);
    struct location location = {.kind = LOCATION_UNDEFINED};
    switch (opcode) {
    case DW_CFA_restore_extended:
        restore(program, column);
        return;
    case DW_CFA_same_value:
        location = in_register(program, column);
        break;
    case DW_CFA_register:
        location = in_register(program, read_uleb128(code));
        break;
    case DW_CFA_offset_extended:
        location = at_cfa(program, LOCATION_SLOT, read_unsigned_offset(code));
        break;
    case DW_CFA_offset_extended_sf:
        location = at_cfa(program, LOCATION_SLOT, read_sleb128(code));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        location = at_cfa(program, LOCATION_SLOT, (int64_t)-read_uleb128(code));
        break;
    case DW_CFA_val_offset:
        location = at_cfa(program, LOCATION_VALUE, read_unsigned_offset(code));
        break;
    case DW_CFA_val_offset_sf:
        location = at_cfa(program, LOCATION_VALUE, read_sleb128(code));
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        location = expression_to_location(read_part(code, read_uleb128(code)), program->arch,
                                          opcode == DW_CFA_expression);
        break;
    default:
        break;
    }
    set_location(program, column, location);
}

// Changing one half of a CFA that is not register plus offset leaves it undefined.
static void run_cfa_instruction(struct program *program, uint8_t opcode, struct reader *code)
{
    struct state *state = &program->state;
    if (opcode == DW_CFA_def_cfa_expression) {
        const struct reader expression = read_part(code, read_uleb128(code));
        state->cfa_form = expression_to_cfa(expression, program->arch, &state->rule.cfa)
                              ? CFA_IS_EXPRESSION
                              : CFA_IS_UNSUPPORTED_EXPRESSION;
        return;
    }

    const bool sets_both = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf;
    if (sets_both || opcode == DW_CFA_def_cfa_register)
        state->cfa_register = read_uleb128(code);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        state->cfa_offset = read_unsigned_offset(code);
    else if (opcode != DW_CFA_def_cfa_register)
        state->cfa_offset = factored(program, read_sleb128(code));
    state->cfa_form =
        sets_both || state->cfa_form == CFA_IS_REGISTER ? CFA_IS_REGISTER : CFA_IS_UNDEFINED;
}

static enum reason set_address(struct program *program, struct reader *code)
{
    const uint64_t address =
        cfi_read_pointer(code, program->fde->cie->pointer_encoding, program->section->module,
                         (struct pointer_bases){.function = program->fde->range.start});
    if (code->overrun || address < program->address)
        return REASON_DAMAGED;
    advance_to(program, address);
    return REASON_NONE;
}

static enum reason run_instruction(struct program *program, struct reader *code)
{
    const uint8_t opcode = read_u8(code);
    switch (opcode) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_MASK:
        advance_by(program, opcode & OPERAND_MASK);
        break;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        advance_by(program, read_unsigned(code, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_MIPS_advance_loc8:
        advance_by(program, read_u64(code));
        break;
    case DW_CFA_set_loc:
        return set_address(program, code);
    case DW_CFA_offset ... DW_CFA_offset + OPERAND_MASK:
        set_location(program, opcode & OPERAND_MASK,
                     at_cfa(program, LOCATION_SLOT, read_unsigned_offset(code)));
        break;
    case DW_CFA_restore ... DW_CFA_restore + OPERAND_MASK:
        restore(program, opcode & OPERAND_MASK);
        break;
    case DW_CFA_offset_extended ... DW_CFA_register:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_GNU_negative_offset_extended:
    case DW_CFA_expression:
    case DW_CFA_val_offset ... DW_CFA_val_expression:
        run_register_instruction(program, opcode, code);
        break;
    case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        run_cfa_instruction(program, opcode, code);
        break;
    // The standard names only registers here, but every producer counts on the CFA being included.
    case DW_CFA_remember_state:
        if (program->depth == MAX_REMEMBERED)
            return REASON_DAMAGED;
        program->remembered[program->depth++] = program->state;
        break;
    case DW_CFA_restore_state:
        if (program->depth == 0)
            return REASON_DAMAGED;
        program->state = program->remembered[--program->depth];
        break;
    case DW_CFA_GNU_args_size:
        read_uleb128(code);
        break;
    // The unwinder strips every return address, signed or not.
    case DW_CFA_AARCH64_negate_ra_state:
    case DW_CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
        return program->arch->has_pointer_authentication ? REASON_NONE : REASON_UNKNOWN_OPCODE;
    case DW_CFA_nop:
        break;
    default:
        return REASON_UNKNOWN_OPCODE;
    }
    return code->overrun ? REASON_DAMAGED : REASON_NONE;
}

static enum reason run_instructions(struct program *program, struct reader code)
{
    enum reason reason = REASON_NONE;
    while (!reason && reader_left(&code) && program->address < program->end)
        reason = run_instruction(program, &code);
    return reason;
}

// glibc's resolvers on arm64 begin by saying that the return address is above the CFA, in the
// record that the PLT pushed. They pop that record, but their CFI leaves it out of the frame.
static bool omits_plt_record(const struct program *program)
{
    const int32_t size = program->arch->plt_record_size;
    struct reader code = program->fde->instructions;
    uint8_t opcode = read_u8(&code);
    if (opcode == (DW_CFA_advance_loc | 1)) // Past a landing pad.
        opcode = read_u8(&code);
    return size && !program->fde->cie->is_signal_frame && opcode == DW_CFA_offset_extended_sf &&
           read_uleb128(&code) == program->fde->cie->return_column &&
           factored(program, read_sleb128(&code)) == size - (int32_t)sizeof(uint64_t);
}

void cfi_run(const struct cfi_section *section, const struct fde *fde, uint64_t end,
             struct rows *rows)
{
    // Not initialised as a whole: clearing `remembered` would take longer than most FDEs do.
    struct program program;
    program.section = section;
    program.arch = section->module->file->arch;
    program.fde = fde;
    program.rows = rows;
    program.address = fde->range.start;
    program.end = end;
    program.depth = 0;
    program.initial = (struct rule){
        .kind = RULE_STEP,
        .flags = fde->cie->is_signal_frame ? RULE_INTERRUPTS : 0,
        .source = (uint8_t)section->kind,
        .return_address = in_register(&program, fde->cie->return_column),
    };
    program.state = (struct state){.rule = program.initial};

    enum reason reason = run_instructions(&program, fde->cie->instructions);
    if (omits_plt_record(&program))
        set_location(&program, program.arch->sp,
                     located(LOCATION_VALUE, BASE_CFA, program.arch->plt_record_size));
    program.initial = program.state.rule;
    if (!reason)
        reason = run_instructions(&program, fde->instructions);
    if (reason) {
        const struct rule unsupported = rule_unsupported(reason, section->kind);
        rows_extend(rows, end, &unsupported);
    } else {
        advance_to(&program, end);
    }
}
