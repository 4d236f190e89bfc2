#include "code/accessor.h"

#include "code/machine.h"
#include "module/dynamic.h"

#define MAX_STEPS 512 // Over all paths.
#define MAX_WORDS 32  // Loaded or stored on one path.
#define MAX_DEPTH 4

// Bases that the machine itself never makes: the thread pointer, and the nth word of a path.
#define BASE_THREAD (BASE_ALIGNED + 1)
#define BASE_WORD (BASE_THREAD + 1)

static const struct value unknown;

struct word {
    struct value address;
    struct value content; // If the path did not store it, the word's own base.
    bool is_32_bit;
    const char *symbol; // Of a slot that the loader fills; else NULL.
};

struct path {
    uint64_t address;
    struct machine machine;
    struct word words[MAX_WORDS];
    uint8_t word_count;
    struct value compared[2];
    uint64_t returns[MAX_DEPTH];
    uint8_t depth;
};

struct search {
    struct code *code;
    const char *callee; // NULL if it is the result that is sought.
    struct VECTOR_OF(struct path) paths;
    bool has_failed;

    // An argument's address is a path of one offset, from nothing.
    struct thread_path answer;
};

static struct value value_of(const struct path *path, uint8_t number)
{
    return number == REGISTER_NONE ? value_sum(REGISTER_NONE, 0) : path->machine.registers[number];
}

// The word that a value was loaded from, or is an offset from; else NULL.
static const struct word *origin_of(const struct path *path, struct value value)
{
    return value.kind == VALUE_SUM && value.base >= BASE_WORD && value.base != REGISTER_NONE
               ? &path->words[value.base - BASE_WORD]
               : NULL;
}

// from + other * scale + value
static struct value sum_of(const struct path *path, struct operation operation)
{
    struct machine scratch = path->machine;
    operation.kind = OPERATION_ADD;
    operation.to = REGISTER_TEMPORARY;
    operation.is_32_bit = false;
    machine_operate(&scratch, &operation);
    return scratch.registers[REGISTER_TEMPORARY];
}

static void remember(struct search *search, struct path *path, struct word word)
{
    if (path->word_count == MAX_WORDS)
        search->has_failed = true;
    else
        path->words[path->word_count++] = word;
}

static struct value load(struct search *search, struct path *path, struct value address,
                         bool is_32_bit)
{
    if (address.kind != VALUE_SUM)
        return unknown;
    for (size_t i = path->word_count; i-- > 0;) {
        if (value_equal(path->words[i].address, address))
            return path->words[i].is_32_bit == is_32_bit ? path->words[i].content : unknown;
    }
    struct word word = {address, value_sum(BASE_WORD + path->word_count, 0), is_32_bit, NULL};
    const struct module *module = search->code->module;
    struct binding binding;
    if (search->callee && address.base == REGISTER_NONE && !is_32_bit &&
        module_binding(module, (uint64_t)address.offset, &binding)) {
        word.symbol = binding.name;
        if (binding.address)
            word.content = value_sum(REGISTER_NONE, (int64_t)binding.address);
    }
    remember(search, path, word);
    return search->has_failed ? unknown : word.content;
}

static void operate(struct search *search, struct path *path, struct operation operation)
{
    struct value *registers = path->machine.registers;
    const struct value other = value_of(path, operation.other);
    switch (operation.kind) {
    case OPERATION_THREAD:
        registers[operation.to] = value_sum(BASE_THREAD, 0);
        return;
    case OPERATION_LOAD:
        registers[operation.to] = load(search, path, sum_of(path, operation), operation.is_32_bit);
        return;
    case OPERATION_STORE: {
        const struct value content = operation.other == REGISTER_NONE ? unknown : other;
        operation.other = REGISTER_NONE;
        remember(search, path,
                 (struct word){sum_of(path, operation), content, operation.scale == 4, NULL});
        return;
    }
    case OPERATION_COMPARE:
        path->compared[0] = value_of(path, operation.from);
        path->compared[1] =
            operation.other == REGISTER_NONE ? value_sum(REGISTER_NONE, operation.value) : other;
        return;
    case OPERATION_ADD: {
        // The machine forgets what it truncates, but an `int` that is moved stays the same.
        const struct value sum = sum_of(path, operation);
        const struct word *word = origin_of(path, sum);
        operation.is_32_bit &= !(word && word->is_32_bit && sum.offset == 0);
        break;
    }
    default:
        break;
    }
    machine_operate(&path->machine, &operation);
}

static void propose(struct search *search, const struct thread_path *answer)
{
    search->has_failed |=
        answer->count == 0 ||
        (search->answer.count && memcmp(&search->answer, answer, sizeof *answer) != 0);
    search->answer = *answer;
}

static void propose_argument(struct search *search, const struct path *path)
{
    const struct value argument = value_of(path, search->code->arch->calls.arguments[0]);
    const struct word *word = origin_of(path, argument);
    if (word && word->is_32_bit && argument.offset == 0 && word->address.base == REGISTER_NONE)
        propose(search, &(struct thread_path){1, {word->address.offset}});
    else
        search->has_failed = true;
}

// Lists the loads that lead from the thread pointer to a value.
static bool trace_back(const struct path *path, struct value value, struct thread_path *out)
{
    int64_t reversed[MAX_THREAD_LOADS];
    size_t count = 0;
    for (const struct word *word; (word = origin_of(path, value)); value = word->address) {
        if (word->is_32_bit || count == MAX_THREAD_LOADS)
            return false;
        reversed[count++] = word->address.offset;
    }
    while (count > 0)
        out->offsets[out->count++] = reversed[--count];
    return value_is_from(value, BASE_THREAD);
}

static void propose_result(struct search *search, const struct path *path)
{
    const struct value result = value_of(path, search->code->arch->calls.result);
    struct thread_path answer = {0};
    if (value_equal(result, value_sum(REGISTER_NONE, 0)))
        return;
    search->has_failed |= result.offset != 0 || !trace_back(path, result, &answer);
    propose(search, &answer);
}

// Comparisons come without their width, so only numbers that are the same in any width count.
static bool is_small(struct value value)
{
    return value_is_from(value, REGISTER_NONE) && value.offset >= 0 && value.offset <= INT32_MAX;
}

static bool can_go(const struct path *path, enum condition condition, bool is_taken)
{
    if (!is_small(path->compared[0]) || !is_small(path->compared[1]))
        return true;
    const int64_t difference = path->compared[0].offset - path->compared[1].offset;
    switch (condition) {
    case CONDITION_EQUAL:
    case CONDITION_UNEQUAL:
        return (difference == 0) == (is_taken == (condition == CONDITION_EQUAL));
    case CONDITION_ABOVE:
    case CONDITION_NOT_ABOVE:
        return (difference > 0) == (is_taken == (condition == CONDITION_ABOVE));
    case CONDITION_BELOW:
    case CONDITION_NOT_BELOW:
        return (difference < 0) == (is_taken == (condition == CONDITION_BELOW));
    default:
        return true;
    }
}

static void go_to(struct search *search, const struct path *path, uint64_t address)
{
    vector_push(&search->paths, *path);
    vector_last(&search->paths)->address = address;
}

static void move_stack(struct path *path, int64_t offset)
{
    const uint8_t sp = path->machine.arch->sp;
    machine_operate(&path->machine,
                    &(struct operation){OPERATION_ADD, sp, sp, REGISTER_NONE, .value = offset});
}

static void enter(struct search *search, struct path *path, uint64_t return_address)
{
    if (path->depth == MAX_DEPTH)
        search->has_failed = true;
    else
        path->returns[path->depth++] = return_address;
    move_stack(path, -search->code->arch->entry_cfa_offset);
}

static void leave(struct search *search, struct path *path)
{
    move_stack(path, search->code->arch->entry_cfa_offset);
    if (path->depth > 0)
        go_to(search, path, path->returns[--path->depth]);
    else if (!search->callee)
        propose_result(search, path);
}

// Follows a jump or a call. A function of another module is taken not to lead to the callee.
static void transfer(struct search *search, struct path *path,
                     const struct instruction *instruction)
{
    const struct value target = instruction->is_indirect
                                    ? value_of(path, instruction->through)
                                    : value_sum(REGISTER_NONE, (int64_t)instruction->target);
    const struct word *slot = origin_of(path, target);
    if (value_is_from(target, REGISTER_NONE)) {
        go_to(search, path, (uint64_t)target.offset);
    } else if (!search->callee || !slot || !slot->symbol) {
        search->has_failed = true;
    } else if (strcmp(slot->symbol, search->callee) == 0) {
        propose_argument(search, path);
    } else {
        machine_run(&path->machine, &(struct instruction){.flow = FLOW_CALL});
        leave(search, path);
    }
}

// Runs one instruction, and queues the paths that go on from it.
static void step(struct search *search, struct path *path)
{
    const struct instruction *instruction = code_at(search->code, path->address);
    if (!instruction) {
        search->has_failed = true;
        return;
    }
    const enum flow flow = instruction->flow;
    if (flow != FLOW_BRANCH && !instruction->keeps_flags)
        path->compared[0] = unknown;
    for (size_t i = 0; i < instruction->operation_count; i++)
        operate(search, path, instruction->operations[i]);
    machine_run(&path->machine, &(struct instruction){.clobbered = instruction->clobbered});

    const bool may_jump = flow == FLOW_BRANCH && can_go(path, instruction->condition, true);
    const bool may_go_on = flow == FLOW_BRANCH && can_go(path, instruction->condition, false);
    if (flow == FLOW_BRANCH) // It may have made a comparison of its own, which is not in the flags.
        path->compared[0] = unknown;
    if (flow == FLOW_NEXT || may_go_on)
        go_to(search, path, instruction_end(instruction));
    if (flow == FLOW_CALL)
        enter(search, path, instruction_end(instruction));
    if (flow == FLOW_CALL || flow == FLOW_JUMP || may_jump)
        transfer(search, path, instruction);
    if (flow == FLOW_RETURN)
        leave(search, path);
    search->has_failed |= flow == FLOW_SYSCALL;
}

static bool explore(struct search *search, const struct path *first)
{
    vector_push(&search->paths, *first);
    for (size_t steps = 0; search->paths.count && steps < MAX_STEPS && !search->has_failed;
         steps++) {
        struct path path = search->paths.items[--search->paths.count];
        step(search, &path);
    }
    const bool has_finished = search->paths.count == 0 && !search->has_failed;
    free(search->paths.items);
    return has_finished && search->answer.count > 0;
}

bool accessor_find_argument(struct code *code, uint64_t start, const char *callee, uint64_t *out)
{
    struct search search = {code, callee, .has_failed = false};
    const bool is_found =
        explore(&search, &(struct path){start, machine_at_entry(code->arch), .word_count = 0});
    *out = (uint64_t)search.answer.offsets[0];
    return is_found;
}

bool accessor_find_result(struct code *code, uint64_t start, uint32_t argument,
                          struct thread_path *out)
{
    struct path first = {start, machine_at_entry(code->arch), .word_count = 0};
    first.machine.registers[code->arch->calls.arguments[0]] = value_sum(REGISTER_NONE, argument);
    struct search search = {.code = code};
    const bool is_found = explore(&search, &first);
    *out = search.answer;
    return is_found;
}

static bool stores_at(const struct machine *machine, const struct instruction *instruction,
                      struct value address)
{
    struct machine scratch = *machine;
    for (size_t i = 0; i < instruction->operation_count; i++) {
        const struct operation *operation = &instruction->operations[i];
        if (operation->kind == OPERATION_STORE && operation->from != REGISTER_NONE &&
            value_equal(value_plus(scratch.registers[operation->from], operation->value), address))
            return true;
        machine_operate(&scratch, operation);
    }
    return false;
}

struct range accessor_find_store(struct code *code, uint64_t start, int64_t offset)
{
    struct machine machine = machine_at_entry(code->arch);
    const struct value target = value_sum(code->arch->calls.arguments[0], offset);
    uint64_t store = 0;
    const struct instruction *instruction = code_at(code, start);
    for (size_t steps = 0; instruction && steps < MAX_STEPS; steps++) {
        const enum flow flow = instruction->flow;
        if (store && flow != FLOW_NEXT)
            return (struct range){store, instruction->address};
        if (flow != FLOW_NEXT && flow != FLOW_BRANCH && flow != FLOW_CALL)
            break;
        if (!store && stores_at(&machine, instruction, target))
            store = instruction->address;
        machine_run(&machine, instruction);
        instruction = code_at(code, instruction_end(instruction));
    }
    return (struct range){0};
}
