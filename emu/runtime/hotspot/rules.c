#include "runtime/hotspot/rules.h"

#include "code/way_back.h"
#include "runtime/hotspot/scopes.h"
#include "table/way_rule.h"

#define LONGEST_BARRIER 512
#define LONGEST_RUN (4U << 20) // In bytes of code.

// The interpreter's conventions, which the JVM's tables leave out. Registers go by their DWARF
// numbers.
struct hotspot_arch {
    uint8_t bytecode_register;
    uint8_t sender_sp_registers[2]; // On entry to an interpreted method: in Java 17, and later.
    int32_t bytecode_slot;     // From the frame pointer. It is the last but one of the fixed part.
    uint64_t code_alignment;   // Unless the JVM has an option for it.
    const char *barrier_start; // See find_entry_barrier; may be NULL.
};

DECLARE_PER_ARCH(hotspot_arch)
const struct hotspot_arch hotspot_arch_amd64 = {
    13, {13, 13}, -64, 32, "\x68\xff\xff\xff\xff\x55\x48\x8b\xec"};
const struct hotspot_arch hotspot_arch_arm64 = {22, {13, 19}, -72, 64, NULL};

// One question to a rule_maker.
struct query {
    struct rule_maker *maker;
    struct vm *vm;
    const struct arch *arch;
    const struct blob *blob;
    uint64_t pc;
    bool is_exact;
};

static const struct rule stop = {RULE_HOTSPOT, .end = END_ANONYMOUS_CODE, .source = SOURCE_HOTSPOT};

// Java code saves no register for its caller but the frame pointer.
static struct rule rule_of(const struct query *query, const struct way_out *way)
{
    const struct arch *arch = query->arch;
    struct way_out bare = {.return_address = way->return_address};
    bare.registers[arch->sp] = way->registers[arch->sp];
    bare.registers[arch->calls.frame_pointer] = way->registers[arch->calls.frame_pointer];
    struct rule rule = rule_of_way_out(arch, &bare);
    rule.kind = RULE_HOTSPOT;
    rule.source = SOURCE_HOTSPOT;
    return rule;
}

static struct rule rule_in_state(const struct query *query, const struct machine *state)
{
    struct way_out way;
    return find_way_back(state, &way) ? rule_of(query, &way) : stop;
}

static struct rule rule_in_frame(const struct query *query)
{
    const struct machine state = machine_in_frame(query->arch, query->blob->frame_size);
    return query->blob->frame_size ? rule_in_state(query, &state) : stop;
}

// Runs the code from `start`, where it has the state that `way` says.
static bool run_from(const struct query *query, uint64_t start, struct way_in way,
                     struct machine *out)
{
    OWNED(vector) struct buffer code = {0};
    if (query->pc - start > LONGEST_RUN)
        return false;
    vm_read_bytes(query->vm, start, query->pc - start, &code);
    way.code = reader_of(code.items, code.count, start);
    return !query->vm->has_failed && run_to(query->maker->decoder, &way, query->pc, out);
}

static struct rule rule_after_run(const struct query *query, uint64_t start, struct way_in way)
{
    struct machine state;
    return run_from(query, start, way, &state) ? rule_in_state(query, &state) : stop;
}

// The blob is a row of stubs, which are all entered in one state.
static struct rule rule_in_stubs(const struct query *query, struct machine entry)
{
    return rule_after_run(query, query->blob->code.start,
                          (struct way_in){.start = entry, .elsewhere = &entry});
}

static struct site_rules rules_in_method(const struct query *query)
{
    const struct blob *blob = query->blob;
    const struct nmethod *nmethod = &blob->nmethod;
    const struct machine entry = machine_after_call(query->arch);
    if (!blob->frame_size) // An intrinsic that only jumps on.
        return (struct site_rules){.rule = rule_in_stubs(query, entry)};
    struct site_rules rules = {.rule = rule_in_frame(query)};
    if (!query->is_exact &&
        (query->pc == nmethod->deopt_handlers[0] || query->pc == nmethod->deopt_handlers[1])) {
        rules.rule.runtime.action = HOTSPOT_DEOPTIMIZED;
        rules.site.offset = nmethod->original_pc_at;
        return rules;
    }
    struct pc_record record;
    if (!query->is_exact && pc_record_find(query->vm, blob, query->pc, &record) &&
        record.address == query->pc)
        return rules;

    const struct machine body = machine_in_frame(query->arch, blob->frame_size);
    // The stubs after a method's own code are entered by its calls.
    const bool is_own = query->pc < nmethod->stubs + !query->is_exact;
    const struct way_in way = {
        .start = body, .elsewhere = is_own ? &body : NULL, .other_entry = nmethod->osr_entry};
    rules.rule = query->pc < blob->frame_complete
                     ? rule_in_stubs(query, entry)
                     : rule_after_run(query, blob->frame_complete, way);
    return rules;
}

// Its caller's stack pointer is in a register, since an adapter may have moved the real one.
static struct machine entering_interpreter(const struct query *query)
{
    const struct arch *arch = query->arch;
    struct machine machine = machine_after_call(arch);
    const struct value return_address = machine_return_address(&machine);
    machine.cell_count = 0;
    machine.registers[arch->sp] = value_sum(arch->sp, 0);
    if (pushes_return_address(arch))
        machine_store(&machine, machine.registers[arch->sp], return_address);
    machine.registers[PER_ARCH(hotspot_arch, arch)->sender_sp_registers[query->vm->version > 17]] =
        value_sum(CALLER_SP, 0);
    return machine;
}

static uint64_t code_alignment(const struct query *query)
{
    struct rule_maker *maker = query->maker;
    if (!maker->code_alignment) {
        const uint64_t flag = vm_find_flag(query->vm, "CodeEntryAlignment");
        const uint64_t value = flag ? vm_read(query->vm, flag, sizeof(uint32_t))
                                    : PER_ARCH(hotspot_arch, query->arch)->code_alignment;
        maker->code_alignment = query->vm->has_failed ? 0 : value;
    }
    return maker->code_alignment;
}

// Whether the frame pointer is that of a frame whose method and bytecode pointer are in place. In
// an entry they are by its first call, and once the slot beneath them has been written.
static bool has_method(const struct query *query, const struct codelet *codelet,
                       const struct machine *state)
{
    const struct value fp = state->registers[query->arch->calls.frame_pointer];
    const struct value sp = state->registers[query->arch->sp];
    if (!value_equal(machine_load(state, value_plus(fp, HOTSPOT_SENDER_SP)),
                     value_sum(CALLER_SP, 0)))
        return false;
    return !codelet->is_entry || !query->is_exact ||
           (pushes_return_address(query->arch) &&
            (sp.base != fp.base ||
             sp.offset - fp.offset < PER_ARCH(hotspot_arch, query->arch)->bytecode_slot));
}

static struct site_rules rules_in_interpreter(const struct query *query)
{
    const struct hotspot_arch *own = PER_ARCH(hotspot_arch, query->arch);
    const struct machine body = machine_at_record(query->arch, HOTSPOT_SENDER_SP);
    struct codelet codelet;
    if (!codelet_find(query->vm, code_alignment(query), query->pc, &codelet))
        return (struct site_rules){.rule = stop};
    const struct way_in way = codelet.is_entry
                                  ? (struct way_in){.start = entering_interpreter(query)}
                                  : (struct way_in){.start = body, .elsewhere = &body};
    struct machine state;
    if (!run_from(query, codelet.code.start, way, &state))
        return (struct site_rules){.rule = stop};
    struct site_rules rules = {{.offset = own->bytecode_slot},
                               .rule = rule_in_state(query, &state)};
    if (has_method(query, &codelet, &state))
        rules.rule.runtime = (struct runtime_step){HOTSPOT_INTERPRETED, own->bytecode_register};
    return rules;
}

static bool read_code(void *runtime, uint64_t address, void *out, size_t size)
{
    return runtime_read(runtime, address, out, size);
}

// The barrier at a method's entry saves and loads its frame pointer like any register, so running
// on from within it shows no way out. It is known by its first bytes. 0 if the address is not in
// it.
static uint64_t find_entry_barrier(const struct query *query)
{
    const char *start = PER_ARCH(hotspot_arch, query->arch)->barrier_start;
    const uint64_t from = larger(query->blob->code.start, query->pc - LONGEST_BARRIER);
    OWNED(vector) struct buffer code = {0};
    if (start)
        vm_read_bytes(query->vm, from, query->pc - from, &code);
    const uint8_t *found = code.count ? memmem(code.items, code.count, start, strlen(start)) : NULL;
    return found ? from + (uint64_t)(found - code.items) : 0;
}

// Nothing says where such a routine starts, but it returns.
static struct rule rule_in_routine(const struct query *query)
{
    const struct generated_code code = {query->arch, query->maker->decoder, read_code,
                                        .context = query->vm->runtime};
    const struct way_out way = find_way_out(&code, query->pc, query->is_exact);
    if (way.kind == WAY_RETURNS && way.is_sp_exact)
        return rule_of(query, &way);
    const uint64_t barrier = find_entry_barrier(query);
    return barrier ? rule_after_run(query, barrier,
                                    (struct way_in){.start = machine_after_call(query->arch)})
                   : stop;
}

static struct rule rule_in_stub(const struct query *query)
{
    const struct blob *blob = query->blob;
    const struct machine entry = machine_after_call(query->arch);
    if (blob_is_named(blob, "vtable") || blob_is_named(blob, "InlineCacheBuffer"))
        return rule_in_state(query, &entry);
    if (blob_is_named(blob, "I2C/C2I"))
        return rule_in_stubs(query, entry);
    if (blob_is_named(blob, "MethodHandles"))
        return rule_in_stubs(query, entering_interpreter(query));
    if (blob_is_named(blob, "unwind_exception")) // A method jumps there in place of its return.
        return rule_after_run(query, blob->code.start, (struct way_in){.start = entry});
    if (!blob->frame_size)
        return rule_in_routine(query);
    // No call leads to these. They make up a frame, which is whole by the time that they call.
    if (blob_is_named(blob, "safepoint") || blob_is_named(blob, "exception"))
        return query->is_exact ? stop : rule_in_frame(query);
    return rule_after_run(query, blob->code.start, (struct way_in){.start = entry});
}

struct site_rules hotspot_rules(struct rule_maker *maker, const struct blob *blob, uint64_t pc,
                                bool is_exact)
{
    const struct query query = {maker, maker->vm, maker->vm->runtime->space->arch,
                                blob,  pc,        is_exact};
    struct site_rules rules = {.rule = stop};
    if (blob && blob->is_method)
        rules = rules_in_method(&query);
    else if (blob && strcmp(blob->name.text, "Interpreter") == 0)
        rules = rules_in_interpreter(&query);
    else if (blob)
        rules.rule = rule_in_stub(&query);
    if (maker->vm->has_failed)
        rules.rule = stop;
    rules.chain_rule = rules.rule;
    return rules;
}
