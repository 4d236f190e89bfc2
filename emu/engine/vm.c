#include "engine/vm.h"

#include "base/text.h"
#include "engine/interpreter.h"
#include "engine/libbpf.h"
#include "engine/native_abi.h"
#include "engine/source_line.h"
#include "engine/stub_maps.h"

// A hundred times what the deepest stack takes.
#define INSTRUCTION_BUDGET (UINT64_C(1) << 27)

struct vm_engine {
    struct stub_engine stubs;
    struct opened_object opened;
    struct VECTOR_OF(const struct bpf_program *) programs;
    uint32_t entry;

    // The run in progress.
    struct vm vm;
    struct snapshot *snapshot;
    uint32_t program;
    uint32_t tail_calls;
    struct bpf_perf_event_value context; // Replay never reads it.
};

static struct error *map_argument(const struct vm *vm, struct vm_value value, struct map **out)
{
    const struct vm_engine *engine = vm->owner;
    if (value.kind != VM_MAP || value.bits >= engine->stubs.maps.count)
        return error_new("a helper's argument is not a map");
    *out = engine->stubs.maps.items[value.bits];
    return NULL;
}

static struct vm_value value_of(const struct map *map, void *value)
{
    const bool is_constant = text_ends_with(map->spec.name, ".rodata");
    return value
               ? vm_pointer(is_constant ? VM_CONSTANTS : VM_MAP_VALUE, value, map->spec.value_size)
               : vm_scalar(0);
}

static struct error *only_value(struct vm *vm, int32_t index, struct vm_value *out)
{
    struct map *map = NULL;
    TRY(map_argument(vm, (struct vm_value){(uint64_t)index, .kind = VM_MAP}, &map));
    *out = value_of(map, map->elements);
    return NULL;
}

static struct error *call_on_map(struct vm *vm, int32_t helper, const struct vm_value *arguments,
                                 struct vm_value *result)
{
    struct map *map = NULL;
    void *key = NULL;
    void *value = NULL;
    TRY(map_argument(vm, arguments[0], &map));
    if (helper == BPF_FUNC_ringbuf_output) {
        TRY(vm_bytes(vm, arguments[1], arguments[2].bits, false, &value));
        *result =
            vm_scalar((uint64_t)stub_output(map, value, arguments[2].bits, arguments[3].bits));
        return NULL;
    }
    TRY(vm_bytes(vm, arguments[1], map->spec.key_size, false, &key));
    if (helper == BPF_FUNC_map_lookup_elem) {
        value = map_lookup(map, key);
        *result = value ? vm_pointer(VM_MAP_VALUE, value, map->spec.value_size) : vm_scalar(0);
    } else if (helper == BPF_FUNC_map_delete_elem) {
        *result = vm_scalar((uint64_t)map_delete(map, key));
    } else {
        TRY(vm_bytes(vm, arguments[2], map->spec.value_size, false, &value));
        *result = vm_scalar((uint64_t)map_update(map, key, value, arguments[3].bits));
    }
    return NULL;
}

static struct error *call_loop(struct vm *vm, const struct vm_value *arguments,
                               struct vm_value *result)
{
    const uint32_t count = (uint32_t)arguments[0].bits;
    if (arguments[1].kind != VM_FUNCTION)
        return error_new("bpf_loop's callback is not a function");
    if (arguments[3].bits || count > MAX_LOOPS) {
        *result = vm_scalar((uint64_t)(arguments[3].bits ? -EINVAL : -E2BIG));
        return NULL;
    }
    uint32_t done = 0;
    for (struct vm_value stop = {0}; done < count && !stop.bits; done++) {
        const struct vm_value passed[5] = {vm_scalar(done), arguments[2]};
        TRY(vm_call(vm, arguments[1].bits, passed, &stop));
    }
    *result = vm_scalar(done);
    return NULL;
}

static struct error *call_helper(struct vm *vm, int32_t helper, const struct vm_value *arguments,
                                 struct vm_value *result)
{
    struct vm_engine *engine = vm->owner;
    struct map *programs = NULL;
    void *out = NULL;
    switch (helper) {
    case BPF_FUNC_map_lookup_elem:
    case BPF_FUNC_map_update_elem:
    case BPF_FUNC_map_delete_elem:
    case BPF_FUNC_ringbuf_output:
        return call_on_map(vm, helper, arguments, result);
    case BPF_FUNC_probe_read_user: {
        const uint32_t size = (uint32_t)arguments[1].bits;
        TRY(vm_bytes(vm, arguments[0], size, true, &out));
        *result = vm_scalar(
            snapshot_read(engine->snapshot, arguments[2].bits, out, size) ? 0 : (uint64_t)-EFAULT);
        return NULL;
    }
    case BPF_FUNC_tail_call:
        TRY(map_argument(vm, arguments[1], &programs));
        if (programs->spec.type != BPF_MAP_TYPE_PROG_ARRAY)
            return error_new("a tail call through '%s', which is no program array",
                             programs->spec.name);
        vm->is_leaving = stub_tail_call_target(programs, (uint32_t)arguments[2].bits,
                                               &engine->tail_calls, &engine->program);
        *result = vm_scalar((uint64_t)-ENOENT);
        return NULL;
    case BPF_FUNC_loop:
        return call_loop(vm, arguments, result);
    default:
        return error_new("helper %d has no stub in replay", helper);
    }
}

static struct error *run_program(struct vm_engine *engine)
{
    const struct libbpf *libbpf = &engine->opened.libbpf;
    if (engine->program >= engine->programs.count)
        return error_new("%s: a tail call to a program that does not exist", engine->opened.name);
    const struct bpf_program *program = engine->programs.items[engine->program];
    struct vm *vm = &engine->vm;
    vm->code = libbpf->bpf_program__insns(program);
    vm->count = libbpf->bpf_program__insn_cnt(program);
    vm->is_leaving = false;

    const struct vm_value arguments[5] = {
        vm_pointer(VM_CONTEXT, &engine->context, sizeof engine->context)};
    struct vm_value result;
    struct error *fault = vm_call(vm, 0, arguments, &result);
    if (!fault)
        return NULL;
    OWNED(heap) char *line = source_line(engine->opened.bytes, vm->code, vm->count, vm->fault_at);
    return error_wrap(fault, "%s: fault in %s at instruction %zd (%s)", engine->opened.name,
                      libbpf->bpf_program__name(program), (ssize_t)vm->fault_at,
                      line ? line : "no source line");
}

static struct error *vm_run(struct engine *base, struct snapshot *snapshot, record_handler *handle,
                            void *context)
{
    struct vm_engine *engine = (struct vm_engine *)base;
    engine->snapshot = snapshot;
    engine->program = engine->entry;
    engine->tail_calls = 0;
    engine->vm.instructions = engine->vm.helper_calls = 0;
    const uint64_t started = engine_clock();
    do {
        TRY(run_program(engine));
    } while (engine->vm.is_leaving);
    base->cost = (struct engine_cost){engine_clock() - started, engine->vm.instructions,
                                      engine->vm.helper_calls};
    stub_engine_drain(&engine->stubs, handle, context);
    return NULL;
}

static void vm_free(struct engine *base)
{
    struct vm_engine *engine = (struct vm_engine *)base;
    stub_engine_free_maps(&engine->stubs);
    opened_object_cleanup(&engine->opened);
    free(engine->programs.items);
    free(engine);
}

static struct error *find_program(struct engine *base, const char *name, uint32_t *out)
{
    const struct vm_engine *engine = (const struct vm_engine *)base;
    for (*out = 0; *out < engine->programs.count; ++*out) {
        if (strcmp(engine->opened.libbpf.bpf_program__name(engine->programs.items[*out]), name) ==
            0)
            return NULL;
    }
    return error_new("%s: it has no program '%s'", engine->opened.name, name);
}

// Relocated code names a map by its place in this order.
static struct error *make_maps(struct vm_engine *engine)
{
    const struct libbpf *libbpf = &engine->opened.libbpf;
    for (struct bpf_map *map = NULL;
         (map = libbpf->bpf_object__next_map(engine->opened.object, map));) {
        struct map_spec spec = opened_object_map(&engine->opened, map);
        size_t size = 0;
        const void *initial =
            libbpf->bpf_map__is_internal(map) ? libbpf->bpf_map__initial_value(map, &size) : NULL;
        spec.map_flags = initial ? 0 : spec.map_flags;
        TRY(error_wrap(stub_engine_add_map(&engine->stubs, &spec), "%s", engine->opened.name));
        if (initial)
            memcpy((*vector_last(&engine->stubs.maps))->elements, initial,
                   smaller(size, spec.value_size));
    }
    return NULL;
}

// Asked to generate a loader, libbpf relocates the programs without a single call to the kernel.
static struct error *relocate(struct vm_engine *engine)
{
    const struct libbpf *libbpf = &engine->opened.libbpf;
    struct bpf_object *object = engine->opened.object;
    struct gen_loader_opts options = {.sz = sizeof options};
    if (libbpf->bpf_object__gen_loader(object, &options) != 0 ||
        libbpf->bpf_object__load(object) != 0)
        return error_from_errno("%s: libbpf cannot relocate it", engine->opened.name);
    for (struct bpf_program *program = NULL;
         (program = libbpf->bpf_object__next_program(object, program));)
        vector_push(&engine->programs, program);
    return NULL;
}

struct error *vm_open(const char *object, const struct arch *arch, const struct config *config,
                      struct engine **out)
{
    static const struct engine_ops ops = {
        stub_engine_find_map, stub_engine_update, stub_engine_remove, vm_run, vm_free, NULL};
    static const struct vm_host host = {call_helper, only_value};
    struct vm_engine *engine = NEW(struct vm_engine);
    engine->stubs.engine.ops = &ops;
    engine->vm.host = &host;
    engine->vm.budget = INSTRUCTION_BUDGET;
    engine->vm.owner = engine;
    OWNED(engine) struct engine *base = &engine->stubs.engine;

    TRY(opened_object_open(object, arch, config, NULL, &engine->opened));
    TRY(make_maps(engine));
    TRY(relocate(engine));
    TRY(stub_engine_link_programs(&engine->stubs, find_program));
    TRY(find_program(base, ENTRY_PROGRAM, &engine->entry));
    *out = TAKE(base);
    return NULL;
}
