#include "code/probe.h"

#include "code/references.h"

#define MAX_PROBE_STEPS 1000

struct path {
    uint64_t address;
    struct machine machine;
};

struct probe {
    struct code *code;
    join_test *join; // NULL when the guess is that a function starts.
    void *context;
    struct VECTOR_OF(struct path) pending;
    struct numbers seen; // Targets of jumps.
    uint32_t steps;
    uint64_t lowest;
    bool is_cut_short; // Some path goes on where it could not be followed.
    bool seems_framed; // It uses a frame that it has not made, or calls as if it had one.
};

bool jumps_through_slot(const struct instruction *instruction, const struct machine *after)
{
    const struct value target = after->registers[instruction->through];
    return target.kind == VALUE_LOADED && target.base == REGISTER_NONE;
}

bool known_target(const struct instruction *instruction, const struct machine *after, uint64_t *out)
{
    const struct value through = after->registers[instruction->through];
    *out = instruction->is_indirect ? (uint64_t)through.offset : instruction->target;
    return (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH) &&
           (!instruction->is_indirect || value_is_from(through, REGISTER_NONE));
}

// A function may keep its caller's callee-saved registers, but has no business with what they point
// to, and none with the stack above its return address.
static bool breaks_convention(const struct instruction *instruction, const struct machine *machine)
{
    const struct arch *arch = machine->arch;
    for (uint64_t mask = instruction->dereferenced & arch->callee_saved; mask; mask &= mask - 1) {
        const uint8_t number = (uint8_t)__builtin_ctzll(mask);
        if (value_is_from(machine->registers[number], number))
            return true;
    }
    const struct value sp = machine->registers[arch->sp];
    return (value_is_from(sp, arch->sp) && sp.offset > arch->entry_cfa_offset) ||
           (sp.kind == VALUE_SUM && register_bit(sp.base) & arch->callee_saved);
}

// Both ABIs keep the stack aligned to 16 bytes at a call. A piece of a function that is taken for a
// whole one seems to break that on x86-64, and on arm64 seems not to have saved its link register.
static bool is_well_formed_call(const struct machine *before)
{
    const struct arch *arch = before->arch;
    const struct value sp = before->registers[arch->sp];
    const struct value slot = before->slots[link_register(arch)];
    const bool is_aligned = value_is_from(sp, arch->sp)
                                ? sp.offset < 0 && (sp.offset & 15) == arch->entry_cfa_offset
                                : machine_has_frame(before);
    return is_aligned && value_is_from(slot, arch->sp) && slot.offset < arch->entry_cfa_offset &&
           machine_preserves_registers(before);
}

static void add_path(struct probe *probe, uint64_t address, const struct machine *machine)
{
    if (numbers_contain(&probe->seen, address))
        return;
    vector_push(&probe->seen, address);
    vector_push(&probe->pending, (struct path){address, *machine});
}

// Only a prologue saves the caller's registers in stack that it has just taken.
static bool has_saved_registers(const struct machine *machine)
{
    const struct arch *arch = machine->arch;
    for (uint64_t mask = arch->callee_saved; mask; mask &= mask - 1) {
        const struct value slot = machine->slots[__builtin_ctzll(mask)];
        if (value_is_from(slot, arch->sp) && slot.offset < 0)
            return machine_preserves_registers(machine);
    }
    return false;
}

// Another function's frame may have the same size, but its epilogue then pops the wrong registers.
static bool restores_others(const struct machine *machine)
{
    const struct arch *arch = machine->arch;
    for (uint64_t mask = arch->callee_saved; mask; mask &= mask - 1) {
        const uint8_t number = (uint8_t)__builtin_ctzll(mask);
        const struct value value = machine->registers[number];
        const bool is_from_stack = value.kind == VALUE_LOADED && value.base == arch->sp;
        if (is_from_stack ||
            (value.kind == VALUE_SUM && value.base != number && value.base != REGISTER_NONE))
            return true;
    }
    return false;
}

static enum evidence judge_exit(const struct instruction *instruction, const struct machine *after)
{
    if (instruction->flow == FLOW_RETURN)
        return machine_is_balanced(after) && !restores_others(after) ? EVIDENCE_FOR
                                                                     : EVIDENCE_AGAINST;
    const bool is_tail_call = jumps_through_slot(instruction, after) && machine_is_balanced(after);
    return is_tail_call && machine_preserves_registers(after) ? EVIDENCE_FOR : EVIDENCE_NONE;
}

// NOLINTBEGIN(misc-no-recursion): a probe of an entry starts no other.
// A call may not return, so it says nothing that another function or a known block comes next.
static bool may_be_unrelated(const struct probe *probe, uint64_t after_call,
                             const struct machine *machine)
{
    const uint64_t next = code_skip_padding(probe->code, after_call);
    return probe->join(probe->context, next, machine) != EVIDENCE_NONE ||
           probe_entry(probe->code, next, NULL) == EVIDENCE_FOR;
}

static enum evidence follow(struct probe *probe, struct path path)
{
    struct machine *machine = &path.machine;
    const struct calling_convention *calls = &machine->arch->calls;
    for (uint64_t address = path.address; probe->steps++ < MAX_PROBE_STEPS;) {
        const enum evidence joined =
            probe->join ? probe->join(probe->context, address, machine) : EVIDENCE_NONE;
        const struct instruction *instruction = code_at(probe->code, address);
        probe->is_cut_short |= !instruction;
        if (joined != EVIDENCE_NONE || !instruction)
            return joined;
        probe->lowest = smaller(probe->lowest, address);
        const enum flow flow = instruction->flow;
        if (breaks_convention(instruction, machine) ||
            (flow == FLOW_SYSCALL && machine_calls_system(machine, calls->rt_sigreturn)))
            return EVIDENCE_AGAINST;
        const uint8_t sp = machine->arch->sp;
        probe->seems_framed |=
            flow == FLOW_CALL || (instruction->dereferenced & register_bit(sp) &&
                                  value_equal(machine->registers[sp], value_sum(sp, 0)));
        if (flow == FLOW_CALL && !probe->join)
            return is_well_formed_call(machine) ? EVIDENCE_FOR : EVIDENCE_NONE;
        if (flow == FLOW_TRAP || (flow == FLOW_SYSCALL && machine_exits(machine)))
            break;

        machine_run(machine, instruction);
        uint64_t target = 0;
        const bool has_target = known_target(instruction, machine, &target);
        if (flow == FLOW_RETURN || (flow == FLOW_JUMP && !has_target)) {
            probe->is_cut_short = true;
            return flow == FLOW_JUMP && !probe->join && has_saved_registers(machine)
                       ? EVIDENCE_FOR
                       : judge_exit(instruction, machine);
        }
        if (has_target) {
            struct machine taken = *machine;
            machine_branch(&taken, instruction, true);
            machine_branch(machine, instruction, false);
            add_path(probe, target, &taken);
        }
        address = instruction_end(instruction);
        if (flow == FLOW_JUMP || machine->lineage == LINEAGE_CHILD ||
            numbers_contain(&probe->seen, address) ||
            (flow == FLOW_CALL && may_be_unrelated(probe, address, machine)))
            break;
    }
    return EVIDENCE_NONE;
}

static enum evidence run(struct probe *probe, uint64_t address, const struct machine *machine)
{
    enum evidence evidence = EVIDENCE_NONE;
    probe->lowest = address;
    add_path(probe, address, machine);
    for (size_t i = 0; i < probe->pending.count && evidence == EVIDENCE_NONE; i++)
        evidence = follow(probe, probe->pending.items[i]);
    free(probe->pending.items);
    free(probe->seen.items);
    return evidence;
}

enum evidence probe_entry(struct code *code, uint64_t address, uint64_t *lowest)
{
    struct probe probe = {.code = code};
    const struct machine machine = machine_at_entry(code->arch);
    const enum evidence evidence = run(&probe, address, &machine);
    if (lowest)
        *lowest = probe.lowest;
    return evidence;
}

// NOLINTEND(misc-no-recursion)

enum evidence probe_state(struct code *code, uint64_t address, const struct machine *machine,
                          join_test *join, void *context)
{
    struct probe probe = {.code = code, .join = join, .context = context};
    return run(&probe, address, machine);
}

static enum evidence never_joins(void *context, uint64_t address, const struct machine *machine)
{
    (void)context, (void)address, (void)machine;
    return EVIDENCE_NONE;
}

enum evidence probe_return(struct code *code, uint64_t address, const struct machine *machine)
{
    return probe_state(code, address, machine, never_joins, NULL);
}

bool never_returns(struct code *code, uint64_t address)
{
    struct probe probe = {.code = code, .join = never_joins};
    const struct machine machine = machine_at_entry(code->arch);
    return run(&probe, address, &machine) == EVIDENCE_NONE && !probe.is_cut_short &&
           probe.steps < MAX_PROBE_STEPS;
}

bool starts_function(struct code *code, uint64_t address)
{
    struct named_function named;
    const bool is_named = code_named_function(code, address, &named);
    struct probe probe = {.code = code};
    const struct machine machine = machine_at_entry(code->arch);
    const enum evidence evidence =
        named.is_part ? EVIDENCE_AGAINST : run(&probe, address, &machine);
    if (evidence != EVIDENCE_NONE)
        return evidence == EVIDENCE_FOR;
    if (is_named)
        return code_skip_padding(code, named.range.start) == code_skip_padding(code, address);
    // The labels of a computed goto have their addresses taken too.
    return is_referred_to(code, address,
                          REFERENCE_CALL | (probe.seems_framed ? 0 : REFERENCE_ADDRESS));
}
