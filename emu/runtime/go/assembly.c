#include "runtime/go/assembly.h"

#include "bpf/runtime/go_layout.h"
#include "code/function.h"
#include "runtime/go/arch.h"
#include "table/state_rule.h"

// The functions that switch stacks are a tenth of this.
#define MAX_SWITCH_SIZE 4096

struct listing VECTOR_OF(struct instruction);

// One function whose rules are being learned. Most switch stacks.
struct switcher {
    const struct gopclntab *table;
    struct code *code;
    const struct go_function *function;
    enum go_role role;
    struct learned *learned;
    struct listing listing;
    uint16_t curg_offset;
};

// Decodes a function into a listing, which stays empty if the code is not all there.
static void list_function(struct code *code, const struct go_function *function,
                          struct listing *out)
{
    const struct range range = function->range;
    struct reader bytes;
    if (range.end - range.start > MAX_SWITCH_SIZE ||
        failed(elf_file_view(code->module->file, range.start, range.end - range.start, &bytes)))
        return;
    for (uint64_t address = range.start; address < range.end;) {
        const struct instruction *instruction = code_at(code, address);
        if (!instruction && !code->arch->instruction_size) {
            out->count = 0;
            return;
        }
        // arm64's UNDEF is no instruction at all.
        vector_push(out, instruction ? *instruction
                                     : (struct instruction){address, code->arch->instruction_size,
                                                            .flow = FLOW_TRAP});
        address = instruction_end(vector_last(out));
    }
}

// The last that systemstack reads of g.m is the goroutine to go back to.
uint16_t go_find_curg_offset(const struct gopclntab *table, struct code *code)
{
    struct go_function systemstack;
    OWNED(vector) struct listing listing = {0};
    if (gopclntab_function_named(table, "runtime.systemstack", GO_ASSEMBLY, &systemstack))
        list_function(code, &systemstack, &listing);
    for (size_t i = listing.count; i-- > 1;) {
        const struct operation m = instruction_access(&listing.items[i - 1], OPERATION_LOAD);
        const struct operation field = instruction_access(&listing.items[i], OPERATION_LOAD);
        if (m.from != REGISTER_NONE && m.value == GO_G_M && field.from == m.to)
            return field.value == (uint16_t)field.value ? (uint16_t)field.value : 0;
    }
    return 0;
}

// Where in a gobuf morestack saves its caller's link register. 0 if it is not found.
static int32_t find_link_offset(const struct go_arch *go, const struct listing *morestack)
{
    vector_each(instruction, morestack) {
        const struct operation store = instruction_access(instruction, OPERATION_STORE);
        if (store.from == go->g && store.other == go->morestack_link)
            return (int32_t)(store.value - GO_G_SCHED);
    }
    return 0;
}

static bool adjusts(const struct operation *operation, uint8_t sp)
{
    return operation->kind == OPERATION_ADD && operation->to == sp && operation->from == sp &&
           operation->other == REGISTER_NONE;
}

// What an instruction adds to the stack pointer.
static int64_t adjustment_of(const struct instruction *instruction, uint8_t sp)
{
    int64_t sum = 0;
    for (size_t i = 0; i < instruction->operation_count; i++)
        sum += adjusts(&instruction->operations[i], sp) ? instruction->operations[i].value : 0;
    return sum;
}

// Whether an instruction sets the stack pointer in any other way.
static bool moves_stack(const struct instruction *instruction, uint8_t sp)
{
    bool moves = instruction->clobbered & register_bit(sp);
    for (size_t i = 0; i < instruction->operation_count; i++)
        moves |= instruction->operations[i].to == sp && !adjusts(&instruction->operations[i], sp);
    return moves;
}

static int32_t frame_size_at(const struct switcher *switcher, size_t index)
{
    struct go_values sizes = gopclntab_frame_sizes(switcher->table, switcher->function);
    return go_values_seek(&sizes, switcher->listing.items[index].address) ? sizes.value : -1;
}

static void learn_at(const struct switcher *switcher, size_t index, struct rule rule)
{
    const struct instruction *instruction = &switcher->listing.items[index];
    learned_add(switcher->learned,
                (struct range){instruction->address, instruction_end(instruction)}, &rule);
}

static struct rule rule_at_home(const struct switcher *switcher, int64_t frame_size)
{
    const struct arch *arch = switcher->code->arch;
    struct rule rule = go_rule_for_size(arch, frame_size);
    if (rule.kind == RULE_STEP && switcher->role == ROLE_MORESTACK && !pushes_return_address(arch))
        rule_save(&rule, (struct location){link_register(arch), LOCATION_VALUE,
                                           PER_ARCH(go_arch, arch)->morestack_link, .offset = 0});
    return rule;
}

static struct rule after_switch(const struct switcher *switcher, enum go_action action,
                                struct rule rule)
{
    if (rule.kind != RULE_STEP || !switcher->curg_offset)
        return rule_stop(END_NO_RULE, SOURCE_GO);
    rule.kind = RULE_GO;
    rule.runtime = (struct runtime_step){(uint16_t)action, switcher->curg_offset};
    return rule;
}

// The unwinder points the stack pointer at the goroutine's gobuf.
static struct rule rule_having_left(const struct switcher *switcher)
{
    const struct arch *arch = switcher->code->arch;
    if (switcher->role == ROLE_GOGO)
        return rule_stop(END_STACK_SWITCH, SOURCE_GO);
    struct rule rule = {
        .kind = RULE_STEP,
        .flags = RULE_CHANGES_STACK,
        .source = SOURCE_GO,
        .cfa = {.kind = CFA_DEREF, .base = arch->sp, .offset = GO_GOBUF_SP},
        .return_address = {.kind = LOCATION_SLOT, .base = arch->sp, .offset = GO_GOBUF_PC},
    };
    const int32_t link = find_link_offset(PER_ARCH(go_arch, arch), &switcher->listing);
    if (switcher->role == ROLE_MORESTACK && !pushes_return_address(arch) && link)
        rule_save(&rule,
                  (struct location){link_register(arch), LOCATION_SLOT, arch->sp, .offset = link});
    return after_switch(switcher, GO_TO_SAVED, rule);
}

// On arm64 mcall and morestack have no frame, so a call loses their link register. They have saved
// it by the time that they call save_g.
static bool calls_save_g(const struct switcher *switcher, const struct instruction *instruction)
{
    struct go_function callee;
    return instruction->flow == FLOW_CALL && !instruction->is_indirect &&
           gopclntab_function_at(switcher->table, instruction->target, &callee) &&
           strcmp(callee.name, "runtime.save_g") == 0;
}

// Learns a function that does not come back from the other stack.
static void learn_departure(const struct switcher *switcher)
{
    bool has_left = false;
    for (size_t i = 0; i < switcher->listing.count; i++) {
        const struct instruction *instruction = &switcher->listing.items[i];
        has_left |= calls_save_g(switcher, instruction);
        learn_at(switcher, i,
                 has_left ? rule_having_left(switcher)
                          : rule_at_home(switcher, frame_size_at(switcher, i)));
        has_left |= moves_stack(instruction, switcher->code->arch->sp);
    }
}

// asmcgocall, when it is on the system stack already, only aligns it and keeps the old stack
// pointer in a slot of its frame. Until that is stored it is in a register.
static void learn_realigned(const struct switcher *switcher, size_t first, size_t last,
                            int64_t slot)
{
    const struct arch *arch = switcher->code->arch;
    for (size_t stored = first; stored <= last; stored++) {
        const struct operation store =
            instruction_access(&switcher->listing.items[stored], OPERATION_STORE);
        if (store.from != arch->sp || store.value != slot || store.other >= arch->pc)
            continue;
        for (size_t i = first; i <= last; i++) {
            struct rule rule = rule_at_home(switcher, frame_size_at(switcher, i));
            if (i <= stored)
                rule.cfa.base = store.other;
            else
                rule.cfa = (struct cfa){CFA_DEREF, arch->sp, .offset = (int32_t)store.value,
                                        .addend = rule.cfa.offset};
            learn_at(switcher, i, rule);
        }
        return;
    }
}

// The instructions that run on the other stack; the last of them moves back.
static void learn_away(const struct switcher *switcher, size_t first, size_t last)
{
    const struct operation reload =
        instruction_access(&switcher->listing.items[last - 1], OPERATION_LOAD);
    if (reload.from == switcher->code->arch->sp) {
        learn_realigned(switcher, first, last, reload.value);
        return;
    }
    const enum go_action action = switcher->role == ROLE_CALLBACK ? GO_TO_SYSTEM : GO_TO_GOROUTINE;
    for (size_t i = first; i <= last; i++)
        learn_at(
            switcher, i,
            after_switch(switcher, action, rule_at_home(switcher, frame_size_at(switcher, i))));
}

// The table leaves out some of what assembly adds to the stack pointer.
static void learn_home(const struct switcher *switcher, size_t first, size_t last)
{
    int64_t frame_size = first <= last ? frame_size_at(switcher, first) : 0;
    for (size_t i = first; i <= last; i++) {
        learn_at(switcher, i, rule_at_home(switcher, frame_size));
        frame_size -= adjustment_of(&switcher->listing.items[i], switcher->code->arch->sp);
    }
}

static void learn_stretch(const struct switcher *switcher, size_t first, size_t last)
{
    size_t leaves = last;
    size_t returns = last;
    for (size_t i = first; i < last; i++) {
        if (moves_stack(&switcher->listing.items[i], switcher->code->arch->sp)) {
            leaves = smaller(leaves, i);
            returns = i;
        }
    }
    learn_home(switcher, first, leaves);
    if (leaves < returns) {
        learn_away(switcher, leaves + 1, returns);
        learn_home(switcher, returns + 1, last);
    }
}

// A function that does come back is read as stretches that each end in a jump or a return. None has
// a branch into or out of the part that is on the other stack.
static void learn_excursions(const struct switcher *switcher)
{
    for (size_t first = 0, last = 0; last < switcher->listing.count; last++) {
        const enum flow flow = switcher->listing.items[last].flow;
        if (flow == FLOW_JUMP || flow == FLOW_RETURN || flow == FLOW_TRAP) {
            learn_stretch(switcher, first, last);
            first = last + 1;
        }
    }
}

// Irregular functions that call the vDSO or C move to the system stack, and keep their frame in a
// register.
static void learn_irregular(void *context, const struct instruction *instruction,
                            const struct machine *before)
{
    const struct switcher *switcher = context;
    struct rule rule;
    if (!range_contains(switcher->function->range, instruction->address) ||
        !rule_from_state(switcher->code, instruction, before, &rule))
        return;
    if (rule.kind == RULE_STEP && rule.cfa.base != switcher->code->arch->sp)
        rule.flags |= RULE_CHANGES_STACK;
    learned_add(switcher->learned,
                (struct range){instruction->address, instruction_end(instruction)}, &rule);
}

void go_learn(const struct gopclntab *table, const struct go_function *function, enum go_role role,
              struct code *code, struct learned *learned)
{
    struct switcher switcher = {table, code, function, role, .learned = learned};
    if (role == ROLE_IRREGULAR) {
        function_analyse(code, function->range.start, learn_irregular, &switcher);
    } else {
        switcher.curg_offset = go_find_curg_offset(table, code);
        list_function(code, function, &switcher.listing);
        if (role == ROLE_SYSTEM_CALLER || role == ROLE_CALLBACK)
            learn_excursions(&switcher);
        else
            learn_departure(&switcher);
        free(switcher.listing.items);
    }
    code_forget(code);
}
