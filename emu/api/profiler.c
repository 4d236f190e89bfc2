#include <linux/perf_event.h>

#include "api/stack.h"
#include "base/text.h"
#include "samples/perf_record.h"
#include "samples/profiler.h"

struct corewind_profiler {
    struct handle handle;
    const struct arch *arch;
    struct finder *finder;
    struct profiler profiler;
    struct corewind_stack stack;
};

static struct error *open_profiler(struct handle *handle, const void *what)
{
    struct corewind_profiler *self = (struct corewind_profiler *)handle;
    const uint16_t machine = *(const uint16_t *)what;
    self->arch = machine ? arch_for_machine(machine) : arch_of_host();
    if (!self->arch)
        return error_coded(ENOTSUP, "ELF machine %u is not " ARCH_NAMES, machine);
    TRY(finder_new(&handle->options.finder, &self->finder));
    self->profiler.processes =
        processes_new("the profile", self->arch,
                      (struct processes_options){self->finder, handle->options.trusts_cfi,
                                                 .kernel = machine ? KERNEL_OTHER : KERNEL_THIS});
    self->stack = (struct corewind_stack){.owner = handle, .raw = &self->profiler.walk.stack};
    return replayer_for_arch(self->arch, &(struct replay_options){.is_profile = true},
                             &self->profiler.replayer);
}

static void cleanup(struct handle *handle)
{
    struct corewind_profiler *self = (struct corewind_profiler *)handle;
    published_stack_cleanup(&self->stack);
    profiler_cleanup(&self->profiler);
    finder_free(self->finder);
}

struct corewind_error *corewind_profiler_open(uint16_t machine,
                                              const struct corewind_options *options,
                                              struct corewind_profiler **profiler)
{
    static const struct handle_kind kind = {sizeof **profiler, open_profiler, .cleanup = cleanup};
    return HANDLE_OPEN(&kind, &machine, options, profiler);
}

uint64_t corewind_profiler_register_mask(const struct corewind_profiler *profiler)
{
    return profiler->arch->perf.general;
}

static struct error *read_mapping(const struct corewind_event *given, struct build_id *build_id,
                                  struct map_event *out)
{
    const struct range range = {given->address, given->address + given->length};
    if (!given->path || (given->build_id_size && !given->build_id))
        return error_coded(MISUSE, "a mapping lacks its path, or the bytes of its build id");
    if (range.end <= range.start)
        return error_coded(MISUSE, "%s: its mapping is empty, or ends past all addresses",
                           given->path);
    if (given->build_id_size > MAX_BUILD_ID_SIZE)
        return error_coded(MISUSE, "%s: a build id of %zu bytes; the limit is %d", given->path,
                           given->build_id_size, MAX_BUILD_ID_SIZE);
    text_hex(given->build_id, given->build_id_size, build_id->hex);
    *out = (struct map_event){.range = range,
                              .access = perf_access_of(given->protection),
                              .offset = given->offset,
                              .path = given->path,
                              .build_id = given->build_id_size ? build_id->hex : NULL,
                              .device = given->device,
                              .inode = given->inode,
                              .generation = given->inode_generation};
    return NULL;
}

// Any file that the process was known to map may have been rewritten since.
static struct error *read_running(struct corewind_profiler *self, const struct event *event)
{
    if (self->arch != arch_of_host() || event->pid == 0 || event->pid > INT32_MAX)
        return error_coded(MISUSE, "process %u cannot be running here", event->pid);
    struct process *process = processes_renew(self->profiler.processes, event->pid, event->time);
    process->known_from = event->time;
    return process_read_proc(process);
}

// A process ends with the last thread that is known of, so its main thread must be.
static void add_main_thread(struct process *process)
{
    if (process->threads.count == 0)
        process_add_thread(process, (uint32_t)process_pid(process), NULL);
}

static struct error *report(struct corewind_profiler *self, const struct corewind_event *sized)
{
    struct processes *processes = self->profiler.processes;
    struct corewind_event given;
    TRY(read_sized(sized, "corewind_event", SIZE_THROUGH(struct corewind_event, protection), &given,
                   sizeof given));
    struct event event = {.pid = given.pid, .tid = given.tid ?: given.pid, .time = given.time};
    struct build_id build_id;
    switch (given.kind) {
    case COREWIND_RUNNING:
        return read_running(self, &event);
    case COREWIND_MAP:
        event.kind = EVENT_MAP;
        TRY(read_mapping(&given, &build_id, &event.map));
        add_main_thread(processes_get(processes, event.pid));
        break;
    case COREWIND_EXEC:
        event.kind = EVENT_EXEC;
        event.name = "";
        break;
    case COREWIND_FORK:
        event.kind = EVENT_FORK;
        event.parent_pid = given.parent_pid;
        break;
    case COREWIND_EXIT:
        event.kind = EVENT_EXIT;
        break;
    default:
        return error_coded(MISUSE, "there is no kind of event %u", given.kind);
    }
    processes_apply(processes, &event);
    return NULL;
}

struct corewind_error *corewind_profiler_report(struct corewind_profiler *profiler,
                                                const struct corewind_event *event)
{
    RETURN_GUARDED(&profiler->handle, report(profiler, event));
}

static struct error *read_sample(const struct arch *arch, const struct corewind_sample *given,
                                 struct sample_event *out)
{
    static const uint64_t unnamed_kernel_frame = 0;
    const struct perf_event_attr attr = {.type = PERF_TYPE_HARDWARE,
                                         .precise_ip = given->precise_ip != 0};
    *out = (struct sample_event){.abi = SAMPLE_64_BIT,
                                 .precision = perf_precision_of((uint16_t)given->misc, &attr, arch),
                                 .stack = given->stack,
                                 .stack_size = given->stack_size,
                                 .kernel = &unnamed_kernel_frame,
                                 .kernel_count = (given->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
                                                 PERF_RECORD_MISC_KERNEL};
    const uint64_t *value = given->registers;
    for (uint64_t mask = given->register_mask; mask && value; mask &= mask - 1)
        perf_set_register(arch, (unsigned)__builtin_ctzll(mask), *value++, &out->registers);
    const uint64_t known = out->registers.known;
    if (!(known >> arch->pc & known >> arch->sp & 1))
        return error_coded(MISUSE, "a sample needs its program counter and its stack pointer");
    return given->stack || !given->stack_size
               ? NULL
               : error_coded(MISUSE, "a sample has a stack_size, but no stack");
}

static struct error *unwind(struct corewind_profiler *self, const struct corewind_sample *sized,
                            struct corewind_stack **out)
{
    struct corewind_sample given;
    TRY(read_sized(sized, "corewind_sample", SIZE_THROUGH(struct corewind_sample, precise_ip),
                   &given, sizeof given));
    struct event event = {EVENT_SAMPLE, given.pid, given.tid ?: given.pid, .time = given.time};
    TRY(read_sample(self->arch, &given, &event.sample));
    struct sample sample;
    TRY(profiler_unwind(&self->profiler, &event, &sample));
    processes_send_notes(self->profiler.processes, self->handle.notifier);
    self->stack.stop = sample.stop ? sample_end_name(sample_end(&sample)) : NULL;
    *out = &self->stack;
    return NULL;
}

struct corewind_error *corewind_profiler_unwind(struct corewind_profiler *profiler,
                                                const struct corewind_sample *sample,
                                                struct corewind_stack **stack)
{
    RETURN_GUARDED(&profiler->handle, unwind(profiler, sample, stack));
}

void corewind_profiler_close(struct corewind_profiler *profiler)
{
    handle_close((struct handle *)profiler);
}
