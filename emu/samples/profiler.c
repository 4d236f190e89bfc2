#include "samples/profiler.h"

#include "base/text.h"
#include "samples/precise.h"

void profiler_cleanup(struct profiler *profiler)
{
    processes_free(profiler->processes);
    replayer_free(profiler->replayer);
    kernel_names_free(profiler->kernel_names);
    sample_walk_cleanup(&profiler->walk);
}

static struct error *unwind(struct profiler *profiler, const struct event *event)
{
    struct sample_walk *walk = &profiler->walk;
    const struct sample_event *sample = &event->sample;
    const uint64_t pc = sample->registers.value[walk->process->space->arch->pc];
    const struct kernel_stack kernel = {sample->kernel, sample->kernel_count,
                                        profiler->kernel_names};
    walk->stack.end = event->time < walk->process->known_from
                          ? END_MAPPING_PENDING
                          : exec_window_end(&walk->process->exec_window, event->time, pc, kernel);
    if (walk->stack.end != END_NONE)
        return NULL;
    walk->start.pid = event->pid;
    walk->start.tid = event->tid;
    return sample->precision == SAMPLE_INTERRUPTED ? sample_walk_from(walk, pc, 0)
                                                   : precise_walk(walk);
}

// Whether the thread runs only in the kernel, so that its stack is whole without user frames. Any
// thread can be without user registers for a moment: on entering the kernel, and as it exits.
static bool is_kernel_thread(const struct profiler *profiler, const struct process *process,
                             const struct sample_event *sample)
{
    const struct arch *arch = process->space->arch;
    const uint64_t *registers = sample->registers.value;
    if (sample->abi == SAMPLE_64_BIT) // The kernel clears these in io_uring's workers.
        return sample->kernel_count && !registers[arch->pc] && !registers[arch->sp];
    if (sample->abi != SAMPLE_KERNEL_ONLY || !sample->kernel_count)
        return false;
    if (process->space->snapshot->regions.count == 0)
        return true;
    const char *root =
        kernel_frame_name(profiler->kernel_names, sample->kernel, sample->kernel_count - 1);
    return root && text_starts_with(root, "ret_from_fork");
}

struct error *profiler_unwind(struct profiler *profiler, const struct event *event,
                              struct sample *out)
{
    struct process *process = processes_get(profiler->processes, event->pid);
    if (profiler->may_ask_live_processes && !process->is_described &&
        process->space->snapshot->regions.count == 0)
        error_free(process_read_proc(process));

    struct sample_walk *walk = &profiler->walk;
    walk->replayer = profiler->replayer;
    walk->process = process;
    walk->sample = &event->sample;
    walk->stop = STOP_NONE;
    walk->stack.lwp = event->tid;
    walk->stack.frames.count = 0;
    walk->stack.end = END_NO_USER_STATE;
    if (is_kernel_thread(profiler, process, &event->sample))
        walk->stack.end = END_COMPLETE;
    else if (event->sample.abi == SAMPLE_64_BIT)
        TRY(unwind(profiler, event));

    *out = processes_sample(profiler->processes, process, &walk->stack, event->time);
    out->kernel_names = profiler->kernel_names;
    out->tables = walk->stack.frames.count ? replayer_tables(profiler->replayer) : NULL;
    out->stop = walk->stop;
    out->input = walk->stack.frames.count ? &walk->input : NULL;
    out->kernel = event->sample.kernel;
    out->kernel_count = event->sample.kernel_count;
    return NULL;
}
