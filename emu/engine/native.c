#include "engine/native.h"

#include <errno.h>
#include <setjmp.h>

#include "engine/stub_maps.h"

// The first fields of struct task_struct as bpf/start.h declares it. There is one pid namespace.
struct task {
    const void *mm;
    uint64_t tls_base;
    uint32_t state;
};

struct native {
    struct stub_engine stubs; // Its maps are in the image's order.
    const struct native_image *image;
    struct VECTOR_OF(uint8_t *) arrays;
    struct config config;
    uint32_t entry;
    uint32_t switch_entry;

    // The run in progress.
    struct snapshot *snapshot;
    const struct native_sample *sample;
    struct task task;
    uint32_t program;
    uint32_t tail_calls;
    sigjmp_buf on_tail_call;
};

// Helpers take no argument that could say which engine is calling.
static _Thread_local struct native *running;
_Thread_local uint8_t *const *stub_arrays;
_Thread_local struct config stub_config;

static struct map *map_of(const void *declaration)
{
    return running->stubs.maps.items[(const struct native_map *)declaration - running->image->maps];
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
    return stub_output(map_of(map), record, size, flags);
}

uint64_t stub_ringbuf_query(const void *map, uint64_t what)
{
    const struct map *ring = map_of(map);
    return what == BPF_RB_AVAIL_DATA  ? ring->ring.count
           : what == BPF_RB_RING_SIZE ? ring->spec.max_entries
                                      : 0;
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

int64_t stub_tail_call(void *context, const void *map, uint32_t index)
{
    (void)context;
    if (!stub_tail_call_target(map_of(map), index, &running->tail_calls, &running->program))
        return -ENOENT;
    siglongjmp(running->on_tail_call, 1);
}

uint64_t stub_get_current_pid_tgid(void)
{
    const struct thread *thread = running->sample->thread;
    return thread ? (uint64_t)running->snapshot->pid << 32 | thread->lwp : 0;
}

void *stub_get_current_task_btf(void)
{
    const struct thread *thread = running->sample->thread;
    running->task =
        (struct task){thread, thread ? thread->tls_base : 0, running->sample->is_blocking};
    return &running->task;
}

const void *stub_task_pt_regs(const void *task)
{
    const struct thread *thread = ((const struct task *)task)->mm;
    return thread ? thread->regset : NULL;
}

uint64_t stub_ktime_get_ns(void)
{
    return running->sample->time;
}

uint32_t stub_get_prandom_u32(void)
{
    return running->sample->random;
}

int64_t stub_get_stack(void *context, void *out, uint32_t size, uint64_t flags)
{
    (void)context;
    const struct numbers *frames = &running->sample->kernel_frames;
    const size_t used = smaller(size, frames->count * sizeof *frames->items);
    memset(out, 0, size);
    if (flags)
        return -EINVAL;
    if (used)
        memcpy(out, frames->items, used);
    return (int64_t)used;
}

static void run_programs(void)
{
    sigsetjmp(running->on_tail_call, 0);
    running->image->programs[running->program].run((void *)running->sample->context);
}

void native_run_sample(struct engine *engine, struct snapshot *snapshot,
                       const struct native_sample *sample, record_handler *handle, void *context)
{
    struct native *native = (struct native *)engine;
    native->snapshot = snapshot;
    native->sample = sample;
    native->program = sample->is_switch ? native->switch_entry : native->entry;
    native->tail_calls = 0;
    running = native;
    stub_arrays = native->arrays.items;
    stub_config = native->config;
    const bool is_timed = !native->config.is_profile;
    const uint64_t started = is_timed ? engine_clock() : 0;
    run_programs();
    engine->cost.nanoseconds = is_timed ? engine_clock() - started : 0;
    running = NULL;
    stub_engine_drain(&native->stubs, handle, context);
}

static struct error *native_run(struct engine *engine, struct snapshot *snapshot,
                                record_handler *handle, void *context)
{
    static const struct native_sample no_sample;
    native_run_sample(engine, snapshot, &no_sample, handle, context);
    return NULL;
}

static void native_free(struct engine *engine)
{
    stub_engine_free_maps((struct stub_engine *)engine);
    free(((struct native *)engine)->arrays.items);
    free(engine);
}

static struct error *find_program(struct engine *engine, const char *name, uint32_t *out)
{
    const struct native_image *image = ((const struct native *)engine)->image;
    for (*out = 0; image->programs + *out < image->programs_end; ++*out) {
        if (strcmp(image->programs[*out].name, name) == 0)
            return NULL;
    }
    return error_new("the unwinder has no program '%s'", name);
}

struct error *native_open(const struct native_image *image, const struct config *config,
                          struct engine **out)
{
    static const struct engine_ops ops = {stub_engine_find_map, stub_engine_update,
                                          stub_engine_remove,   native_run,
                                          native_free,          NULL};
    struct native *native = NEW(struct native);
    native->stubs.engine.ops = &ops;
    native->image = image;
    native->config = *config;
    OWNED(engine) struct engine *engine = &native->stubs.engine;

    for (const struct native_map *declared = image->maps; declared < image->maps_end; declared++) {
        struct map_spec spec = {0};
        declared->describe(&spec);
        TRY(stub_engine_add_map(&native->stubs, &spec));
        vector_push(&native->arrays, (*vector_last(&native->stubs.maps))->elements);
    }
    TRY(stub_engine_link_programs(&native->stubs, find_program));
    TRY(find_program(engine, ENTRY_PROGRAM, &native->entry));
    TRY(find_program(engine, SWITCH_PROGRAM, &native->switch_entry));
    *out = TAKE(engine);
    return NULL;
}
