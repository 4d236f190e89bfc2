#include "profile/processes.h"

#include "base/text.h"
#include "module/vdso.h"
#include "profile/container.h"
#include "snapshot/process.h"

// A process is still sampled for a moment after its exit is recorded.
#define EXITED_PROCESSES_KEPT 16

#define MAX_NOTES 100

struct processes {
    char *name;
    const struct arch *arch;
    struct finder *finder;
    struct tables *tables;
    struct hash_map by_pid; // -> pointer to struct process
    uint64_t last_serial;
    struct module *vdso; // The last that was asked for.

    struct {
        uint32_t pid;
        uint64_t serial;
    } exited[EXITED_PROCESSES_KEPT];
    size_t exit_count;

    struct strings notes;
};

struct processes *processes_new(const char *name, const struct arch *arch, struct finder *finder,
                                struct tables *tables)
{
    struct processes *processes = NEW(struct processes);
    *processes = (struct processes){copy_text(name), arch, finder, tables,
                                    .by_pid.value_size = sizeof(struct process *)};
    finder_share_modules(finder);
    return processes;
}

static void process_free(struct process *process)
{
    if (!process)
        return;
    loader_free(process->loader);
    snapshot_free(process->snapshot);
    hash_map_cleanup(&process->threads);
    free(process->container);
    free(process->name);
    free(process);
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    hash_map_each(entry, &processes->by_pid)
        process_free(*(struct process **)entry.value);
    hash_map_cleanup(&processes->by_pid);
    module_free(processes->vdso);
    strings_cleanup(&processes->notes);
    free(processes->name);
    free(processes);
}

static void set_name(struct process *process, const char *name)
{
    char *printable = text_printable(name);
    free(process->name);
    process->name = printable;
    strncpy(process->snapshot->command, name, sizeof process->snapshot->command - 1);
}

static struct process *find(const struct processes *processes, uint32_t pid)
{
    struct process *const *slot = hash_map_find(&processes->by_pid, &pid, sizeof pid);
    return slot ? *slot : NULL;
}

static void mark_as_exited(struct processes *processes, const struct process *process)
{
    __auto_type oldest = &processes->exited[processes->exit_count++ % EXITED_PROCESSES_KEPT];
    struct process *gone = find(processes, oldest->pid);
    if (gone && gone != process && gone->serial == oldest->serial && gone->threads.count == 0) {
        process_free(gone);
        hash_map_remove(&processes->by_pid, &oldest->pid, sizeof oldest->pid);
    }
    oldest->pid = process->snapshot->pid;
    oldest->serial = process->serial;
}

// In place of any that had the pid.
static struct process *start(struct processes *processes, uint32_t pid)
{
    struct process *process = NEW(struct process);
    process->serial = ++processes->last_serial;
    process->name = format("pid %u", pid);
    process->snapshot = snapshot_new(processes->name, processes->arch, processes->finder);
    process->snapshot->pid = pid;
    process->memory = excerpt_new(process->snapshot);

    struct process **slot = hash_map_insert(&processes->by_pid, &pid, sizeof pid);
    process_free(*slot);
    return *slot = process;
}

struct process *processes_get(struct processes *processes, uint32_t pid)
{
    struct process *process = find(processes, pid);
    return process ? process : start(processes, pid);
}

struct error *processes_loader(struct processes *processes, struct process *process,
                               struct loader **out)
{
    if (!process->loader)
        TRY(loader_new(processes->tables, process->snapshot, &process->loader));
    *out = process->loader;
    return NULL;
}

// No recording holds the vDSO, but it is the same in every process of one kernel.
static void supply_vdso(struct processes *processes, struct mapped_file *file)
{
    if (file->state != FILE_UNSOUGHT || strcmp(file->path, VDSO_NAME) != 0)
        return;
    if (!processes->vdso)
        processes->vdso = vdso_of_this_process();
    const struct module *vdso = processes->vdso;
    if (!vdso || vdso->file->arch != processes->arch ||
        (file->build_id && strcmp(file->build_id, vdso->build_id) != 0))
        return;
    file->module = module_share(processes->vdso);
    file->state = FILE_IN_MEMORY;
}

// Another build at a path that the process has had before is another file.
static void expect_build(struct process *process, struct mapped_file *file, const char *build_id)
{
    const char *known = file->build_id ? file->build_id
                        : file->module ? file->module->build_id
                                       : NULL;
    if (known && strcmp(known, build_id) != 0) {
        loader_free(TAKE(process->loader));
        snapshot_retire_file(process->snapshot, file);
    }
    free(file->build_id);
    file->build_id = copy_text(build_id);
}

static void map(struct processes *processes, struct process *process, const struct map_event *event)
{
    if (event->range.start >= event->range.end)
        return;
    struct mapped_file *file = snapshot_file_for_mapping(process->snapshot, event->path);
    if (file && event->build_id)
        expect_build(process, file, event->build_id);
    if (file)
        supply_vdso(processes, file);
    if (process->loader)
        loader_forget(process->loader, event->range);
    const bool has_offset = file && strcmp(file->path, VDSO_NAME) != 0;
    snapshot_map_region(process->snapshot, (struct region){event->range, event->access, file,
                                                           has_offset ? event->offset : 0});
}

static struct process *fork_from(struct processes *processes, uint32_t parent_pid, uint32_t pid)
{
    struct process *child = start(processes, pid);
    const struct process *parent = find(processes, parent_pid);
    if (!parent)
        return child;
    if (parent->snapshot->command[0])
        set_name(child, parent->name);
    child->container = parent->container ? copy_text(parent->container) : NULL;
    vector_each(region, &parent->snapshot->regions) {
        struct region copy = *region;
        copy.file = region->file ? snapshot_inherit_file(child->snapshot, region->file) : NULL;
        snapshot_map_region(child->snapshot, copy);
    }
    return child;
}

static struct process *exec(struct processes *processes, uint32_t pid)
{
    char *container = TAKE(processes_get(processes, pid)->container);
    struct process *process = start(processes, pid);
    process->container = container;
    return process;
}

static void exit_thread(struct processes *processes, struct process *process, uint32_t tid)
{
    const bool was_known = hash_map_remove(&process->threads, &tid, sizeof tid);
    if (process->threads.count > 0 || (!was_known && tid != process->snapshot->pid))
        return;
    loader_free(TAKE(process->loader));
    mark_as_exited(processes, process);
}

struct process *processes_apply(struct processes *processes, const struct event *event)
{
    struct process *process = NULL;
    switch (event->kind) {
    case EVENT_MAP:
        process = processes_get(processes, event->pid);
        map(processes, process, &event->map);
        return process;
    case EVENT_NAME:
    case EVENT_EXEC:
        process = event->kind == EVENT_EXEC ? exec(processes, event->pid)
                                            : processes_get(processes, event->pid);
        if (event->tid == event->pid || !process->snapshot->command[0])
            set_name(process, event->name);
        break;
    case EVENT_FORK:
        process = event->pid != event->parent_pid && event->tid == event->pid
                      ? fork_from(processes, event->parent_pid, event->pid)
                      : processes_get(processes, event->pid);
        break;
    case EVENT_EXIT:
        process = find(processes, event->pid);
        if (process)
            exit_thread(processes, process, event->tid);
        return NULL;
    case EVENT_SAMPLE:
    case EVENT_LOST:
        return NULL;
    }
    if (process)
        hash_map_insert(&process->threads, &event->tid, sizeof event->tid);
    return process;
}

void processes_connect(struct process *process)
{
    if (process->is_connected)
        return;
    process->is_connected = true;
    const pid_t pid = (pid_t)process->snapshot->pid;
    if (failed(process_connect(process->snapshot, pid, &process->memory->beneath)))
        return;
    free(process->container);
    process->container = container_of_process(pid);
}

struct error *processes_read_proc(struct processes *processes, struct process *process)
{
    struct snapshot *snapshot = process->snapshot;
    const pid_t pid = (pid_t)snapshot->pid;
    processes_connect(process);
    TRY(process_read_identity(snapshot, pid));
    OWNED(heap) char *command = copy_text(snapshot->command);
    set_name(process, command);
    if (process->loader)
        loader_forget_all(process->loader);
    TRY(process_read_regions(snapshot, pid));
    vector_each(file, &snapshot->files)
        supply_vdso(processes, *file);
    return NULL;
}

void processes_note(struct processes *processes, const char *text)
{
    vector_each(note, &processes->notes) {
        if (strcmp(*note, text) == 0)
            return;
    }
    if (processes->notes.count < MAX_NOTES)
        vector_push(&processes->notes, copy_text(text));
}

struct sample processes_sample(struct processes *processes, const struct process *process,
                               const struct stack *stack, uint64_t time)
{
    if (stack->end == END_MISSING_MODULE && stack->frames.count) {
        const struct region *region =
            snapshot_region_at(process->snapshot, vector_last(&stack->frames)->address);
        if (region && region->file && region->file->problem)
            processes_note(processes, region->file->problem);
    }
    return (struct sample){.pid = process->snapshot->pid,
                           .tid = stack->lwp,
                           .process_serial = process->serial,
                           .process = process->name,
                           .container = process->container,
                           .time = time,
                           .weight = 1,
                           .stack = stack};
}

const struct strings *processes_notes(const struct processes *processes)
{
    return &processes->notes;
}
