#include "code/way_out.h"

#include "base/range.h"
#include "code/explorer.h"

#define MAX_INSTRUCTIONS 2000
#define MAX_BEFORE_CALL 8
#define WORD 8

// A path's marks.
enum {
    HAS_CALLED = 1 << 0, // Or starts after a call. One that never returns is followed by anything.
    MOVED_FRAMES = 1 << 1, // It has set the frame pointer from the stack pointer, or loaded it.
};

struct search {
    const struct generated_code *code;
    struct instruction decoded;
    uint64_t after_dispatch_load; // The end of the last instruction that loaded from its base.
    struct way_out best;          // Its last three fields are about all paths.
};

// The caller's state if the path were to return now.
static struct way_out leave_now(const struct path *path, enum way_kind kind)
{
    const struct arch *arch = path->machine.arch;
    struct way_out way = {kind, machine_return_address(&path->machine),
                          .has_record = path->marks & MOVED_FRAMES};
    memcpy(way.registers, path->machine.registers, sizeof way.registers);
    way.registers[arch->sp] = value_plus(way.registers[arch->sp], arch->entry_cfa_offset);
    return way;
}

// The caller's state if the path were to take down the frame record at an address, and return.
static struct way_out leave_record(const struct machine *machine, struct value record)
{
    struct way_out way = {WAY_RECORD, machine_load(machine, value_plus(record, WORD)),
                          .has_record = true};
    way.registers[machine->arch->calls.frame_pointer] = machine_load(machine, record);
    way.registers[machine->arch->sp] = value_plus(record, 2 * WORD);
    return way;
}

// The caller's state if the path were at a place for which a rule holds.
static struct way_out leave_by_rule(const struct machine *machine, const struct rule *rule)
{
    const struct value cfa = value_plus(machine->registers[rule->cfa.base], rule->cfa.offset);
    struct way_out way = {WAY_RETURNS,
                          machine_load(machine, value_plus(cfa, rule->return_address.offset)),
                          .is_by_dispatch = true};
    memcpy(way.registers, machine->registers, sizeof way.registers);
    for (const struct location *saved = rule->saved; saved < rule->saved + rule->saved_count;
         saved++)
        way.registers[saved->target] = saved->kind == LOCATION_SLOT
                                           ? machine_load(machine, value_plus(cfa, saved->offset))
                                           : (struct value){.kind = VALUE_UNKNOWN};
    way.registers[machine->arch->sp] = cfa;
    return way;
}

// Whether a rule can say it.
static bool is_usable(struct value value)
{
    return value.kind != VALUE_UNKNOWN && value.kind != VALUE_RESULT &&
           value.base < MAX_REGISTERS && value.offset == (int32_t)value.offset;
}

// Arguments that are pushed beneath the return address are not yet part of the caller's frame, and
// those that are popped by their count leave its stack pointer unknown.
static void settle_sp(const struct arch *arch, struct way_out *way)
{
    struct value *sp = &way->registers[arch->sp];
    const struct value slot = way->return_address;
    const struct value lowest = slot.kind == VALUE_LOADED
                                    ? value_plus(value_sum(slot.base, slot.offset), WORD)
                                    : value_sum(arch->sp, 0);
    way->is_sp_exact = way->kind != WAY_RECORD;
    if (sp->kind != VALUE_SUM || !is_usable(*sp) ||
        (sp->base == lowest.base && sp->offset < lowest.offset)) {
        *sp = lowest;
        way->is_sp_exact = false;
    }
}

static void offer(struct search *search, struct way_out way)
{
    const struct arch *arch = search->code->arch;
    if (way.kind <= search->best.kind || !is_usable(way.return_address) ||
        !is_usable(way.registers[arch->calls.frame_pointer]))
        return;
    settle_sp(arch, &way);
    for (uint8_t number = 0; number < arch->pc; number++) {
        if (!is_usable(way.registers[number]))
            way.registers[number] = (struct value){.kind = VALUE_UNKNOWN};
    }
    way.calls = search->best.calls;
    way.may_return_by_jump = search->best.may_return_by_jump;
    search->best = way;
}

// Code that has called without a frame record has kept its stack aligned, as the C ABI asks. The
// arguments that a return pops count as the caller's.
static void note_return(struct search *search, const struct path *path)
{
    const struct way_out way = leave_now(path, WAY_RETURNS);
    const int64_t size = way.registers[search->code->arch->sp].offset;
    if (path->marks != HAS_CALLED || (size > 0 && size % 16 == 0))
        offer(search, way);
}

// By the time of a call or a jump, a frame that is being built is whole.
static void note_frame(struct search *search, const struct machine *machine)
{
    const uint8_t fp = machine->arch->calls.frame_pointer;
    const struct value record = machine->registers[fp];
    if (record.kind == VALUE_SUM && !value_equal(record, value_sum(fp, 0)))
        offer(search, leave_record(machine, record));
}

// An interpreter returns by popping its return address and jumping to it. Once that is in a
// register, the jump looks like any other.
static void note_indirect_jump(struct search *search, const struct path *path, struct value target)
{
    note_frame(search, &path->machine);
    if (path->marks)
        return;
    struct way_out way = leave_now(path, WAY_JUMPS);
    if (target.kind == VALUE_LOADED && target.base == search->code->arch->sp) {
        way.kind = WAY_RECORD;
        way.return_address = target;
    }
    search->best.may_return_by_jump |= target.kind == VALUE_SUM;
    offer(search, way);
}

// Looks at what an instruction that was just run has done to the frame pointer.
static void note_frame_pointer(struct search *search, struct explorer *explorer)
{
    struct path *path = &explorer->path;
    const uint8_t sp = path->machine.arch->sp;
    const uint8_t fp = path->machine.arch->calls.frame_pointer;
    const struct value now = path->machine.registers[fp];
    for (size_t i = 0; i < explorer->instruction->operation_count; i++) {
        const struct operation *operation = &explorer->instruction->operations[i];
        if (operation->to != fp || path->marks & MOVED_FRAMES)
            continue;
        if (operation->kind == OPERATION_ADD && operation->from == sp) {
            if (path->marks & HAS_CALLED) // The path has run into another function.
                explorer->goes_on = false;
            path->marks |= MOVED_FRAMES;
        } else if (now.kind == VALUE_LOADED && (now.base == fp || now.base == sp)) {
            offer(search, leave_record(&path->machine, value_sum(now.base, now.offset)));
            path->marks |= MOVED_FRAMES;
        }
    }
}

// After a call. Only a dispatch has any use for the value.
static void note_result(const struct generated_code *code, struct machine *machine)
{
    if (code->dispatch)
        machine->registers[code->arch->calls.result] = (struct value){.kind = VALUE_RESULT};
}

// For an instruction that has yet to run.
static bool dispatches(struct search *search, const struct instruction *instruction,
                       const struct machine *machine)
{
    const struct dispatch *dispatch = search->code->dispatch;
    const bool follows_load = search->after_dispatch_load == instruction->address;
    const struct operation load = instruction_access(instruction, OPERATION_LOAD);
    const bool loads = load.kind == OPERATION_LOAD &&
                       (load.from == dispatch->base || load.other == dispatch->base);
    search->after_dispatch_load = loads ? instruction_end(instruction) : 0;
    if (range_contains(dispatch->loop, instruction->address))
        return true;
    if (instruction->flow != FLOW_JUMP || !instruction->is_indirect)
        return false;
    struct machine after = *machine;
    const struct value target = machine_transfer(&after, instruction);
    return loads || follows_load ||
           (dispatch->jumps_to_result &&
            (target.kind == VALUE_RESULT ||
             value_equal(target, value_sum(machine->arch->calls.result, 0))));
}

static void step(struct search *search, struct explorer *explorer)
{
    const struct instruction *instruction = explorer->instruction;
    struct path *path = &explorer->path;
    if (search->code->dispatch && dispatches(search, instruction, &path->machine))
        offer(search, leave_by_rule(&path->machine, &search->code->dispatch->frame));
    if (instruction->flow == FLOW_RETURN)
        note_return(search, path);
    if (instruction->flow == FLOW_CALL) {
        note_frame(search, &path->machine);
        search->best.calls |= !(path->marks & MOVED_FRAMES);
        path->marks |= HAS_CALLED;
    }
    explorer_run(explorer);
    note_frame_pointer(search, explorer);
    if (instruction->flow == FLOW_CALL)
        note_result(search->code, &path->machine);
    // An interpreter's code can go straight on for long, but many of its branches lead out of it.
    if (search->code->dispatch && instruction->flow == FLOW_BRANCH && explorer->goes_on) {
        explorer_add(explorer, path);
        explorer->goes_on = false;
    }
    if (instruction->flow == FLOW_JUMP && instruction->is_indirect)
        note_indirect_jump(search, path, path->machine.registers[instruction->through]);
}

static const struct instruction *decode(void *context, uint64_t address)
{
    struct search *search = context;
    const struct generated_code *code = search->code;
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    size_t size = sizeof bytes;
    if (!code->read(code->context, address, bytes, size)) {
        size = smaller(size, MEMORY_PAGE - address % MEMORY_PAGE);
        if (!code->read(code->context, address, bytes, size))
            return NULL;
    }
    return decoder_decode(code->decoder, reader_of(bytes, size, address), &search->decoded)
               ? &search->decoded
               : NULL;
}

static bool is_call_next(struct search *search, uint64_t address)
{
    const struct arch *arch = search->code->arch;
    const uint64_t frame = register_bit(arch->sp) | register_bit(arch->calls.frame_pointer);
    const struct instruction *instruction;
    for (uint32_t i = 0; i < MAX_BEFORE_CALL && (instruction = decode(search, address)); i++) {
        if (instruction->flow != FLOW_NEXT || instruction->dereferenced & frame)
            return instruction->flow == FLOW_CALL;
        address = instruction_end(instruction);
    }
    return false;
}

struct way_out find_way_out(const struct generated_code *code, uint64_t pc, bool is_exact)
{
    const struct arch *arch = code->arch;
    struct path start = {pc, {.arch = arch, .tracking = TRACK_STACK}, is_exact ? 0 : HAS_CALLED};
    for (uint8_t number = 0; number < arch->pc; number++) {
        if (is_exact || number == arch->sp || number == arch->calls.frame_pointer)
            start.machine.registers[number] = value_sum(number, 0);
    }

    if (!is_exact)
        note_result(code, &start.machine);

    struct search search = {.code = code};
    OWNED(explorer)
    struct explorer explorer = {decode, &search, COVER_INSTRUCTIONS,
                                .steps_left = MAX_INSTRUCTIONS};
    explorer_add(&explorer, &start);
    while (search.best.kind != WAY_RETURNS && explorer_next(&explorer)) {
        if (explorer.instruction)
            step(&search, &explorer);
    }
    search.best.is_call_next = is_call_next(&search, pc);
    return search.best;
}
