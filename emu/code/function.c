// Four things keep this from being a plain data-flow analysis.
//
// A call may not return, and then what follows it is another block or another function. So the
// edge past a call waits until all surer edges are done, and is dropped if what it leads to starts
// a function or has another frame. If paths still disagree, the edge that led there is banned and
// the analysis starts again.
//
// A jump with no frame may be a tail call. It waits too, and is followed only if it stays inside.
//
// The branch to a switch's default case may be dead, and lead anywhere. It waits longest.
//
// The targets of an indirect jump are not read from its table, whose form is each compiler's own.
// Instead each block that nothing else reaches is tried in that jump's state, and adopted if its
// code bears that out.
//
// edges.c has the first three judgements, and adoption.c the last.

#include "code/function.h"

#include "code/analysis.h"
#include "code/callee.h"
#include "code/dead_edges.h"
#include "code/probe.h"
#include "code/references.h"
#include "code/returns.h"

#define MAX_RESTARTS 16
#define MAX_SEEDS 8

static void analysis_cleanup(struct analysis *analysis)
{
    vector_each(block, &analysis->blocks)
        free(node_at(analysis, *block)->state);
    hash_map_cleanup(&analysis->nodes);
    hash_map_cleanup(&analysis->earlier);
    free(analysis->blocks.items);
    free(analysis->queue.items);
    free(analysis->deferred.items);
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

void analysis_flow_to(struct analysis *analysis, uint64_t address, const struct machine *machine,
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
    if (both_have_frames && !machine_has_frame(node->state) && !analysis->has_failed) {
        analysis->clash = address;
        fail(analysis, node->via == address || !via ? node->via : via);
    }
}

bool node_has_frame_of(const struct node *node, const struct machine *machine)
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
    return sp.offset != 0 ||
           (!pushes_return_address(arch) && machine->registers[link].kind == VALUE_UNKNOWN);
}

// After a call, a jump through a slot is a tail call, and needs the stack that a return does. Until
// it is bound, a PLT entry's slot leads back into the PLT.
static void follow_indirect_jump(struct analysis *analysis, const struct instruction *instruction,
                                 const struct machine *machine, uint64_t via)
{
    const struct value target = machine->registers[instruction->through];
    if (!jumps_through_slot(instruction, machine)) {
        add_seed(analysis, machine, true);
        return;
    }
    if (via && is_bad_return(machine))
        fail(analysis, via);
    struct reader slot = elf_file_bytes(analysis->code->module->file, (uint64_t)target.offset, 8);
    const uint64_t unbound = read_u64(&slot);
    if (unbound && unbound <= instruction_end(instruction) && code_at(analysis->code, unbound) &&
        probe_entry(analysis->code, unbound, NULL) == PROBE_UNDECIDED)
        analysis_flow_to(analysis, unbound, machine, via);
}

// Returns whether the next instruction follows for sure.
static bool run_instruction(struct analysis *analysis, const struct instruction *instruction,
                            struct machine *machine, uint64_t via)
{
    const uint64_t next = instruction_end(instruction);
    const bool may_not_return = instruction->flow == FLOW_CALL ||
                                (instruction->flow == FLOW_SYSCALL && machine_exits(machine));
    code_run(analysis->code, machine, instruction);
    if (may_not_return) {
        if (instruction->flow == FLOW_CALL)
            add_seed(analysis, machine, false);
        vector_push(&analysis->deferred,
                    (struct edge){next, code_skip_padding(analysis->code, next), via,
                                  EDGE_PAST_CALL, *machine, instruction->address});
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
        struct edge edge = {next, target, via, EDGE_FRAMELESS_JUMP, taken, instruction->address};
        if (branch_may_be_dead(analysis->code, instruction, analysis->start))
            edge.kind = EDGE_DEFAULT_CASE;
        if (edge.kind == EDGE_DEFAULT_CASE ||
            (may_leave && machine_is_balanced(&taken) && !range_contains(analysis->named, target) &&
             !node_at(analysis, target)))
            vector_push(&analysis->deferred, edge);
        else
            analysis_flow_to(analysis, target, &taken, via);
    }
    return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
           instruction->flow == FLOW_SYSCALL;
}

static void run_block(struct analysis *analysis, uint64_t block)
{
    struct node *node = hash_map_insert(&analysis->nodes, &block, sizeof block);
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
        if (!instruction ||
            (!node_at(analysis, next) && runs_into_foreign_part(analysis, next, &machine)))
            return;
        node = hash_map_insert(&analysis->nodes, &next, sizeof next);
        if (node->state) {
            analysis_flow_to(analysis, next, &machine, via);
            return;
        }
    }
}

static bool returns_here(struct analysis *analysis, const struct edge *edge)
{
    // An edge that was taken before has to pass on all that has been learned since.
    const struct node *taken = node_at(analysis, edge->from);
    if (taken && taken->state && taken->via == edge->to)
        return true;
    const struct node *known = node_at(analysis, edge->to);
    // A block that starts at a return site has no other way in that could explain another frame.
    if (edge->to == analysis->start &&
        callee_returns(analysis->code, code_at(analysis->code, edge->source)))
        return true;
    if (known && known->block)
        return node_has_frame_of(known, &edge->machine) &&
               !numbers_contain(analysis->banned, edge->to);
    return !edge_falls_out(analysis, edge);
}

static void take_deferred_edge(struct analysis *analysis)
{
    // By kind, and then in address order.
    struct edge *first = analysis->deferred.items;
    vector_each(edge, &analysis->deferred) {
        if (edge->kind != first->kind ? edge->kind < first->kind : edge->from < first->from)
            first = edge;
    }
    const struct edge edge = *first;
    *first = analysis->deferred.items[--analysis->deferred.count];

    if (edge.kind == EDGE_DEFAULT_CASE) {
        if (!edge_is_dead(analysis, &edge))
            analysis_flow_to(analysis, edge.to, &edge.machine, edge.via);
    } else if (edge.kind == EDGE_FRAMELESS_JUMP) {
        if (node_at(analysis, edge.to) ||
            (code_at(analysis->code, edge.to) && !edge_is_tail_call(analysis, &edge))) {
            analysis->has_moved |= is_far_from_start(analysis, edge.to);
            analysis_flow_to(analysis, edge.to, &edge.machine, edge.via);
        }
    } else if (returns_here(analysis, &edge)) {
        if (!hash_map_find(&analysis->earlier, &edge.to, sizeof edge.to))
            *(uint64_t *)hash_map_insert(&analysis->earlier, &edge.to, sizeof edge.to) = edge.via;
        analysis_flow_to(analysis, edge.from, &edge.machine, edge.to);
    }
}

void analysis_settle(struct analysis *analysis)
{
    while (!analysis->has_failed && (analysis->queue.count || analysis->deferred.count)) {
        if (analysis->queue.count)
            run_block(analysis, analysis->queue.items[--analysis->queue.count]);
        else
            take_deferred_edge(analysis);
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
            code_run(analysis->code, &machine, instruction);
            machine_branch(&machine, instruction, false);
            address = instruction_end(instruction);
        }
    }
}

// A call that can return is taken to, unless a jump also leads to what follows it. Dropping its
// edge would hide a loop that moves the stack pointer.
static bool may_be_banned(struct analysis *analysis, uint64_t via)
{
    const struct instruction *call = code_preceding(analysis->code, via);
    return !call || call->flow != FLOW_CALL || !callee_returns(analysis->code, call) ||
           (via != analysis->start &&
            (via == analysis->clash || is_referred_to(analysis->code, via, REFERENCE_JUMP)));
}

static uint64_t via_before(const struct analysis *analysis, uint64_t via)
{
    const uint64_t *earlier = hash_map_find(&analysis->earlier, &via, sizeof via);
    return earlier ? *earlier : 0;
}

// Of the deferred edges on the way to a disagreement, the culprit is taken to be the first that
// leads where a jump does too, with arguments still on the stack. Otherwise it is the last that
// may be banned.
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

    uint64_t culprit = 0;
    uint64_t via = analysis->blame;
    for (size_t i = 0; via && i <= analysis->earlier.count; i++) {
        const struct node *node = node_at(analysis, via);
        if ((!culprit && may_be_banned(analysis, via)) ||
            (node && value_is_from(node->sp, sp) && node->sp.offset < usual_sp &&
             is_referred_to(analysis->code, via, REFERENCE_JUMP)))
            culprit = via;
        via = via_before(analysis, via);
    }
    return culprit;
}

static bool analyse(struct code *code, uint64_t start, const struct machine *state, bool adopts,
                    instruction_visitor *visit, void *context)
{
    struct named_function named;
    if (!code_named_function(code, start, &named) || named.is_part)
        named.range = (struct range){0};

    OWNED(vector) struct numbers banned = {0};
    while (banned.count <= MAX_RESTARTS) {
        OWNED(analysis)
        struct analysis analysis = {code, start, named.range, &banned, .end = start};
        analysis.nodes.value_size = sizeof(struct node);
        analysis.earlier.value_size = sizeof(uint64_t);
        analysis_flow_to(&analysis, start, state, 0);
        analysis_settle(&analysis);
        if (adopts)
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

bool function_analyse(struct code *code, uint64_t start, instruction_visitor *visit, void *context)
{
    const struct machine entry = machine_at_entry(code->arch);
    return analyse(code, start, &entry, true, visit, context);
}

bool block_analyse(struct code *code, uint64_t start, const struct machine *state,
                   instruction_visitor *visit, void *context)
{
    return analyse(code, start, state, false, visit, context);
}
