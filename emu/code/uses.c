#include "code/uses.h"

#include "code/machine.h"
#include "module/dynamic.h"

#define LONGEST_STUB 6 // In instructions.

static struct machine new_machine(const struct code *code)
{
    struct machine machine = machine_at_entry(code->arch);
    machine.tracking = TRACK_DATA;
    return machine;
}

static bool is_slot(struct value value)
{
    return value.kind == VALUE_LOADED && value.base == REGISTER_NONE;
}

// Where the code at an address jumps to, if it is a PLT entry; else the address.
static struct value follow_stub(struct code *code, struct value target)
{
    struct machine machine = new_machine(code);
    const struct instruction *instruction = code_at(code, (uint64_t)target.offset);
    for (size_t i = 0; instruction && i < LONGEST_STUB; i++) {
        if (instruction->flow == FLOW_JUMP) {
            const struct value next = machine_transfer(&machine, instruction);
            return is_slot(next) ? next : target;
        }
        if (instruction->flow != FLOW_NEXT || !instruction->keeps_memory)
            break;
        machine_run(&machine, instruction);
        instruction = code_at(code, instruction_end(instruction));
    }
    return target;
}

static void note_departure(struct code *code, struct range range, struct machine machine,
                           const struct instruction *instruction, struct uses *out)
{
    struct value target = instruction->is_indirect
                              ? machine_transfer(&machine, instruction)
                              : value_sum(REGISTER_NONE, (int64_t)instruction->target);
    struct departure departure = {instruction->address, instruction->flow, .symbol = ""};
    if (value_is_from(target, REGISTER_NONE)) {
        if (departure.flow != FLOW_CALL && range_contains(range, (uint64_t)target.offset))
            return;
        target = follow_stub(code, target);
    }
    struct binding binding;
    if (value_is_from(target, REGISTER_NONE)) {
        departure.target = (uint64_t)target.offset;
    } else if (is_slot(target) && module_binding(code->module, (uint64_t)target.offset, &binding)) {
        departure.target = binding.address;
        departure.symbol = binding.name;
    } else {
        return;
    }
    vector_push(&out->departures, departure);
}

// For an instruction that has just been run.
static void note_data(const struct machine *machine, const struct instruction *instruction,
                      struct uses *out)
{
    const struct operation load = instruction_access(instruction, OPERATION_LOAD);
    for (size_t i = 0; i < instruction->operation_count; i++) {
        const struct operation *operation = &instruction->operations[i];
        if (operation->kind != OPERATION_LOAD && operation->kind != OPERATION_ADD)
            continue;
        const struct value value = machine->registers[operation->to];
        if (value.kind != VALUE_UNKNOWN && value.base == REGISTER_NONE)
            vector_push(&out->addresses, (uint64_t)value.offset);
        else if (operation->kind == OPERATION_LOAD && load.from != REGISTER_NONE && load.value > 0)
            out->farthest_field = larger(out->farthest_field, (uint64_t)load.value);
    }
}

void uses_list(struct code *code, struct range range, struct uses *out)
{
    struct machine machine = new_machine(code);
    for (uint64_t address = range.start; address < range.end;) {
        const struct instruction *instruction = code_at(code, address);
        if (!instruction)
            return;
        const enum flow flow = instruction->flow;
        address = instruction_end(instruction);
        out->returns |= flow == FLOW_RETURN;
        if (flow == FLOW_CALL || flow == FLOW_JUMP || flow == FLOW_BRANCH)
            note_departure(code, range, machine, instruction, out);
        machine_run(&machine, instruction);
        machine.cell_count = 0;
        note_data(&machine, instruction, out);
    }
}

void uses_cleanup(struct uses *uses)
{
    free(uses->departures.items);
    free(uses->addresses.items);
}
