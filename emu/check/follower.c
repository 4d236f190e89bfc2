#include "check/follower.h"

#include "base/clock.h"
#include "module/symbols.h"
#include "runtime/runtime.h"
#include "snapshot/process.h"
#include "space/files.h"

static struct task *find_task(const struct follower *follower, uint32_t lwp)
{
    vector_each(task, &follower->tasks) {
        if (task->thread.lwp == lwp)
            return task;
    }
    return NULL;
}

static void remove_task(struct follower *follower, struct task *task)
{
    follower->listener.end_task(follower->listener.context, task);
    free(task->shadow.items);
    struct process *process = task->process;
    *task = follower->tasks.items[--follower->tasks.count];
    if (--process->task_count > 0)
        return;
    follower->listener.end_process(follower->listener.context, process->space);
    instructions_cleanup(&process->code);
    free(process->starts.items);
    contexts_cleanup(&process->contexts);
    parked_shadows_cleanup(&process->parked);
    free(process);
}

static bool find_symbol(struct space *space, struct space_file *file, const char *name,
                        struct symbol *out)
{
    if (!space_code_module(space, file))
        return false;
    struct runtime *runtime = runtime_of(space, file, false);
    return module_symbol_named(file->module, name, out) ||
           (runtime && runtime->ops->symbol_named &&
            runtime->ops->symbol_named(runtime, name, out));
}

static void find_starts(const struct follower *follower, struct process *process)
{
    process->starts.count = 0;
    if (!follower->watched)
        return;
    space_each_file(file, process->space) {
        struct symbol symbol;
        uint64_t bias = 0;
        if (find_symbol(process->space, file, follower->watched, &symbol) &&
            space_load_bias(process->space, file, &bias))
            vector_push(&process->starts, bias + symbol.range.start);
    }
}

static uint64_t digest_of_regions(const struct space *space)
{
    uint64_t digest = 0;
    vector_each(region, &space->snapshot->regions) {
        const uint64_t words[] = {digest,         region->range.start,     region->range.end,
                                  region->access, (uintptr_t)region->file, region->offset};
        if (region->file || !(region->access & PF_W) || region->access & PF_X)
            digest = hash_bytes(words, sizeof words);
    }
    return digest;
}

// A thread that another has just killed has no regions, and soon no stops either.
void follower_refresh_regions(const struct follower *follower, const struct task *task)
{
    struct process *process = task->process;
    const uint64_t before = digest_of_regions(process->space);
    // A thread stops whenever it maps code, so none of that is older than this stop.
    process->space->snapshot->regions_read_at = wall_clock_now();
    if (failed(follower->target->ops->read_regions(process->space->snapshot,
                                                   (pid_t)task->thread.lwp)) ||
        digest_of_regions(process->space) == before)
        return;
    process->mappings_version++;
    instructions_cleanup(&process->code);
    find_starts(follower, process);
}

static struct error *open_process(struct follower *follower, uint32_t lwp, struct process **out)
{
    OWNED(snapshot) struct snapshot *snapshot = NULL;
    TRY(process_open((pid_t)lwp, &snapshot));
    if (follower->target->ops->adapt_snapshot)
        TRY(follower->target->ops->adapt_snapshot(follower->target, snapshot));
    OWNED(space)
    struct space *space = space_new(TAKE(snapshot), &follower->space_options);
    space_use_root_of(space, (pid_t)lwp);
    if (!follower->decoder)
        TRY(decoder_new(space->arch, &follower->decoder));
    *out = NEW(struct process);
    (*out)->code = (struct instructions){follower->decoder, .space = space};
    (*out)->space = TAKE(space);
    find_starts(follower, *out);
    return NULL;
}

static struct error *add_task(struct follower *follower, const struct stop *stop)
{
    for (size_t i = follower->tasks.count; stop->kind == STOP_PROGRAM && i-- > 0;) {
        if (follower->tasks.items[i].process->space->snapshot->pid == stop->pid)
            remove_task(follower, &follower->tasks.items[i]);
    }
    const struct task *parent = stop->kind == STOP_CHILD ? find_task(follower, stop->parent) : NULL;
    struct task task = {.thread = stop->thread, .has_run = parent && parent->has_run};
    if (parent && parent->process->space->snapshot->pid == stop->pid)
        task.process = parent->process;
    else
        TRY(open_process(follower, stop->thread.lwp, &task.process));
    if (task.process->task_count++ == 0 && parent)
        contexts_copy(&task.process->contexts, &parent->process->contexts);

    // A child on its parent's stack, or on a copy of it, has its callers too.
    const struct arch *arch = task.process->space->arch;
    const bool keeps_stack = parent && thread_register(&parent->thread, arch, arch->sp) ==
                                           thread_register(&task.thread, arch, arch->sp);
    if (keeps_stack)
        shadow_copy(&task.shadow, &parent->shadow);
    task.has_own_stack = parent && (parent->has_own_stack || !keeps_stack);
    vector_push(&follower->tasks, task);
    if (stop->kind == STOP_CHILD && stop->parent == stop->thread.lwp)
        remove_task(follower, find_task(follower, stop->parent));
    return NULL;
}

static void follow(const struct follower *follower, struct task *task, const struct stop *stop)
{
    struct process *process = task->process;
    const struct step step = {&process->code, &process->contexts, &task->next, &task->thread,
                              &stop->thread};
    task->hindsight = (struct hindsight){0};
    if (stop->kind == STOP_HANDLER)
        shadow_enter_handler(&task->shadow, &task->trail, process->space->snapshot, &stop->thread);
    else if (!shadow_runtime_step(&process->parked, &task->shadow, process->space, &task->next,
                                  &stop->thread))
        task->hindsight = shadow_step(&task->shadow, &task->trail, &step);
    task->thread = stop->thread;
    if (task->next.flow == FLOW_SYSCALL)
        follower_refresh_regions(follower, task);
}

struct error *follower_follow(struct follower *follower, const struct stop *stop, struct task **out)
{
    *out = NULL;
    const bool is_new = stop->kind == STOP_PROGRAM || stop->kind == STOP_CHILD;
    if (is_new)
        TRY(add_task(follower, stop));
    struct task *task = find_task(follower, stop->thread.lwp);
    if (!task)
        return NULL;
    if (stop->kind == STOP_GONE) {
        remove_task(follower, task);
        return NULL;
    }
    if (task->has_run) {
        task->thread = stop->thread;
        follower_refresh_regions(follower, task);
    } else if (!is_new) {
        follow(follower, task, stop);
    }
    const struct arch *arch = task->process->space->arch;
    task->next =
        instructions_at(&task->process->code, thread_register(&task->thread, arch, arch->pc));
    *out = task;
    return NULL;
}

void follower_cleanup(struct follower *follower)
{
    while (follower->tasks.count)
        remove_task(follower, vector_last(&follower->tasks));
    free(follower->tasks.items);
    decoder_free(follower->decoder);
}
