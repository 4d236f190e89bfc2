#include "engine/native.h"

#include <errno.h>
#include <setjmp.h>

// The kernel's MAX_TAIL_CALL_CNT and BPF_MAX_LOOPS.
#define MAX_TAIL_CALLS 33
#define MAX_LOOPS (1U << 23)

// The fields of struct task_struct that bpf/start.h declares.
struct task {
    const void *mm;
    uint64_t tls_base;
};

struct native {
    struct engine engine;
    const struct native_image *image;
    struct config config;
    struct VECTOR_OF(struct map *) maps; // In the image's order.
    const struct native_program *entry;

    // The run in progress.
    struct snapshot *snapshot;
    const struct native_sample *sample;
    struct task task;
    const struct native_program *program;
    uint32_t tail_calls;
    sigjmp_buf on_tail_call;
};

// Helpers take no argument that could say which engine is calling.
static _Thread_local struct native *running;

static struct map *map_of(const void *declaration)
{
    return running->maps.items[(const struct native_map *)declaration - running->image->maps];
}

const struct config *stub_config(void)
{
    return &running->config;
}

void *stub_map_lookup_elem(const void *map, const void *key)
{
    return map_lookup(map_of(map), key);
}

int64_t stub_map_update_elem(const void *map, const void *key, const void *value, uint64_t flags)
{
    return map_update(map_of(map), key, value, flags);
}

int64_t stub_map_delete_elem(const void *map, const void *key)
{
    return map_delete(map_of(map), key);
}

int64_t stub_ringbuf_output(const void *map, const void *record, uint64_t size, uint64_t flags)
{
    if (flags & ~(uint64_t)(BPF_RB_NO_WAKEUP | BPF_RB_FORCE_WAKEUP))
        return -EINVAL;
    return map_output(map_of(map), record, size);
}

int64_t stub_probe_read_user(void *out, uint32_t size, const void *address)
{
    return snapshot_read(running->snapshot, (uintptr_t)address, out, size) ? 0 : -EFAULT;
}

// The task's saved registers are all the kernel memory that there is.
int64_t stub_probe_read_kernel(void *out, uint32_t size, const void *address)
{
    const struct thread *thread = running->sample->thread;
    if (thread && address == thread->regset && size <= sizeof thread->regset) {
        memcpy(out, address, size);
        return 0;
    }
    memset(out, 0, size);
    return -EFAULT;
}

// A program array holds 1 more than a program's place in the image, or 0 for none.
int64_t stub_tail_call(void *context, const void *map, uint32_t index)
{
    (void)context;
    const uint32_t *slot = map_lookup(map_of(map), &index);
    if (!slot || *slot == 0 || running->tail_calls == MAX_TAIL_CALLS)
        return -ENOENT;
    running->tail_calls++;
    running->program = &running->image->programs[*slot - 1];
    siglongjmp(running->on_tail_call, 1);
}

int64_t stub_loop(uint32_t count, long (*body)(uint32_t, void *), void *argument, uint64_t flags)
{
    if (flags)
        return -EINVAL;
    if (count > MAX_LOOPS)
        return -E2BIG;
    for (uint32_t i = 0; i < count; i++) {
        if (body(i, argument))
            return i + 1;
    }
    return count;
}

uint64_t stub_get_current_pid_tgid(void)
{
    const struct thread *thread = running->sample->thread;
    return thread ? (uint64_t)running->snapshot->pid << 32 | thread->lwp : 0;
}

void *stub_get_current_task_btf(void)
{
    const struct thread *thread = running->sample->thread;
    running->task = (struct task){thread, thread ? thread->tls_base : 0};
    return &running->task;
}

const void *stub_task_pt_regs(const void *task)
{
    const struct thread *thread = ((const struct task *)task)->mm;
    return thread ? thread->regset : NULL;
}

static void run_programs(void)
{
    sigsetjmp(running->on_tail_call, 0);
    running->program->run((void *)running->sample->context);
}

void native_run_sample(struct engine *engine, struct snapshot *snapshot,
                       const struct native_sample *sample, record_handler *handle, void *context)
{
    struct native *native = (struct native *)engine;
    native->snapshot = snapshot;
    native->sample = sample;
    native->program = native->entry;
    native->tail_calls = 0;
    running = native;
    run_programs();
    running = NULL;
    vector_each(map, &native->maps)
        map_drain(*map, handle, context);
}

static struct error *native_run(struct engine *engine, struct snapshot *snapshot,
                                record_handler *handle, void *context)
{
    static const struct native_sample no_sample;
    native_run_sample(engine, snapshot, &no_sample, handle, context);
    return NULL;
}

static struct error *native_find_map(struct engine *engine, const char *name,
                                     struct engine_map *out)
{
    const struct native *native = (const struct native *)engine;
    for (uint32_t id = 0; id < native->maps.count; id++) {
        const struct map *map = native->maps.items[id];
        if (strcmp(map->spec.name, name) == 0) {
            *out = (struct engine_map){id, map->spec.max_entries,
                                       map->spec.map_flags & BPF_F_MMAPABLE ? map->elements : NULL};
            return NULL;
        }
    }
    return error_new("the unwinder has no map '%s'", name);
}

static int64_t native_update(struct engine *engine, const struct engine_map *map, const void *key,
                             const void *value)
{
    return map_update(((struct native *)engine)->maps.items[map->id], key, value, BPF_ANY);
}

static int64_t native_remove(struct engine *engine, const struct engine_map *map, const void *key)
{
    return map_delete(((struct native *)engine)->maps.items[map->id], key);
}

static void native_free(struct engine *engine)
{
    struct native *native = (struct native *)engine;
    vector_each(map, &native->maps)
        map_free(*map);
    free(native->maps.items);
    free(native);
}

static struct error *find_program(const struct native_image *image, const char *name,
                                  const struct native_program **out)
{
    for (*out = image->programs; *out < image->programs_end; (*out)++) {
        if (strcmp((*out)->name, name) == 0)
            return NULL;
    }
    return error_new("the unwinder has no program '%s'", name);
}

static struct error *link_programs(struct native *native)
{
#define NAME(slot, function) [slot] = #function,
    static const char *const names[] = {TAIL_PROGRAMS(NAME)};
#undef NAME
    struct engine_map array;
    TRY(native_find_map(&native->engine, "programs", &array));
    for (uint32_t slot = 0; slot < COUNT_OF(names); slot++) {
        const struct native_program *program = NULL;
        TRY(find_program(native->image, names[slot], &program));
        const uint32_t value = (uint32_t)(program - native->image->programs) + 1;
        if (native_update(&native->engine, &array, &slot, &value) != 0)
            return error_new("the program array has no room for '%s'", names[slot]);
    }
    return find_program(native->image, "on_sample", &native->entry);
}

struct error *native_open(const struct native_image *image, const struct config *config,
                          struct engine **out)
{
    static const struct engine_ops ops = {native_find_map, native_update, native_remove, native_run,
                                          native_free};
    struct native *native = NEW(struct native);
    native->engine.ops = &ops;
    native->image = image;
    native->config = *config;
    OWNED(engine) struct engine *engine = &native->engine;

    for (const struct native_map *declared = image->maps; declared < image->maps_end; declared++) {
        struct map_spec spec = {0};
        struct map *map = NULL;
        declared->describe(&spec);
        TRY(map_new(&spec, &map));
        vector_push(&native->maps, map);
    }
    TRY(link_programs(native));
    *out = TAKE(engine);
    return NULL;
}
