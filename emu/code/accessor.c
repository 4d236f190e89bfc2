#include "code/accessor.h"

#include "code/explorer.h"
#include "module/dynamic.h"

#define MAX_STEPS 512 // Over all paths.
#define MAX_LOADS 128

// The base of the thread pointer, and of the first word that is loaded.
#define BASE_THREAD FIRST_FREE_BASE
#define BASE_LOAD (BASE_THREAD + 1)

// A word that was in memory when the accessor was called.
struct load {
    struct value address;
    const char *symbol; // Of a slot that the loader fills; else NULL.
    bool is_descriptor;
};

struct search {
    struct code *code;
    const char *callee;               // NULL if it is the result that is sought.
    struct thread_variable *variable; // If that may come from one. Its place counts as offset 0.
    struct load loads[MAX_LOADS];
    size_t load_count;

    // An argument's address is a path of one offset, from nothing.
    struct thread_path answer;
};

// A word_reader that gives each word a base of its own, so that pointers can be followed.
static struct value name_word(void *context, struct value address)
{
    struct search *search = context;
    struct binding binding = {0};
    const struct relocation_types *types = &search->code->arch->relocations;
    const bool is_bound = (search->callee || search->variable) && address.base == REGISTER_NONE &&
                          module_binding(search->code->module, (uint64_t)address.offset, &binding);
    if (search->variable && binding.type == types->thread_offset) {
        *search->variable =
            (struct thread_variable){THREAD_BY_OFFSET, .slot = (uint64_t)address.offset};
        return value_sum(REGISTER_NONE, 0);
    }
    if (is_bound && binding.address)
        return value_sum(REGISTER_NONE, (int64_t)binding.address);

    size_t index = 0;
    while (index < search->load_count && !value_equal(search->loads[index].address, address))
        index++;
    if (index == MAX_LOADS)
        return (struct value){.kind = VALUE_UNKNOWN};
    search->loads[index] = (struct load){address, is_bound ? binding.name : NULL,
                                         binding.type == types->thread_descriptor};
    search->load_count += index == search->load_count;
    return value_sum((uint8_t)(BASE_LOAD + index), 0);
}

// The load that a value came from, or is an offset from; else NULL.
static const struct load *origin_of(const struct search *search, struct value value)
{
    return value.kind == VALUE_SUM && value.base >= BASE_LOAD && value.base != REGISTER_NONE
               ? &search->loads[value.base - BASE_LOAD]
               : NULL;
}

// Records one path's answer. This and the functions below return false if the search has failed.
static bool propose(struct search *search, const struct thread_path *answer)
{
    const bool agrees =
        !search->answer.count || memcmp(&search->answer, answer, sizeof *answer) == 0;
    search->answer = *answer;
    return answer->count > 0 && agrees;
}

static bool propose_argument(struct search *search, struct value argument)
{
    return argument.kind == VALUE_LOADED_32 && argument.base == REGISTER_NONE &&
           propose(search, &(struct thread_path){1, {argument.offset}});
}

// Proposes the loads that lead from the thread pointer to the result.
static bool propose_result(struct search *search, struct value result)
{
    if (result.offset != 0)
        return false;
    if (value_is_from(result, REGISTER_NONE))
        return true;
    struct thread_path answer = {0};
    for (const struct load *load; (load = origin_of(search, result)); result = load->address) {
        if (answer.count == MAX_THREAD_LOADS)
            return false;
        memmove(answer.offsets + 1, answer.offsets, answer.count++ * sizeof *answer.offsets);
        answer.offsets[0] = load->address.offset;
    }
    return value_is_from(result, BASE_THREAD) && propose(search, &answer);
}

// The return addresses of the calls that were followed are constants, unlike the accessor's own.
static bool return_to(struct search *search, struct explorer *explorer, struct value address)
{
    const struct arch *arch = search->code->arch;
    struct value *registers = explorer->path.machine.registers;
    registers[arch->sp] = value_plus(registers[arch->sp], arch->entry_cfa_offset);
    if (!value_is_from(address, REGISTER_NONE))
        return search->callee || (value_equal(address, value_sum(link_register(arch), 0)) &&
                                  propose_result(search, registers[arch->calls.result]));
    explorer_go_to(explorer, (uint64_t)address.offset);
    return true;
}

// Stands in for a call that gives the place of a thread-local variable. A descriptor's function
// gives an offset, and changes no other register.
static bool call_for_variable(struct search *search, struct explorer *explorer,
                              const struct load *slot)
{
    struct machine *machine = &explorer->path.machine;
    const struct arch *arch = machine->arch;
    const struct value return_address = machine_return_address(machine);
    const struct value index = machine->registers[arch->calls.arguments[0]];
    if (slot->is_descriptor) {
        *search->variable =
            (struct thread_variable){THREAD_DESCRIPTOR, .slot = (uint64_t)slot->address.offset};
    } else if (slot->symbol && strcmp(slot->symbol, "__tls_get_addr") == 0 &&
               value_is_from(index, REGISTER_NONE)) {
        *search->variable =
            (struct thread_variable){THREAD_BY_INDEX, .slot = (uint64_t)index.offset};
        machine_run(machine, &(struct instruction){.flow = FLOW_CALL});
    } else {
        return false;
    }
    machine->registers[arch->calls.result] =
        value_sum(slot->is_descriptor ? REGISTER_NONE : BASE_THREAD, 0);
    return return_to(search, explorer, return_address);
}

// Follows a jump or a call. A function of another module is taken not to lead to the callee.
static bool transfer(struct search *search, struct explorer *explorer)
{
    struct machine *machine = &explorer->path.machine;
    const struct value target = machine_transfer(machine, explorer->instruction);
    if (value_is_from(target, REGISTER_NONE)) {
        explorer_go_to(explorer, (uint64_t)target.offset);
        return true;
    }
    const struct load *slot = origin_of(search, target);
    if (slot && search->variable)
        return call_for_variable(search, explorer, slot);
    if (!slot || !slot->symbol)
        return false;
    if (strcmp(slot->symbol, search->callee) == 0)
        return propose_argument(search, machine->registers[machine->arch->calls.arguments[0]]);
    const struct value return_address = machine_return_address(machine);
    machine_run(machine, &(struct instruction){.flow = FLOW_CALL});
    return return_to(search, explorer, return_address);
}

static bool step(struct search *search, struct explorer *explorer)
{
    const struct instruction *instruction = explorer->instruction;
    const struct machine *machine = &explorer->path.machine;
    if (!instruction || instruction->flow == FLOW_SYSCALL || machine->cell_count == MAX_CELLS)
        return false;
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP)
        return transfer(search, explorer);
    if (instruction->flow == FLOW_RETURN)
        return return_to(search, explorer, machine_return_address(machine));
    explorer_run(explorer);
    return true;
}

// Whether all paths that give an answer give the same one.
static bool find_answer(struct search *search, uint64_t start, struct value argument)
{
    const struct arch *arch = search->code->arch;
    struct path path = {start, machine_at_entry(arch), .marks = 0};
    path.machine.tracking = TRACK_DATA;
    path.machine.read_word = name_word;
    path.machine.context = search;
    path.machine.registers[REGISTER_THREAD] = value_sum(BASE_THREAD, 0);
    path.machine.registers[arch->calls.arguments[0]] = argument;

    OWNED(explorer)
    struct explorer explorer = {code_fetch, search->code, COVER_PATHS, .steps_left = MAX_STEPS};
    explorer_add(&explorer, &path);
    while (explorer_next(&explorer)) {
        if (!step(search, &explorer))
            return false;
    }
    return explorer.steps_left > 0 && search->answer.count > 0;
}

bool accessor_find_argument(struct code *code, uint64_t start, const char *callee, uint64_t *out)
{
    struct search search = {.code = code, .callee = callee};
    const bool is_found = find_answer(&search, start, value_sum(code->arch->calls.arguments[0], 0));
    *out = (uint64_t)search.answer.offsets[0];
    return is_found;
}

bool accessor_find_result(struct code *code, uint64_t start, uint32_t argument,
                          struct thread_path *out)
{
    struct search search = {.code = code};
    const bool is_found = find_answer(&search, start, value_sum(REGISTER_NONE, argument));
    *out = search.answer;
    return is_found;
}

bool accessor_find_variable(struct code *code, uint64_t start, struct thread_variable *out)
{
    *out = (struct thread_variable){.access = THREAD_FIXED};
    struct search search = {.code = code, .variable = out};
    const bool is_found = find_answer(&search, start, value_sum(code->arch->calls.arguments[0], 0));
    out->path = search.answer;
    return is_found;
}

struct range accessor_find_store(struct code *code, uint64_t start, int64_t offset)
{
    struct machine machine = machine_at_entry(code->arch);
    const struct value target = value_sum(code->arch->calls.arguments[0], offset);
    // The machine forgets this cell when it is overwritten.
    machine.cells[machine.cell_count++] = (struct cell){target.base, 8, (int32_t)offset, target};
    uint64_t store = 0;
    const struct instruction *instruction = code_at(code, start);
    for (size_t steps = 0; instruction && steps < MAX_STEPS; steps++) {
        const enum flow flow = instruction->flow;
        if (store && flow != FLOW_NEXT)
            return (struct range){store, instruction->address};
        if (flow != FLOW_NEXT && flow != FLOW_BRANCH && flow != FLOW_CALL)
            break;
        machine_run(&machine, instruction);
        if (!store && !value_equal(machine_load(&machine, target), target))
            store = instruction->address;
        instruction = code_at(code, instruction_end(instruction));
    }
    return (struct range){0};
}
