#include "table/exception_return.h"

#include <dwarf.h>

#include "table/destination.h"

// What a call is supposed to return, to see where its result goes. No frame is nearly so large.
#define DISTANCE (INT64_C(1) << 28)

#define MAX_STEPS 128
#define MAX_EMPTY_INSTRUCTIONS 4

// The function has slots for the registers that carry an exception to its handler, which no other
// saves. Both ABIs give those the DWARF numbers 0 and 1.
static bool may_return_from_exception(const struct described_function *function)
{
    const struct reader *program = &function->fde.instructions;
    return function->fde.cie && !function->fde.cie->is_signal_frame && program->size &&
           memchr(program->bytes, DW_CFA_offset | 1, program->size) &&
           memchr(program->bytes, DW_CFA_offset | 0, program->size);
}

// libgcc calls such a function for debuggers to break at.
static bool does_nothing(struct code *code, uint64_t address)
{
    for (size_t i = 0; i < MAX_EMPTY_INSTRUCTIONS; i++) {
        const struct instruction *instruction = code_at(code, address);
        if (!instruction || instruction_has_effects(instruction))
            return false;
        if (instruction->flow != FLOW_NEXT)
            return instruction->flow == FLOW_RETURN;
        address = instruction_end(instruction);
    }
    return false;
}

// The compiler may know that a callee spares a register. Code reads none that it does not spare.
static void step_over_call(struct explorer *explorer)
{
    const struct instruction call = *explorer->instruction;
    struct machine *machine = &explorer->path.machine;
    if (call.is_indirect || !does_nothing(explorer->source, call.target))
        machine->registers[machine->arch->calls.result] = (struct value){.kind = VALUE_UNKNOWN};
    explorer_go_to(explorer, instruction_end(&call));
}

static bool has_gone_the_distance(const struct machine *machine)
{
    const struct arch *arch = machine->arch;
    const struct value sp = machine->registers[arch->sp];
    return (value_is_from(sp, arch->sp) || value_is_from(sp, arch->calls.frame_pointer)) &&
           sp.offset > DISTANCE - DISTANCE / 16 && sp.offset < DISTANCE + DISTANCE / 16;
}

// Whether the function leaves with its stack pointer raised by a call's result. `rest` gets the
// addresses of the instructions that can follow the call.
static bool leaves_by_result(const struct listing *listing, const struct instruction *call,
                             struct numbers *rest)
{
    const struct arch *arch = listing->code->arch;
    struct path start = {instruction_end(call), .machine = machine_at_entry(arch)};
    start.machine.tracking = TRACK_DATA;
    start.machine.registers[arch->calls.result] = value_sum(REGISTER_NONE, DISTANCE);
    OWNED(explorer)
    struct explorer explorer = explore_code(listing->code, COVER_INSTRUCTIONS, MAX_STEPS, &start);
    bool leaves = false;
    while (explorer_next(&explorer)) {
        const struct instruction *instruction = explorer.instruction;
        if (!instruction || !range_contains(listing->function->range, instruction->address))
            continue;
        vector_push(rest, instruction->address);
        if (instruction->flow == FLOW_CALL)
            step_over_call(&explorer);
        else if (is_exit(instruction))
            leaves |= has_gone_the_distance(&explorer.path.machine);
        else
            explorer_run(&explorer);
    }
    return leaves;
}

// A return through the link register also serves when no handler was found. No one rule suits both
// a landing pad and a return address.
static bool may_be_plain_return(const struct arch *arch, const struct rule *rule)
{
    return rule->return_address.kind == LOCATION_VALUE &&
           rule->return_address.base == link_register(arch);
}

// Finds where a function leaves its third argument in the record that its first points to. Only
// what it stores after its last call counts.
static bool find_field(struct code *code, uint64_t function, int64_t *out)
{
    const struct arch *arch = code->arch;
    const uint8_t *arguments = arch->calls.arguments;
    struct path start = {function, .machine = machine_at_entry(arch)};
    start.machine.tracking = TRACK_DATA;
    OWNED(explorer)
    struct explorer explorer = explore_code(code, COVER_INSTRUCTIONS, 4 * MAX_STEPS, &start);
    struct machine *machine = &explorer.path.machine;
    struct named_function named;
    bool is_found = false;
    if (!code_named_function(code, function, &named))
        return false;
    while (explorer_next(&explorer)) {
        if (!range_contains(named.range, explorer.path.address)) // Past a call of abort.
            continue;
        if (!explorer.instruction)
            return false;
        if (explorer.instruction->flow == FLOW_CALL)
            machine->cell_count = 0;
        machine->flags[0].kind = VALUE_UNKNOWN; // A loop is run once, so it has to be left at once.
        if (!is_exit(explorer.instruction)) {
            explorer_run(&explorer);
            continue;
        }
        const struct value slot = machine_slot(machine, arguments[2]);
        if (!value_is_from(slot, arguments[0]) || (is_found && slot.offset != *out) ||
            !value_equal(machine_load(machine, slot), value_sum(arguments[2], 0)))
            return false;
        *out = slot.offset;
        is_found = true;
    }
    return is_found && explorer.steps_left;
}

// The function describes its own frame in a record, which it has a callee fill in from its return
// address. It passes that record again to have the slots overwritten. This finds the copy of the
// return address there, as an offset from the CFA.
static bool find_copy_of_return_address(const struct audit *audit, uint32_t overwriting_call,
                                        int32_t *out)
{
    struct code *code = audit->listing.code;
    const struct arch *arch = code->arch;
    const uint8_t *arguments = arch->calls.arguments;
    struct machine machine;
    if (!audit_state(audit, overwriting_call, &machine))
        return false;
    const struct value record = machine.registers[arguments[0]];
    for (uint32_t i = 0; value_is_from(record, arch->sp) && i < audit->listing.lines.count; i++) {
        const struct instruction *call = &audit->listing.lines.items[i].instruction;
        int64_t field = 0;
        if (call->flow == FLOW_CALL && !call->is_indirect && audit_state(audit, i, &machine) &&
            value_equal(machine.registers[arguments[0]], record) &&
            value_equal(machine.registers[arguments[2]], value_sum(link_register(arch), 0)) &&
            find_field(code, call->target, &field))
            return !__builtin_add_overflow(record.offset, field - arch->entry_cfa_offset, out);
    }
    return false;
}

// While the slots are overwritten, the thrower's callee-saved registers are lost, but not its
// frame.
static void claim_call(struct audit *audit, uint32_t number)
{
    struct code *code = audit->listing.code;
    const struct line *line = &audit->listing.lines.items[number];
    struct rule rule = {.kind = RULE_STEP,
                        .source = SOURCE_CODE,
                        .cfa = line->cfi->cfa,
                        .return_address = {.kind = LOCATION_SLOT, .base = BASE_CFA}};
    for (uint64_t mask = code->arch->callee_saved; mask; mask &= mask - 1)
        rule_save(&rule,
                  (struct location){(uint8_t)__builtin_ctzll(mask), .kind = LOCATION_UNDEFINED});
    if (line->cfi->kind != RULE_STEP ||
        !find_copy_of_return_address(audit, number, &rule.return_address.offset))
        rule = rule_stop(END_STACK_SWITCH, SOURCE_CODE);
    audit_claim(audit,
                (struct range){line->instruction.address, instruction_end(&line->instruction)},
                &rule);
}

static void claim_rest(struct audit *audit, const struct numbers *rest)
{
    struct code *code = audit->listing.code;
    vector_each(address, rest) {
        struct rule rule;
        if (!rule_to_destination(code, *address, &rule) || may_be_plain_return(code->arch, &rule))
            rule = rule_stop(END_STACK_SWITCH, SOURCE_CODE);
        audit_claim(audit, (struct range){*address, *address + 1}, &rule);
    }
}

void find_exception_return(struct audit *audit)
{
    const struct listing *listing = &audit->listing;
    if (!may_return_from_exception(listing->function))
        return;
    for (uint32_t i = 0; i < listing->lines.count; i++) {
        const struct instruction *instruction = &listing->lines.items[i].instruction;
        OWNED(vector) struct numbers rest = {0};
        if (instruction->flow != FLOW_CALL || !leaves_by_result(listing, instruction, &rest))
            continue;
        claim_call(audit, i);
        claim_rest(audit, &rest);
    }
}
