#include "record/live_host.h"

#include "replay/placing.h"
#include "snapshot/process.h"

#define NANOSECONDS_A_MICROSECOND 1000

// A walk, until it is handed on as a sample.
struct walked {
    uint32_t pid;
    uint64_t serial;
    uint64_t time;
    struct walk_report report;
};

struct live_host {
    struct processes *processes;
    struct live_host_options options;
    struct stack replayed;
    struct live_counts counts;
    uint64_t now;        // The time of the record in hand.
    uint64_t lost_until; // Events may be missing from before this time; 0 if none are.
    bool has_handler_failed;
    bool has_taken_walk;
    struct hash_map blocked; // The id of a thread that lives -> struct walked
};

struct live_host *live_host_new(struct processes *processes,
                                const struct live_host_options *options)
{
    struct live_host *host = NEW(struct live_host);
    *host = (struct live_host){processes, *options, .blocked.value_size = sizeof(struct walked)};
    return host;
}

void live_host_free(struct live_host *host)
{
    if (!host)
        return;
    hash_map_each(entry, &host->blocked)
        walk_report_cleanup(&((struct walked *)entry.value)->report);
    hash_map_cleanup(&host->blocked);
    stack_cleanup(&host->replayed);
    free(host);
}

// Makes a note of an error, unless the profile cannot go on after it.
static struct error *outlast(const struct live_host *host, struct error *error)
{
    if (!error || host->has_handler_failed || error->code == ELIBACC)
        return error;
    notify(processes_notifier(host->processes), "%s", error->message);
    error_free(error);
    return NULL;
}

// Loads the process's code in a range, before it is sampled there.
static struct error *preload(struct live_host *host, struct process *process, struct range range)
{
    struct loader *loader = NULL;
    process_attach(process);
    process->are_modules_found = false;
    if (host->options.loads_by_need)
        return NULL;
    process_find_modules(process, range);
    TRY(process_loader(process, host->options.host->tables, &loader));
    const struct regions *regions = &process->space->snapshot->regions;
    for (size_t i = vector_rank(regions, range.end - 1);
         i-- > 0 && regions->items[i].range.end > range.start;) {
        if (regions->items[i].access & PF_X)
            loader_preload(loader, &regions->items[i]);
    }
    return NULL;
}

static const struct range everywhere = {0, UINT64_MAX};

struct error *live_host_adopt(struct live_host *host, uint32_t pid, const struct numbers *tids)
{
    vector_each(tid, tids)
        processes_apply(host->processes,
                        &(struct event){EVENT_FORK, pid, (uint32_t)*tid, .parent_pid = pid});
    struct process *process = processes_get(host->processes, pid);
    TRY(process_read_proc(process));
    if (!host->options.loads_by_need)
        return preload(host, process, everywhere);
    process_detach(process); // Most of a machine's processes are never sampled.
    return NULL;
}

// Whether the events so far, or /proc, have told all that the process had mapped at a time.
static bool is_known(const struct live_host *host, const struct process *process, uint64_t time)
{
    return !host->lost_until ||
           (process->known_from > host->lost_until && time >= process->known_from);
}

// Its pid may even be another process's by now, so it starts again as the child of none. The events
// that are still queued are older than what /proc says, and lead up to it.
static struct process *read_anew(struct live_host *host, struct process *process)
{
    const uint32_t pid = process->space->snapshot->pid;
    OWNED(vector) struct numbers tids = {0};
    if (failed(process_list_threads((pid_t)pid, &tids)))
        return process;
    process = processes_apply(host->processes,
                              &(struct event){EVENT_FORK, pid, pid, .parent_pid = UINT32_MAX});
    if (!failed(live_host_adopt(host, pid, &tids)))
        process->known_from = engine_clock();
    return process;
}

static struct error *follow_event(struct live_host *host, const struct event *event)
{
    const bool is_fork = event->kind == EVENT_FORK && event->pid != event->parent_pid;
    const bool starts_known =
        host->lost_until &&
        (event->kind == EVENT_EXEC ||
         (is_fork &&
          is_known(host, processes_get(host->processes, event->parent_pid), event->time)));
    struct process *process = processes_apply(host->processes, event);
    if (process && starts_known)
        process->known_from = event->time;
    if (process && event->kind == EVENT_MAP)
        return process->last_mapped.start < process->last_mapped.end
                   ? preload(host, process, process->last_mapped)
                   : NULL;
    return process && is_fork ? preload(host, process, everywhere) : NULL;
}

// After a loss, no thread is known to be blocked still.
struct error *live_host_event(struct live_host *host, const struct event *event)
{
    if (event->kind == EVENT_LOST) {
        host->lost_until = engine_clock();
        return live_host_finish(host, event->time);
    }
    if (event->pid == 0) // It is of a process outside this pid namespace, or of none.
        return NULL;
    if (event->kind == EVENT_EXIT)
        TRY(live_host_resume(host, event->tid, event->time));
    return outlast(host, follow_event(host, event));
}

// Events tell only of code, and not of code that mremap has moved, so a request may need /proc.
static struct error *find_loader(void *context, uint32_t pid, const struct request *request,
                                 struct loader **out)
{
    struct live_host *host = context;
    struct process *process = processes_attend(host->processes, pid, host->now);
    if (host->lost_until && host->now > host->lost_until && process->known_from <= host->lost_until)
        process = read_anew(host, process);
    if (host->options.loads_by_need && !process->are_modules_found)
        process_find_modules(process, everywhere); // While it may still live.
    process->are_modules_found = true;
    if (request && (process->threads.count == 0 || !is_known(host, process, request->time)))
        return NULL;
    if (request && request->kind == REQUEST_MAPPING &&
        !process_look_at(process, request->address, request->time))
        return NULL;
    return process_loader(process, host->options.host->tables, out);
}

static struct walk_input input_of(const struct process *process, const struct walk_report *report)
{
    return (struct walk_input){process->space, &report->copy.start.start,
                               .memory = &report->memory};
}

static struct error *hand_on(struct live_host *host, const struct walked *walked, const char *event,
                             uint64_t weight)
{
    const struct process *process = processes_get(host->processes, walked->pid);
    if (process->serial != walked->serial)
        return NULL;
    const struct walk_report *report = &walked->report;
    struct sample sample = processes_sample(host->processes, process, &report->stack, walked->time);
    sample.event = host->options.has_off_cpu ? event : NULL;
    sample.weight = weight;
    sample.labels = reader_of(report->labels.items, report->labels.count, 0);
    const struct measures *measures = host->options.measures;
    if (measures)
        sample.amount = (struct amount){
            measures, .value = host->options.has_off_cpu ? weight : measures->items[0].period};
    sample.tables = replayer_tables(host->options.replayer);
    sample.kernel = report->kernel_frames.items;
    sample.kernel_count = report->kernel_frames.count;
    sample.kernel_names = host->options.kernel_names;
    const struct walk_input input = input_of(process, report);
    sample.input = report->memory.count ? &input : NULL;
    struct error *error = host->options.handle(host->options.context, &sample);
    host->has_handler_failed |= error != NULL;
    return error;
}

// A copy has no generated code, so that is read from the process, which may have exited since.
static bool has_outrun_its_copy(struct space *space, const struct stack *stack)
{
    return stack->end == END_READ_FAILED ||
           (stack->end == END_ANONYMOUS_CODE &&
            !space_read(space, vector_last(&stack->frames)->address, &(uint8_t){0}, 1));
}

// A stack that its copy cannot finish stays as the kernel left it.
static struct error *finish_by_replay(struct live_host *host, struct process *process,
                                      struct walk_report *report)
{
    struct walk_input input = input_of(process, report);
    input.interpreted = report->interpreted.programs_done ? &report->interpreted : NULL;
    TRY(process_replay(process, host->options.replayer, &input, &host->replayed));
    // The copy has none of the heap, which does not matter while an interpreter is only starting.
    if (host->replayed.end == END_RUNTIME_UNREADABLE || host->replayed.end == END_RUNTIME_PENDING)
        host->replayed.end =
            stack_is_only_native(&host->replayed) ? END_COMPLETE : END_RUNTIME_PENDING;
    if (!has_outrun_its_copy(process->space, &host->replayed)) {
        stack_copy(&report->stack, &host->replayed);
        host->counts.replayed++;
    }
    struct loader *of_replay = NULL;
    struct loader *of_kernel = NULL;
    TRY(process_loader(process, replayer_tables(host->options.replayer), &of_replay));
    TRY(process_loader(process, host->options.host->tables, &of_kernel));
    if (process->threads.count > 0)
        TRY(loader_load_stack(of_kernel, &host->replayed));
    return loader_pass_on_sites(of_replay, of_kernel);
}

static bool is_pending(enum end end)
{
    return end == END_MAPPING_PENDING || end == END_RULE_PENDING;
}

static void stop_at_lost_module(struct stack *stack)
{
    vector_each(frame, &stack->frames) {
        if (frame->file && frame->file->module && module_is_lost(frame->file->module)) {
            stack->frames.count = (size_t)(frame - stack->frames.items) + 1;
            stack->end = END_MISSING_MODULE;
            return;
        }
    }
}

// Frees a walk that was held. Its process may have been freed before it, with all its files.
static void let_go(struct live_host *host, struct walked *walked)
{
    struct process *process = walked->serial ? processes_get(host->processes, walked->pid) : NULL;
    if (process && process->serial == walked->serial)
        process_release_stack(process, &walked->report.stack);
    walk_report_cleanup(&walked->report);
}

// Keeps a walk until its thread runs again, which one that has exited never does. Only a failure
// has any further use for its copy.
static void hold_blocked(struct live_host *host, struct process *process, const struct trace *trace,
                         struct walk_report *report)
{
    if (!hash_map_find(&process->threads, &trace->tid, sizeof trace->tid))
        return;
    const enum end end = report->stack.end;
    if (!report->memory.count || end == END_COMPLETE || is_pending(end)) {
        free(report->copy.pages.items);
        report->copy = (struct walk_copy){0};
        report->memory.count = 0;
    }
    struct walked *blocked = hash_map_insert(&host->blocked, &trace->tid, sizeof trace->tid);
    let_go(host, blocked);
    process_hold_stack(process, &report->stack);
    *blocked = (struct walked){trace->pid, process->serial, trace->time, *report};
    *report = (struct walk_report){0};
}

// The unwinder cannot read a page that the process has never touched, such as one of names in a
// file or in shared memory. Reading it from outside maps it there.
static void bring_in(struct process *process, uint64_t address)
{
    space_read_lasting(process->space, address, &(uint8_t){0}, 1);
}

// See exec_window_end. A walk that did not start has no program counter to ask about.
static enum end end_in_exec(struct process *process, const struct trace *trace,
                            struct kernel_stack kernel)
{
    if (!trace->frame_count && (trace->end == END_COMPLETE || trace->end == END_NO_USER_STATE))
        return END_NONE;
    const uint64_t pc = trace->frame_count ? trace->frames[0].address : trace->fault;
    return exec_window_end(&process->exec_window, trace->time, pc, kernel);
}

static struct error *take_walk(void *context, const struct trace *trace, struct walk_report *report)
{
    struct live_host *host = context;
    struct process *process = processes_get(host->processes, trace->pid);
    if (!is_known(host, process, trace->time))
        return NULL;
    host->has_taken_walk = true;
    const struct kernel_stack kernel = {report->kernel_frames.items, report->kernel_frames.count,
                                        host->options.kernel_names};
    const enum end in_exec = end_in_exec(process, trace, kernel);
    if (in_exec != END_NONE) {
        report->stack.frames.count = report->memory.count = 0;
        report->stack.end = in_exec;
    } else if (report->memory.count && (is_pending(trace->end) || is_pending(report->stack.end))) {
        TRY(outlast(host, finish_by_replay(host, process, report)));
    }
    if (trace->end == END_RUNTIME_UNREADABLE)
        bring_in(process, trace->fault);
    process_vouch_for(process, trace, kernel, &report->stack);
    stop_at_lost_module(&report->stack);

    if (!(trace->flags & TRACE_OFF_CPU))
        return hand_on(host, &(struct walked){trace->pid, process->serial, trace->time, *report},
                       "on-cpu", host->options.on_cpu_weight);
    hold_blocked(host, process, trace, report);
    return NULL;
}

// All that the unwinder sends in production starts with its type, and has its time in one place.
struct error *live_host_record(struct live_host *host, const void *record, size_t size)
{
    static const struct host_client client = {find_loader, take_walk};
    const struct request *head = record;
    host->now = head->time;
    host->has_taken_walk = false;
    struct error *error = host_take_record(host->options.host, record, size, &client, host);
    host->counts.dropped += head->type == RECORD_TRACE && !host->has_taken_walk;
    return outlast(host, error);
}

static struct error *hand_on_blocked(struct live_host *host, const struct walked *walked,
                                     uint64_t time)
{
    const uint64_t blocked = larger(time, walked->time) - walked->time;
    return hand_on(host, walked, "off-cpu", larger(blocked / NANOSECONDS_A_MICROSECOND, 1));
}

struct error *live_host_resume(struct live_host *host, uint32_t tid, uint64_t time)
{
    struct walked *found = hash_map_find(&host->blocked, &tid, sizeof tid);
    if (!found)
        return NULL;
    struct error *error = hand_on_blocked(host, found, time);
    let_go(host, found);
    hash_map_remove(&host->blocked, &tid, sizeof tid);
    return error;
}

struct error *live_host_finish(struct live_host *host, uint64_t time)
{
    OWNED(vector) struct numbers tids = {0};
    hash_map_each(entry, &host->blocked)
        vector_push(&tids, ((const struct walked *)entry.value)->report.stack.lwp);
    vector_each(tid, &tids)
        TRY(live_host_resume(host, (uint32_t)*tid, time));
    return NULL;
}

struct live_counts live_host_counts(const struct live_host *host)
{
    return host->counts;
}
