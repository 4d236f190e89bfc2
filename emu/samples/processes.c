#include "samples/processes.h"

#include "base/clock.h"
#include "runtime/runtime.h"

// A process is still sampled for a moment after its exit is recorded.
#define EXITED_PROCESSES_KEPT 16

// How often idle processes are looked at, and how long one keeps its descriptor.
#define SWEEP_INTERVAL (10 * (uint64_t)NANOSECONDS_A_SECOND)
#define ATTACHED_WHILE_IDLE (60 * (uint64_t)NANOSECONDS_A_SECOND)

// A process that is never sampled has /proc tell what it has unmapped after so many libraries.
#define FILES_BETWEEN_CHECKS 256

// A recording never tells which libraries have been unloaded, so the oldest are closed, and are
// opened again if a sample needs them.
#define RECORDED_MODULES_OPEN 2048

#define MAX_NOTES 100

struct processes {
    struct process_context context;
    struct hash_map by_pid; // -> pointer to struct process
    uint64_t swept_at;

    struct {
        uint32_t pid;
        uint64_t serial;
    } exited[EXITED_PROCESSES_KEPT];
    size_t exit_count;

    struct strings notes;
    size_t notes_sent;
};

static void take_note(void *context, const char *note)
{
    struct processes *processes = context;
    vector_each(known, &processes->notes) {
        if (strcmp(*known, note) == 0)
            return;
    }
    if (processes->notes.count < MAX_NOTES)
        vector_push(&processes->notes, copy_text(note));
}

struct processes *processes_new(const char *name, const struct arch *arch,
                                struct processes_options options)
{
    struct processes *processes = NEW(struct processes);
    processes->context =
        (struct process_context){copy_text(name),
                                 arch,
                                 {options.finder,
                                  options.runtime_frames ? all_runtimes : recorded_runtimes,
                                  {take_note, processes},
                                  options.trusts_cfi,
                                  .seeks_labels = options.runtime_frames,
                                  .is_recording = !options.runtime_frames},
                                 options.runtime_frames,
                                 options.clock,
                                 .vdso.kernel = options.kernel};
    processes->by_pid.value_size = sizeof(struct process *);
    finder_share_modules(options.finder);
    return processes;
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    hash_map_each(entry, &processes->by_pid)
        process_free(*(struct process **)entry.value);
    hash_map_cleanup(&processes->by_pid);
    recorded_vdso_cleanup(&processes->context.vdso);
    strings_cleanup(&processes->notes);
    free(processes->context.name);
    free(processes);
}

static bool is_live(const struct processes *processes)
{
    return processes->context.clock.is_live;
}

static struct process *find(const struct processes *processes, uint32_t pid)
{
    struct process *const *slot = hash_map_find(&processes->by_pid, &pid, sizeof pid);
    return slot ? *slot : NULL;
}

static void discard(struct processes *processes, struct process *process)
{
    hash_map_remove(&processes->by_pid, &process->space->snapshot->pid, sizeof(uint32_t));
    process_free(process);
}

static void mark_as_exited(struct processes *processes, const struct process *process)
{
    __auto_type oldest = &processes->exited[processes->exit_count++ % EXITED_PROCESSES_KEPT];
    struct process *gone = find(processes, oldest->pid);
    if (gone && gone != process && gone->serial == oldest->serial && gone->threads.count == 0)
        discard(processes, gone);
    oldest->pid = process->space->snapshot->pid;
    oldest->serial = process->serial;
}

// A process that /proc lacks may still have samples in the queue, from before it was looked for.
// A recording has nobody to ask, so there only a process that is known by nothing is let go.
static bool has_aged_out(const struct processes *processes, struct process *process, uint64_t time)
{
    if (!is_live(processes))
        return process->threads.count == 0 && process->space->snapshot->regions.count == 0;
    if (!process->found_gone_at && process_is_gone(process))
        process->found_gone_at = engine_clock();
    return process->found_gone_at && time > process->found_gone_at;
}

static void sweep(struct processes *processes, uint64_t time)
{
    if (time < processes->swept_at || time - processes->swept_at < SWEEP_INTERVAL)
        return;
    hash_map_each(entry, &processes->by_pid) {
        struct process *process = *(struct process **)entry.value;
        if (process->seen_at < processes->swept_at && has_aged_out(processes, process, time)) {
            discard(processes, process);
            continue;
        }
        process_catch_up(process, time);
        if (!is_live(processes))
            process_close_modules(process, RECORDED_MODULES_OPEN);
        process_drop_files(process, 0);
        if (!is_live(processes) || process->seen_at >= processes->swept_at)
            continue;
        process_check_code(process, 1);
        if (process->seen_at + ATTACHED_WHILE_IDLE < time)
            process_detach(process);
    }
    processes->swept_at = time;
}

// In place of any that had the pid.
static struct process *start(struct processes *processes, uint32_t pid)
{
    struct process **slot = hash_map_insert(&processes->by_pid, &pid, sizeof pid);
    process_free(*slot);
    return *slot = process_new(&processes->context, pid);
}

struct process *processes_get(struct processes *processes, uint32_t pid)
{
    struct process *process = find(processes, pid);
    return process ? process : start(processes, pid);
}

// The process, brought up to a time at which it lived.
static struct process *get_at(struct processes *processes, uint32_t pid, uint64_t time)
{
    struct process *process = find(processes, pid);
    if (!process || (process->found_gone_at && time > process->found_gone_at))
        process = start(processes, pid);
    process->seen_at = larger(process->seen_at, time);
    if (!process->space->lifetime.began_by)
        process->space->lifetime.began_by = event_clock_latest(&processes->context.clock, time);
    process_catch_up(process, time);
    return process;
}

struct process *processes_renew(struct processes *processes, uint32_t pid, uint64_t time)
{
    start(processes, pid);
    return get_at(processes, pid, time);
}

struct process *processes_attend(struct processes *processes, uint32_t pid, uint64_t time)
{
    sweep(processes, time);
    struct process *process = get_at(processes, pid, time);
    if (is_live(processes) && !process->is_described)
        error_free(process_read_proc(process));
    if (is_live(processes))
        process_attach(process);
    return process;
}

// The process that a fork or an exec begins.
static struct process *begin(struct processes *processes, const struct event *event)
{
    start(processes, event->pid)->space->lifetime.began_after =
        event_clock_earliest(&processes->context.clock, event->time);
    return get_at(processes, event->pid, event->time);
}

// A child may be gone before /proc can tell anything of it, so a live parent is looked at first.
static struct process *fork_from(struct processes *processes, const struct event *event)
{
    struct process *child = begin(processes, event);
    struct process *parent = find(processes, event->parent_pid);
    if (is_live(processes) && event->parent_pid && event->parent_pid <= INT32_MAX) {
        parent = get_at(processes, event->parent_pid, event->time);
        if (!parent->is_described)
            error_free(process_read_proc(parent));
        process_check_code(parent, 1);
    }
    if (!parent)
        return child;
    if (parent->space->snapshot->command[0])
        process_set_name(child, parent->name);
    child->container = parent->container ? copy_text(parent->container) : NULL;
    child->is_described = parent->is_described && parent->space->snapshot->regions.count;
    child->ancestors[0] = event->parent_pid;
    memcpy(child->ancestors + 1, parent->ancestors, sizeof child->ancestors - sizeof(uint32_t));
    space_inherit_regions(child->space, parent->space);
    code_watch_inherit(&child->code_watch, &parent->code_watch);
    return child;
}

static struct process *exec(struct processes *processes, const struct event *event)
{
    struct process *old = processes_get(processes, event->pid);
    char *container = TAKE(old->container);
    uint32_t ancestors[ANCESTORS_KEPT];
    memcpy(ancestors, old->ancestors, sizeof ancestors);
    struct ranges code = {0};
    vector_each(region, &old->space->snapshot->regions) {
        if (region->access & PF_X)
            vector_push(&code, region->range);
    }
    struct process *process = begin(processes, event);
    process->container = container;
    process->is_described = true;
    memcpy(process->ancestors, ancestors, sizeof ancestors);
    process->exec_window = exec_window_begin(code);
    return process;
}

static void map(struct processes *processes, struct process *process, const struct event *event)
{
    const struct map_event *map = &event->map;
    process_map_event(process, map, event->time);
    exec_window_map(&process->exec_window, event->time, map);
    code_watch_note_event(&process->code_watch, map->range, map->inode || map->build_id);
    if (is_live(processes))
        process_check_code(process, FILES_BETWEEN_CHECKS);
}

static void exit_thread(struct processes *processes, struct process *process, uint32_t tid)
{
    const bool was_known = process_remove_thread(process, tid);
    if (tid == process->proc_thread && process->threads.count > 0)
        process_detach(process); // To be attached through another.
    if (process->threads.count > 0 || (!was_known && tid != process->space->snapshot->pid))
        return;
    process_unload(process);
    mark_as_exited(processes, process);
}

// A new thread has the name of the one that made it.
static const char *inherited_name(const struct processes *processes, const struct event *event)
{
    const struct process *parent = find(processes, event->parent_pid);
    return parent ? process_thread_name(parent, event->parent_tid) : NULL;
}

struct process *processes_apply(struct processes *processes, const struct event *event)
{
    sweep(processes, event->time);
    struct process *process = NULL;
    switch (event->kind) {
    case EVENT_MAP:
        process = get_at(processes, event->pid, event->time);
        map(processes, process, event);
        return process;
    case EVENT_NAME:
    case EVENT_EXEC:
        process = event->kind == EVENT_EXEC ? exec(processes, event)
                                            : get_at(processes, event->pid, event->time);
        if (event->tid == event->pid || !process->space->snapshot->command[0])
            process_set_name(process, event->name);
        process_add_thread(process, event->tid, event->name);
        return process;
    case EVENT_FORK:
        process = event->pid != event->parent_pid && event->tid == event->pid
                      ? fork_from(processes, event)
                      : get_at(processes, event->pid, event->time);
        process_add_thread(process, event->tid, inherited_name(processes, event));
        return process;
    case EVENT_EXIT:
        process = find(processes, event->pid);
        if (process)
            exit_thread(processes, process, event->tid);
        return NULL;
    case EVENT_SAMPLE:
    case EVENT_LOST:
        break;
    }
    return NULL;
}

static void take_notes_on(struct processes *processes, struct space *space,
                          const struct stack *stack)
{
    const struct space_file *leaf = stack->frames.items[0].file;
    if (leaf && recorded_vdso_is_on_trust(&processes->context.vdso, leaf))
        notify(processes_notifier(processes),
               "%s does not say which kernel it is from, so this one's vDSO is taken on trust",
               processes->context.name);
    const struct space_file *last = stack->end == END_MISSING_MODULE
                                        ? space_file_at(space, vector_last(&stack->frames)->address)
                                        : NULL;
    if (last && last->problem)
        take_note(processes, last->problem);
}

struct sample processes_sample(struct processes *processes, const struct process *process,
                               const struct stack *stack, uint64_t time)
{
    if (stack->frames.count)
        take_notes_on(processes, process->space, stack);
    return (struct sample){.pid = process->space->snapshot->pid,
                           .tid = stack->lwp,
                           .process_serial = process->serial,
                           .process = process->name,
                           .container = process->container,
                           .time = time,
                           .weight = 1,
                           .thread = process_thread_name(process, stack->lwp),
                           .stack = stack,
                           .trusts_cfi = process->space->options.trusts_cfi};
}

struct notifier processes_notifier(const struct processes *processes)
{
    return processes->context.space_options.notifier;
}

void processes_send_notes(struct processes *processes, struct notifier notifier)
{
    for (; processes->notes_sent < processes->notes.count; processes->notes_sent++)
        notify(notifier, "%s", processes->notes.items[processes->notes_sent]);
}
