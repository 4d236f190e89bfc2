#include "table/corrections.h"

#include <dwarf.h>

#include "code/sigreturn.h"
#include "table/audit.h"
#include "table/infer.h"
#include "table/table.h"

// A row on its way through the corrections. Each may change the rule, and bring the end closer.
struct row {
    struct table *table;
    struct module *module;
    const struct described_function *function;
    struct range range;
    struct rule rule;
};

struct correction {
    const char *name;
    const char *reason;
    // Asked of every function in a table, so it has to say no quickly.
    bool (*applies)(const struct module *module, const struct described_function *function);
    struct error *(*correct)(struct row *row);
};

static bool is_signal_frame(const struct module *module, const struct described_function *function)
{
    (void)module;
    return function->is_signal_frame;
}

static struct error *restore_all_registers(struct row *row)
{
    const struct rule kernel = rule_in_sigreturn(row->module->file->arch);
    if (memcmp(&row->rule.cfa, &kernel.cfa, sizeof kernel.cfa) == 0 &&
        memcmp(&row->rule.return_address, &kernel.return_address, sizeof(struct location)) == 0)
        row->rule.flags |= RULE_SIGCONTEXT;
    return NULL;
}

static struct error *replace_frame_record(struct row *row)
{
    const struct arch *arch = row->module->file->arch;
    struct range code;
    if (arch->distrusts_trampoline_cfi &&
        sigreturn_find_in_module(row->module, row->function->range.end - 1, &code))
        row->rule = rule_in_sigreturn(arch);
    return NULL;
}

// A trampoline's FDE should start a little early, to cover its return address less 1.
static struct error *mark_returned_to(struct row *row)
{
    const uint64_t start = row->function->range.start;
    struct range code;
    if (sigreturn_find_in_module(row->module, start, &code) && code.start == start)
        row->rule = rule_from_start_of_sigreturn(row->module->file->arch);
    return NULL;
}

// glibc's resolvers on arm64 begin by saying that the return address is above the CFA, in the
// record that the PLT pushed. They pop that record, but their CFI leaves it out of the frame.
static bool omits_plt_record(const struct module *module, const struct described_function *function)
{
    const int64_t size = module->file->arch->plt_record_size;
    const struct cie *cie = function->fde.cie;
    if (size == 0 || !cie || cie->is_signal_frame)
        return false;
    struct reader code = function->fde.instructions;
    uint8_t opcode = read_u8(&code);
    // Old assemblers begin by advancing 0 bytes, and a landing pad may come first.
    while (opcode == DW_CFA_advance_loc)
        opcode = read_u8(&code);
    if (opcode == (DW_CFA_advance_loc | 1))
        opcode = read_u8(&code);
    int64_t offset = 0;
    return opcode == DW_CFA_offset_extended_sf && read_uleb128(&code) == cie->return_column &&
           !__builtin_mul_overflow(read_sleb128(&code), cie->data_alignment, &offset) &&
           offset == size - (int64_t)sizeof(uint64_t);
}

static struct error *pop_plt_record(struct row *row)
{
    const struct arch *arch = row->module->file->arch;
    if (row->rule.kind == RULE_STEP && !rule_saved(&row->rule, arch->sp))
        rule_save(&row->rule, (struct location){arch->sp, LOCATION_VALUE, BASE_CFA,
                                                .offset = arch->plt_record_size});
    return NULL;
}

static bool says_bottom_at(const struct described_function *function, uint64_t address)
{
    if (address >= function->range.end)
        return false;
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules};
    provider_fill(function, (struct range){address, address + 1}, &rows);
    return rules->rules.items[row_rule(*vector_last(&rows.packed))].end == END_COMPLETE;
}

static bool gives_entry_a_caller(const struct module *module,
                                 const struct described_function *function)
{
    const uint64_t entry = module->file->header.e_entry;
    return function->range.start == entry && function->range.end != UNKNOWN_END &&
           !says_bottom_at(function, entry);
}

// Most entry stubs are marked as the bottom only after a first instruction that is a landing pad,
// which takes no decoder to put right. A few never are.
static struct error *end_at_entry_stub(struct row *row)
{
    const uint64_t entry = row->function->range.start;
    uint64_t stub_end = entry;
    if (says_bottom_at(row->function, entry + LANDING_PAD_SIZE)) {
        stub_end += LANDING_PAD_SIZE;
    } else if (module_starts_processes(row->module)) {
        struct inference *inference = NULL;
        TRY(table_inference(row->table, &inference));
        if (inference->stub.is_recognised && inference->stub.bottom.items[0].start == entry)
            stub_end = inference->stub.bottom.items[0].end;
    }
    if (row->range.start < stub_end) {
        row->range.end = smaller(row->range.end, stub_end);
        row->rule = rule_stop(END_COMPLETE, SOURCE_CODE);
    }
    return NULL;
}

// A rule's `correction` counts these from 1, and then the kinds of fault.
static const struct correction by_data[] = {
    {"sigcontext", "a signal frame in the kernel's layout holds every register, listed or not",
     is_signal_frame, restore_all_registers},
    {"trampoline_record", "the signal trampoline's CFI can skip the interrupted frame",
     is_signal_frame, replace_frame_record},
    {"trampoline_start", "the signal trampoline's CFI starts at the address that is returned to",
     is_signal_frame, mark_returned_to},
    {"plt_record", "the CFI leaves what the PLT pushed out of the frame", omits_plt_record,
     pop_plt_record},
    {"entry_stub", "the unwind data gives the entry stub a caller", gives_entry_a_caller,
     end_at_entry_stub},
};

uint8_t correction_of_fault(const struct cfi_fault *fault)
{
    return (uint8_t)(COUNT_OF(by_data) + 1 + fault->kind);
}

bool correction_overrules(uint8_t number)
{
    return number > COUNT_OF(by_data)
               ? !fault_kind_is_licence((uint8_t)(number - COUNT_OF(by_data) - 1))
               : number > 0;
}

const char *correction_name(uint8_t number)
{
    if (number > COUNT_OF(by_data))
        return fault_kind_name((uint8_t)(number - COUNT_OF(by_data) - 1));
    return number ? by_data[number - 1].name : NULL;
}

const char *correction_reason(uint8_t number)
{
    if (number > COUNT_OF(by_data))
        return fault_kind_reason((uint8_t)(number - COUNT_OF(by_data) - 1));
    return by_data[number - 1].reason;
}

struct function_key {
    uint64_t provider;
    uint64_t number;
};

static struct function_key key_of(const struct described_function *function)
{
    return (struct function_key){(uintptr_t)function->provider, function->number};
}

void corrections_cleanup(struct corrections *corrections)
{
    hash_map_each(entry, &corrections->audited)
        vector_cleanup(entry.value);
    hash_map_cleanup(&corrections->audited);
}

// A licence lets the unwinder follow the unwind data, so whoever trusts that still needs it.
static void keep_licences(struct cfi_faults *faults)
{
    size_t kept = 0;
    vector_each(fault, faults) {
        if (fault_kind_is_licence(fault->kind))
            faults->items[kept++] = *fault;
    }
    faults->count = kept;
}

struct error *corrections_audit(struct corrections *corrections,
                                const struct described_function *function,
                                const struct cfi_faults **out)
{
    const struct function_key key = key_of(function);
    corrections->audited.value_size = sizeof(struct cfi_faults);
    struct cfi_faults *faults = hash_map_find(&corrections->audited, &key, sizeof key);
    if (!faults) {
        struct cfi_faults found = {0};
        TRY(table_find_faults(corrections->table, function, &found, NULL));
        if (corrections->are_off)
            keep_licences(&found);
        faults = hash_map_insert(&corrections->audited, &key, sizeof key);
        *faults = found;
        corrections->has_faults |= found.count > 0;
    }
    *out = faults;
    return NULL;
}

// The faults that hold in a function, or NULL if none do.
static const struct cfi_faults *corrections_in_force(const struct corrections *corrections,
                                                     const struct described_function *function)
{
    const struct function_key key = key_of(function);
    const struct cfi_faults *faults = hash_map_find(&corrections->audited, &key, sizeof key);
    return faults && faults->count ? faults : NULL;
}

const struct cfi_fault *faults_find(const struct cfi_faults *faults, uint64_t address)
{
    const size_t rank = vector_rank(faults, address);
    return rank && address < faults->items[rank - 1].range.end ? &faults->items[rank - 1] : NULL;
}

bool corrections_apply_to(const struct corrections *corrections, const struct module *module,
                          const struct described_function *function)
{
    // Unrolled, the calls are inlined.
#pragma GCC unroll 16
    for (size_t i = 0; i < COUNT_OF(by_data); i++) {
        if (by_data[i].applies(module, function))
            return true;
    }
    return corrections->has_faults && corrections_in_force(corrections, function);
}

static void mend_fault(const struct cfi_faults *faults, struct row *row)
{
    const struct cfi_fault *fault = faults_find(faults, row->range.start);
    const size_t next = vector_rank(faults, row->range.start);
    if (fault) {
        row->range.end = smaller(row->range.end, fault->range.end);
        row->rule = fault->proven;
        row->rule.correction = correction_of_fault(fault);
    } else if (next < faults->count) {
        row->range.end = smaller(row->range.end, faults->items[next].range.start);
    }
}

static struct error *correct_by_data(struct row *row)
{
    for (size_t i = 0; i < COUNT_OF(by_data); i++) {
        const struct rule before = row->rule;
        if (by_data[i].applies(row->module, row->function))
            TRY(by_data[i].correct(row));
        if (memcmp(&before, &row->rule, sizeof before) != 0)
            row->rule.correction = (uint8_t)(i + 1);
    }
    return NULL;
}

static struct error *correct(const struct corrections *corrections, struct row *row)
{
    if (!corrections->are_off)
        TRY(correct_by_data(row));
    else if (is_signal_frame(row->module, row->function))
        TRY(restore_all_registers(row)); // A rule cannot list all that such CFI does.

    // The audit judges the rows as the provider gives them, so it knows less than those do.
    const struct cfi_faults *faults = corrections_in_force(corrections, row->function);
    if (faults && !row->rule.correction)
        mend_fault(faults, row);
    if (corrections->are_off)
        row->rule.correction = 0;
    return NULL;
}

struct error *corrections_extend(const struct corrections *corrections,
                                 const struct described_function *function, uint64_t end,
                                 struct rows *rows)
{
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows uncorrected = {.rules = rules};
    provider_fill(function, (struct range){rows->cursor, end}, &uncorrected);
    struct span_iterator iterator = {0};
    for (struct span span; rows_next_span(&uncorrected, &iterator, &span);) {
        const uint64_t span_end = smaller(span.range.end, uncorrected.cursor);
        while (rows->cursor < span_end) {
            struct row row = {corrections->table,
                              table_module(corrections->table),
                              function,
                              {rows->cursor, span_end},
                              .rule = rules->rules.items[span.rule]};
            TRY(correct(corrections, &row));
            rows_extend(rows, row.range.end, &row.rule);
        }
    }
    return NULL;
}
