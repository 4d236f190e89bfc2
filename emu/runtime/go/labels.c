#include "runtime/go/labels.h"

#include "code/machine.h"
#include "runtime/go/arch.h"
#include "runtime/go/assembly.h"

// The setter is one store in the goroutine, beside a write barrier.
static uint16_t find_field(struct code *code, struct range setter)
{
    const uint8_t g = PER_ARCH(go_arch, code->arch)->g;
    struct machine machine = machine_at_entry(code->arch);
    machine.tracking = TRACK_DATA;
    for (uint64_t address = setter.start; address < setter.end;) {
        const struct instruction *instruction = code_at(code, address);
        if (!instruction)
            break;
        const struct operation store = instruction_access(instruction, OPERATION_STORE);
        if (store.from != REGISTER_NONE &&
            value_equal(machine.registers[store.from], value_sum(g, 0)))
            return store.value == (uint16_t)store.value ? (uint16_t)store.value : 0;
        if (instruction->flow == FLOW_NEXT)
            machine_run(&machine, instruction);
        address = instruction_end(instruction);
    }
    return 0;
}

// Labels became a slice in the version whose maps no longer grow by hashGrow, unless it is told to
// keep them. Then the function that merges two slices tells.
void go_find_labels(struct module *module, const struct gopclntab *table, struct go_data *out)
{
    struct go_function setter;
    struct go_function other;
    OWNED(code) struct code *code = NULL;
    if (!gopclntab_function_named(table, "runtime/pprof.runtime_setProfLabel", 0, &setter) ||
        failed(code_new(module, &code)))
        return;
    out->m_curg = go_find_curg_offset(table, code);
    out->g_labels = out->m_curg ? find_field(code, setter.range) : 0;
    out->has_label_map =
        gopclntab_function_named(table, "runtime.hashGrow", 0, &other) &&
        !gopclntab_function_named(table, "runtime/pprof.mergeLabelSets", 0, &other);
}
