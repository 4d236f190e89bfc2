#include "runtime/go/rules.h"

#include "runtime/go/arch.h"
#include "runtime/go/assembly.h"

struct go_provider {
    struct provider provider;
    struct gopclntab table;
};

static const struct {
    const char *name;
    enum go_role role;
    bool is_assembly; // If so, a wrapper may have the same name.
} known_functions[] = {
    {"_rt0_amd64", ROLE_BOTTOM, true},
    {"_rt0_amd64_linux", ROLE_BOTTOM, true},
    {"_rt0_arm64", ROLE_BOTTOM, true},
    {"_rt0_arm64_linux", ROLE_BOTTOM, true},
    {"runtime.sigreturn", ROLE_SIGRETURN, true},
    {"runtime.sigreturn__sigaction", ROLE_SIGRETURN, true},

    {"runtime.asyncPreempt", ROLE_INJECTED, true},
    {"runtime.debugCallV2", ROLE_INJECTED, true},
    {"runtime.sigpanic0", ROLE_INJECTED, true},
    {"runtime.sigpanic", ROLE_INJECTED, false},
    {"runtime.(*sigctxt).preparePanic", ROLE_INJECTOR, false},
    {"runtime.(*sigctxt).pushCall", ROLE_INJECTOR, false},
    {"runtime.doSigPreempt", ROLE_INJECTOR, false},

    {"runtime.coroswitch_m", ROLE_SCHEDULER, false},
    {"runtime.execute", ROLE_SCHEDULER, false},
    {"runtime.recovery", ROLE_SCHEDULER, false},
    {"runtime.schedule", ROLE_SCHEDULER, false},

    // C calls these, and needs its registers back. Go code preserves none.
    {"_cgo_topofstack", ROLE_IRREGULAR, true},
    {"_rt0_amd64_lib", ROLE_IRREGULAR, true},
    {"_rt0_arm64_lib", ROLE_IRREGULAR, true},
    {"_rt0_arm64_linux_lib", ROLE_IRREGULAR, true},
    {"crosscall2", ROLE_IRREGULAR, true},
    {"runtime.racecallbackthunk", ROLE_IRREGULAR, true},
    {"runtime.sigprofNonGoWrapper", ROLE_IRREGULAR, true},
    {"runtime.sigtramp", ROLE_IRREGULAR, true},
    {"setg_gcc", ROLE_IRREGULAR, true},
    {"sigprofNonGoWrapper", ROLE_IRREGULAR, true},
    // On arm64 it uses the slot of its return address for a temporary.
    {"internal/chacha8rand.block", ROLE_IRREGULAR, true},
    // These return twice.
    {"runtime.clone", ROLE_IRREGULAR, true},
    {"syscall.rawVforkSyscall", ROLE_IRREGULAR, true},

    {"runtime.asmcgocall", ROLE_SYSTEM_CALLER, true},
    {"runtime.systemstack", ROLE_SYSTEM_CALLER, true},
    {"runtime.cgocallback", ROLE_CALLBACK, true},
    {"runtime.mcall", ROLE_MCALL, true},
    {"runtime.morestack", ROLE_MORESTACK, true},
    {"runtime.morestack_noctxt", ROLE_MORESTACK, true},
    {"gogo", ROLE_GOGO, true},
};

enum go_role go_role_of(const struct gopclntab *table, const struct go_function *function)
{
    const bool is_assembly = function->flags & GO_ASSEMBLY;
    for (size_t i = 0; i < COUNT_OF(known_functions); i++) {
        if (known_functions[i].is_assembly == is_assembly &&
            strcmp(known_functions[i].name, function->name) == 0)
            return known_functions[i].role;
    }
    if (function->flags & GO_TOP_FRAME)
        return ROLE_BOTTOM;
    const struct go_arch *go = PER_ARCH(go_arch, table->file->arch);
    const bool is_irregular =
        function->flags & GO_WRITES_SP ||
        (is_assembly && go->has_frame_of_its_own && go->has_frame_of_its_own(table, function));
    return is_irregular ? ROLE_IRREGULAR : ROLE_PLAIN;
}

// No goroutine's stack is larger.
#define MAX_FRAME_SIZE (1 << 30)

struct rule go_rule_for_size(const struct arch *arch, int64_t frame_size)
{
    if (frame_size < 0 || frame_size > MAX_FRAME_SIZE)
        return rule_unsupported(REASON_OFFSET_RANGE, SOURCE_GO);
    struct rule rule = rule_at_entry(arch);
    rule.source = SOURCE_GO;
    rule.cfa.offset += (int32_t)frame_size;
    if (!pushes_return_address(arch) && frame_size > 0)
        rule.return_address =
            (struct location){.kind = LOCATION_SLOT, .base = BASE_CFA, .offset = -rule.cfa.offset};
    return rule;
}

static struct rule rule_when_injected(const struct arch *arch, int32_t frame_size)
{
    const struct go_arch *go = PER_ARCH(go_arch, arch);
    const uint8_t link = link_register(arch);
    const bool has_popped_all = frame_size < 0 && frame_size == -go->injected_frame_size;
    struct rule rule = go_rule_for_size(arch, has_popped_all ? 0 : frame_size);
    if (rule.kind != RULE_STEP)
        return rule;
    rule.flags |= RULE_INTERRUPTS;
    if (has_popped_all) {
        rule.return_address.base = go->injected_jump;
        rule_save(&rule, (struct location){link, LOCATION_VALUE, link, .offset = 0});
        return rule;
    }
    if (!pushes_return_address(arch)) {
        rule_save(&rule, (struct location){link, LOCATION_SLOT, BASE_CFA, .offset = 0});
        rule_save(&rule, (struct location){arch->sp, LOCATION_VALUE, BASE_CFA,
                                           .offset = go->injected_frame_size});
    }
    // Up to Go 1.20 a fault in C code panics too, and C may have its CFA in the frame pointer.
    if (frame_size > 0)
        rule_save(&rule, (struct location){arch->calls.frame_pointer, LOCATION_SLOT, BASE_CFA,
                                           .offset = rule.return_address.offset - 8});
    return rule;
}

static struct rule rule_for_role(const struct arch *arch, enum go_role role, int32_t frame_size)
{
    if (role == ROLE_BOTTOM)
        return rule_stop(END_COMPLETE, SOURCE_GO);
    if (role == ROLE_INJECTOR)
        return rule_stop(END_STACK_SWITCH, SOURCE_GO);
    if (role == ROLE_INJECTED)
        return rule_when_injected(arch, frame_size);
    if (role == ROLE_SIGRETURN && PER_ARCH(go_arch, arch)->has_signal_trampoline)
        return rule_from_start_of_sigreturn(arch);
    struct rule rule = go_rule_for_size(arch, frame_size);
    if (role == ROLE_SCHEDULER && rule.kind == RULE_STEP) {
        rule.kind = RULE_GO;
        rule.runtime.action = GO_SCHEDULE;
    }
    return rule;
}

static const struct gopclntab *table_of(const struct provider *provider)
{
    return &((const struct go_provider *)provider)->table;
}

static uint64_t start_of_function(struct provider *provider, uint64_t number)
{
    return gopclntab_start(table_of(provider), number);
}

static void read_function(struct described_function *listed)
{
    const struct gopclntab *table = table_of(listed->provider);
    const struct go_function function = gopclntab_function(table, listed->number);
    listed->range = function.range;
    listed->kind = (uint8_t)go_role_of(table, &function);
    listed->needs_code = listed->kind >= ROLE_IRREGULAR;
}

static void extend_over_function(const struct described_function *listed, uint64_t end,
                                 struct rows *rows)
{
    const struct gopclntab *table = table_of(listed->provider);
    const struct arch *arch = table->file->arch;
    const struct go_arch *go = PER_ARCH(go_arch, arch);
    const enum go_role role = listed->kind;
    const struct go_function function = gopclntab_record(table, listed->number);
    struct go_values sizes = gopclntab_frame_sizes(table, &function);
    while (rows->cursor < end && go_values_next(&sizes)) {
        struct rule rule = rule_for_role(arch, role, sizes.value);
        // C may have called assembly, and need the frame pointer, of which the table says nothing.
        if (function.flags & GO_ASSEMBLY && role == ROLE_PLAIN && sizes.value > 0)
            rule_save(&rule,
                      (struct location){arch->calls.frame_pointer, .kind = LOCATION_UNDEFINED});
        const int32_t left = role == ROLE_PLAIN && go->second_half_of_pop
                                 ? go->second_half_of_pop(table, &sizes)
                                 : 0;
        if (left) {
            rows_extend(rows, smaller(sizes.range.end - arch->instruction_size, end), &rule);
            rule.cfa.offset = left;
            rule.return_address = arch->entry_return_address;
        }
        rows_extend(rows, smaller(sizes.range.end, end), &rule);
    }
}

static void learn_function(const struct described_function *listed, struct code *code,
                           struct learned *learned)
{
    const struct gopclntab *table = table_of(listed->provider);
    const struct go_function function = gopclntab_function(table, listed->number);
    go_learn(table, &function, listed->kind, code, learned);
}

struct provider *go_provider(struct module *module)
{
    static const struct provider_ops ops = {start_of_function, read_function, extend_over_function,
                                            .learn = learn_function};
    OWNED(heap) struct go_provider *go = NEW(struct go_provider);
    if (!gopclntab_open(module, &go->table))
        return NULL;
    go->provider = (struct provider){&ops, .count = go->table.count};
    return &TAKE(go)->provider;
}
