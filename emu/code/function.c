// Three things keep this from being a plain data-flow analysis.
//
// A call may not return, and then what follows it is another block or another function. So the
// edge past a call waits until all surer edges are done, and is dropped if what it leads to starts
// a function or has another frame. If paths still disagree, the edge that led there is banned and
// the analysis starts again.
//
// A jump with no frame may be a tail call. It waits too, and is followed only if it stays inside.
//
// The targets of an indirect jump are not read from its table, whose form is each compiler's own.
// Instead each block that nothing else reaches is tried in that jump's state, and adopted if its
// code bears that out.

#include "code/function.h"

#include "code/probe.h"
#include "code/references.h"

#define MAX_RESTARTS 16
#define MAX_SEEDS 8
#define MAX_JUMPS_TESTED 8

// How far apart two pieces of one function can be, when only their distance says that they are one.
#define MAX_HOLE 4096
#define MAX_LOOP_SIZE 32768

struct node {
    struct machine *state; // Only where a block starts.
    uint64_t block;        // The start of the block that last ran through it; 0 if none has.
    uint64_t via;          // Where the last doubtful edge on the way here led; 0 if there was none.
    struct value sp;
    struct value frame_pointer;
    bool is_queued;
};

struct edge {
    uint64_t from; // The address after the instruction.
    uint64_t to;
    uint64_t via;
    bool is_jump;
    struct machine machine;
    uint64_t callee; // Of a direct call.
};

struct seed {
    struct machine machine;
    bool is_jump; // And not the return from a call, which is where an exception lands.
};

struct analysis {
    struct code *code;
    uint64_t start;
    struct range named; // Empty if no symbol or unwind data gives the function's bounds.
    const struct numbers *banned;

    struct hash_map nodes;
    struct numbers blocks;
    struct numbers queue;
    struct VECTOR_OF(struct edge) doubtful;
    struct VECTOR_OF(struct seed) seeds;
    uint64_t end; // Of the instructions that follow on from the start.
    uint64_t steps;
    bool has_failed;
    uint64_t blame;          // A `via`.
    struct hash_map earlier; // For each `via`, the one before it.
};

static struct node *node_at(const struct analysis *analysis, uint64_t address)
{
    return hash_map_find(&analysis->nodes, &address, sizeof address);
}

static void analysis_cleanup(struct analysis *analysis)
{
    vector_each(block, &analysis->blocks)
        free(node_at(analysis, *block)->state);
    hash_map_cleanup(&analysis->nodes);
    hash_map_cleanup(&analysis->earlier);
    free(analysis->blocks.items);
    free(analysis->queue.items);
    free(analysis->doubtful.items);
    free(analysis->seeds.items);
}

static void fail(struct analysis *analysis, uint64_t blame)
{
    if (!analysis->has_failed)
        analysis->blame = blame;
    analysis->has_failed = true;
}

static void enqueue(struct analysis *analysis, uint64_t block)
{
    struct node *node = node_at(analysis, block);
    if (!node->is_queued)
        vector_push(&analysis->queue, block);
    node->is_queued = true;
}

static void flow_to(struct analysis *analysis, uint64_t address, const struct machine *machine,
                    uint64_t via)
{
    struct node *node = hash_map_insert(&analysis->nodes, &address, sizeof address);
    if (!node->state) {
        node->state = memcpy(NEW(struct machine), machine, sizeof *machine);
        node->via = via;
        vector_push(&analysis->blocks, address);
        if (node->block) // That block now ends here.
            enqueue(analysis, node->block);
        enqueue(analysis, address);
        return;
    }
    const bool both_have_frames = machine_has_frame(node->state) && machine_has_frame(machine);
    if (machine_meet(node->state, machine))
        enqueue(analysis, address);
    if (both_have_frames && !machine_has_frame(node->state))
        fail(analysis, node->via == address || !via ? node->via : via);
}

static bool same_frame(const struct node *node, const struct machine *machine)
{
    const struct arch *arch = machine->arch;
    const struct value sp = machine->registers[arch->sp];
    if (sp.kind == VALUE_SUM && node->sp.kind == VALUE_SUM)
        return value_equal(node->sp, sp);
    return node->frame_pointer.kind == VALUE_SUM &&
           value_equal(node->frame_pointer, machine->registers[arch->calls.frame_pointer]);
}

static void add_seed(struct analysis *analysis, const struct machine *machine, bool is_jump)
{
    const uint8_t sp = machine->arch->sp;
    vector_each(seed, &analysis->seeds) {
        if (seed->is_jump == is_jump &&
            value_equal(seed->machine.registers[sp], machine->registers[sp])) {
            machine_meet(&seed->machine, machine);
            return;
        }
    }
    if (analysis->seeds.count < MAX_SEEDS && machine->lineage == LINEAGE_CALLER &&
        machine_has_frame(machine))
        vector_push(&analysis->seeds, (struct seed){*machine, is_jump});
}

// Until it is bound, a PLT entry's slot leads back into the PLT.
static void follow_indirect_jump(struct analysis *analysis, const struct instruction *instruction,
                                 const struct machine *machine, uint64_t via)
{
    const struct value target = machine->registers[instruction->through];
    struct reader slot;
    if (!jumps_through_slot(instruction, machine)) {
        add_seed(analysis, machine, true);
    } else if (!failed(elf_file_view(analysis->code->module->file, (uint64_t)target.offset, 8,
                                     &slot))) {
        const uint64_t unbound = read_u64(&slot);
        if (unbound && unbound <= instruction_end(instruction) &&
            code_at(analysis->code, unbound) &&
            probe_entry(analysis->code, unbound, NULL) == EVIDENCE_NONE)
            flow_to(analysis, unbound, machine, via);
    }
}

// A return with another stack, or to another place, is a switch of context and proves nothing.
static bool is_bad_return(const struct machine *machine)
{
    const struct arch *arch = machine->arch;
    const struct value sp = machine->registers[arch->sp];
    const uint8_t link = link_register(arch);
    if (machine->lineage == LINEAGE_CHILD)
        return true;
    if (!value_is_from(sp, arch->sp))
        return value_is_from(sp, BASE_ALIGNED);
    return sp.offset != 0 || (link != arch->pc && machine->registers[link].kind == VALUE_UNKNOWN);
}

// Returns whether the next instruction follows for sure.
static bool run_instruction(struct analysis *analysis, const struct instruction *instruction,
                            struct machine *machine, uint64_t via)
{
    const uint64_t next = instruction_end(instruction);
    const bool may_not_return = instruction->flow == FLOW_CALL ||
                                (instruction->flow == FLOW_SYSCALL && machine_exits(machine));
    machine_run(machine, instruction);
    if (may_not_return) {
        if (instruction->flow == FLOW_CALL)
            add_seed(analysis, machine, false);
        vector_push(&analysis->doubtful,
                    (struct edge){next, code_skip_padding(analysis->code, next), via, false,
                                  *machine, instruction->target});
        return false;
    }
    if (instruction->flow == FLOW_RETURN && is_bad_return(machine))
        fail(analysis, via);
    uint64_t target = 0;
    const bool has_target = known_target(instruction, machine, &target);
    if (instruction->is_indirect && !has_target) {
        follow_indirect_jump(analysis, instruction, machine, via);
    } else if (has_target) {
        struct machine taken = *machine;
        machine_branch(&taken, instruction, true);
        machine_branch(machine, instruction, false);
        const bool may_leave = instruction->flow == FLOW_JUMP || analysis->named.end ||
                               target < analysis->start || target - next > MAX_HOLE;
        if (may_leave && machine_is_balanced(&taken) && !range_contains(analysis->named, target) &&
            !node_at(analysis, target))
            vector_push(&analysis->doubtful, (struct edge){next, target, via, true, taken, 0});
        else
            flow_to(analysis, target, &taken, via);
    }
    return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
           instruction->flow == FLOW_SYSCALL;
}

static void run_block(struct analysis *analysis, uint64_t block)
{
    struct node *node = node_at(analysis, block);
    struct machine machine = *node->state;
    const uint64_t via = node->via;
    node->is_queued = false;
    for (const struct instruction *instruction = code_at(analysis->code, block); instruction;) {
        const uint64_t next = instruction_end(instruction);
        node->block = block;
        node->sp = machine.registers[machine.arch->sp];
        node->frame_pointer = machine.registers[machine.arch->calls.frame_pointer];
        if (instruction->address >= analysis->start &&
            instruction->address < analysis->end + MAX_HOLE)
            analysis->end = larger(analysis->end, next);
        if (++analysis->steps > MAX_FUNCTION_STEPS)
            fail(analysis, 0);
        if (!run_instruction(analysis, instruction, &machine, via) || analysis->has_failed)
            return;

        instruction = code_at(analysis->code, next);
        node = instruction ? hash_map_insert(&analysis->nodes, &next, sizeof next) : NULL;
        if (node && node->state) {
            flow_to(analysis, next, &machine, via);
            return;
        }
    }
}

static bool is_tail_call(struct analysis *analysis, const struct edge *edge)
{
    struct named_function named;
    uint64_t lowest = 0;
    if (edge->to > analysis->start && edge->to < analysis->end)
        return false;
    if (code_named_function(analysis->code, edge->to, &named))
        return !named.is_part && named.range.start == edge->to;
    if (probe_entry(analysis->code, edge->to, &lowest) == EVIDENCE_FOR)
        return !(lowest >= edge->from && lowest < edge->to); // Unless it enters a loop at its test.
    return is_referred_to(analysis->code, edge->to, REFERENCE_CALL);
}

static enum evidence test_join(void *context, uint64_t address, const struct machine *machine)
{
    const struct node *node = node_at(context, address);
    if (!node || !node->block)
        return EVIDENCE_NONE;
    return same_frame(node, machine) ? EVIDENCE_FOR : EVIDENCE_AGAINST;
}

// Whether code that is not this function's, as far as can be told, jumps to an address.
static bool is_entered_from_afar(const struct analysis *analysis, uint64_t address)
{
    OWNED(vector) struct numbers sources = {0};
    references_to(analysis->code, address, REFERENCE_JUMP, MAX_JUMPS_TESTED, &sources);
    vector_each(source, &sources) {
        if (range_contains((struct range){analysis->start, analysis->end + MAX_LOOP_SIZE}, *source))
            return false;
    }
    return sources.count > 0;
}

struct loop_test {
    struct analysis *analysis;
    struct numbers sources; // Of jumps to where the probe starts.
};

static enum evidence test_join_or_loop(void *context, uint64_t address,
                                       const struct machine *machine)
{
    const struct loop_test *test = context;
    return numbers_contain(&test->sources, address) ? EVIDENCE_FOR
                                                    : test_join(test->analysis, address, machine);
}

// The cold parts of many functions lie side by side, and most end in a call that does not return.
// Then the next has nothing to show for being ours, and is jumped to from its own function.
static bool leads_to_foreign_part(struct analysis *analysis, const struct edge *edge)
{
    struct code *code = analysis->code;
    const bool is_far = edge->to < analysis->start || edge->to > analysis->end + MAX_HOLE;
    if (is_far ? is_referred_to(code, edge->to, REFERENCE_JUMP)
               : is_entered_from_afar(analysis, edge->to))
        return true;

    struct loop_test test = {.analysis = analysis};
    references_to(code, edge->to, REFERENCE_JUMP, MAX_JUMPS_TESTED, &test.sources);
    const enum evidence evidence =
        probe_state(code, edge->to, &edge->machine, test_join_or_loop, &test);
    const bool is_jumped_to = test.sources.count > 0;
    free(test.sources.items);

    return evidence != EVIDENCE_FOR && (is_jumped_to || (is_far && evidence == EVIDENCE_AGAINST) ||
                                        (edge->callee && never_returns(code, edge->callee)));
}

static bool falls_out(struct analysis *analysis, const struct edge *edge)
{
    struct named_function named;
    if (!code_at(analysis->code, edge->to) || numbers_contain(analysis->banned, edge->to))
        return true;
    if (code_named_function(analysis->code, edge->from - 1, &named))
        return !range_contains(named.range, edge->to);
    return code_named_function(analysis->code, edge->to, &named) ||
           starts_function(analysis->code, edge->to) || leads_to_foreign_part(analysis, edge);
}

static void take_doubtful_edge(struct analysis *analysis)
{
    // Calls before jumps, and each in address order.
    struct edge *first = analysis->doubtful.items;
    vector_each(edge, &analysis->doubtful) {
        if (edge->is_jump != first->is_jump ? first->is_jump : edge->from < first->from)
            first = edge;
    }
    const struct edge edge = *first;
    *first = analysis->doubtful.items[--analysis->doubtful.count];

    const struct node *known = node_at(analysis, edge.to);
    if (edge.is_jump) {
        if (known || (code_at(analysis->code, edge.to) && !is_tail_call(analysis, &edge)))
            flow_to(analysis, edge.to, &edge.machine, edge.via);
    } else if (known && known->block
                   ? same_frame(known, &edge.machine) && !numbers_contain(analysis->banned, edge.to)
                   : !falls_out(analysis, &edge)) {
        if (!hash_map_find(&analysis->earlier, &edge.to, sizeof edge.to))
            *(uint64_t *)hash_map_insert(&analysis->earlier, &edge.to, sizeof edge.to) = edge.via;
        flow_to(analysis, edge.from, &edge.machine, edge.to);
    }
}

static void settle(struct analysis *analysis)
{
    while (!analysis->has_failed && (analysis->queue.count || analysis->doubtful.count)) {
        if (analysis->queue.count)
            run_block(analysis, analysis->queue.items[--analysis->queue.count]);
        else
            take_doubtful_edge(analysis);
    }
}

// What the seeds of one kind say of a block that nothing has reached.
struct adoption {
    const struct machine *proven;
    const struct machine *possible; // The only seed that has a frame, if nothing speaks against it.
    size_t framed_seeds;
};

static struct adoption try_seeds(struct analysis *analysis, uint64_t address, bool is_inside,
                                 bool of_jumps)
{
    struct adoption adoption = {0};
    vector_each(seed, &analysis->seeds) {
        // With no frame, the next function would pass for one of the cases.
        const bool is_frameless = machine_is_balanced(&seed->machine);
        if (seed->is_jump != of_jumps || (is_frameless && !is_inside))
            continue;
        const enum evidence evidence =
            probe_state(analysis->code, address, &seed->machine, test_join, analysis);
        if (evidence == EVIDENCE_FOR)
            return (struct adoption){.proven = &seed->machine};
        if (!is_frameless)
            adoption.possible =
                ++adoption.framed_seeds == 1 && evidence == EVIDENCE_NONE ? &seed->machine : NULL;
    }
    return adoption;
}

// The state in which such a block is entered, or NULL.
static const struct machine *seed_for(struct analysis *analysis, uint64_t address, bool is_inside)
{
    struct adoption adoption = try_seeds(analysis, address, is_inside, true);
    if (!adoption.proven && adoption.framed_seeds == 0)
        adoption = try_seeds(analysis, address, is_inside, false);
    if (adoption.proven)
        return adoption.proven;
    // A block that ends in a call to abort proves nothing, but amid a function that has only one
    // frame, there is nothing else that it could be.
    return is_inside && adoption.possible && !starts_function(analysis->code, address)
               ? adoption.possible
               : NULL;
}

static uint64_t skip_block(struct code *code, uint64_t address)
{
    for (const struct instruction *instruction; (instruction = code_at(code, address));) {
        address = instruction_end(instruction);
        if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_BRANCH)
            return address;
    }
    return UINT64_MAX;
}

static void adopt_blocks(struct analysis *analysis)
{
    struct code *code = analysis->code;
    const uint64_t limit = analysis->named.end ? analysis->named.end : UINT64_MAX;
    for (uint64_t address = analysis->start;
         address < limit && analysis->seeds.count && !analysis->has_failed;) {
        const struct instruction *instruction = code_at(code, address);
        const struct node *node = node_at(analysis, address);
        if (!instruction)
            return;
        if ((node && node->block) || instruction->is_padding) {
            address = instruction_end(instruction);
            continue;
        }

        struct named_function other;
        const bool is_inside = analysis->named.end || address < analysis->end;
        if (!analysis->named.end && (code_named_function(code, address, &other) ||
                                     (!is_inside && is_entered_from_afar(analysis, address)) ||
                                     (is_inside && is_referred_to(code, address, REFERENCE_CALL))))
            return;
        const struct machine *seed = numbers_contain(analysis->banned, address + 1)
                                         ? NULL
                                         : seed_for(analysis, address, is_inside);
        if (seed) {
            flow_to(analysis, address, seed, address + 1);
            settle(analysis);
        } else if (analysis->named.end || (is_inside && !starts_function(code, address))) {
            address = skip_block(code, address);
        } else {
            return;
        }
    }
}

static void visit_all(struct analysis *analysis, instruction_visitor *visit, void *context)
{
    vector_sort_by_key(&analysis->blocks);
    vector_each(block, &analysis->blocks) {
        struct machine machine = *node_at(analysis, *block)->state;
        for (uint64_t address = *block;;) {
            const struct instruction *instruction = code_at(analysis->code, address);
            const struct node *node = node_at(analysis, address);
            if (!instruction || !node || node->block != *block)
                break;
            visit(context, instruction, &machine);
            machine_run(&machine, instruction);
            machine_branch(&machine, instruction, false);
            address = instruction_end(instruction);
        }
    }
}

// Of the doubtful edges on the way to a disagreement, the culprit is taken to be the first that
// leads where a jump does too, with arguments still on the stack. Otherwise it is the last.
static uint64_t choose_culprit(struct analysis *analysis)
{
    const uint8_t sp = analysis->code->arch->sp;
    int64_t usual_sp = INT64_MIN;
    vector_each(seed, &analysis->seeds) {
        const struct value value = seed->machine.registers[sp];
        if (value_is_from(value, sp) && !machine_is_balanced(&seed->machine) &&
            value.offset > usual_sp)
            usual_sp = value.offset;
    }

    uint64_t culprit = analysis->blame;
    uint64_t via = culprit;
    for (size_t i = 0; via && i < analysis->earlier.count; i++) {
        const struct node *node = node_at(analysis, via);
        if (node && value_is_from(node->sp, sp) && node->sp.offset < usual_sp &&
            is_referred_to(analysis->code, via, REFERENCE_JUMP))
            culprit = via;
        const uint64_t *earlier = hash_map_find(&analysis->earlier, &via, sizeof via);
        via = earlier ? *earlier : 0;
    }
    return culprit;
}

bool function_analyse(struct code *code, uint64_t start, instruction_visitor *visit, void *context)
{
    struct named_function named;
    if (!code_named_function(code, start, &named) || named.is_part)
        named.range = (struct range){0};
    const struct machine entry = machine_at_entry(code->arch);

    OWNED(vector) struct numbers banned = {0};
    while (banned.count <= MAX_RESTARTS) {
        OWNED(analysis)
        struct analysis analysis = {code, start, named.range, &banned, .end = start};
        analysis.nodes.value_size = sizeof(struct node);
        analysis.earlier.value_size = sizeof(uint64_t);
        flow_to(&analysis, start, &entry, 0);
        settle(&analysis);
        adopt_blocks(&analysis);
        if (!analysis.has_failed) {
            visit_all(&analysis, visit, context);
            return true;
        }
        const uint64_t culprit = choose_culprit(&analysis);
        if (!culprit || numbers_contain(&banned, culprit))
            break;
        vector_push(&banned, culprit);
    }
    return false;
}
