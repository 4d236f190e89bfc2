#include "record/targets.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/priority.h"
#include "samples/perf_record.h"
#include "snapshot/process.h"

#define MILLISECONDS_TO_TERMINATE 2000

struct targets {
    const struct target_choice *choice;
    struct perf_events *events;
    struct target_handlers handlers;
    int process; // A pidfd, or -1.
    pid_t child; // 0 if no program was started.

    struct hash_map watched; // Thread id -> when it had all its events; 0 if it inherited them.
    struct perf_decoded decoded;
};

// A thread that a watched one starts has inherited its events, and must not be sampled twice. One
// that was started while they were being opened lacks the last of them, which take the samples.
static void note_inheritor(void *context, const void *bytes, size_t size)
{
    struct targets *targets = context;
    targets->handlers.hold(targets->handlers.context, bytes, size);
    const struct reader record = reader_of(bytes, size, 0);
    const struct perf_event_attr *attr = perf_events_attr(targets->events);
    struct perf_decoded *decoded = &targets->decoded;
    if (failed(perf_record_decode(record, attr, arch_of_host(), decoded)) || !decoded->is_event ||
        decoded->event.kind != EVENT_FORK)
        return;
    const uint32_t parent = perf_record_stamp(record, attr).tid;
    const uint64_t *since = hash_map_find(&targets->watched, &parent, sizeof parent);
    if (!since || *since <= decoded->event.time)
        hash_map_insert(&targets->watched, &decoded->event.tid, sizeof decoded->event.tid);
}

// Adds the thread to `tids`, unless it has been watched before or is gone.
static struct error *watch_thread(struct targets *targets, uint32_t tid, struct numbers *tids)
{
    perf_events_drain(targets->events, note_inheritor, targets);
    if (!hash_map_add(&targets->watched, &tid, sizeof tid))
        return NULL;
    OWNED(error)
    struct error *error = perf_events_add_thread(targets->events, (pid_t)tid, PERF_START_NOW);
    if (error)
        return error->code == ESRCH ? NULL : TAKE(error);
    *(uint64_t *)hash_map_find(&targets->watched, &tid, sizeof tid) = engine_clock();
    vector_push(tids, tid);
    return NULL;
}

// A thread can start another before it is watched, so this goes on until it finds no new one.
static struct error *watch_threads(struct targets *targets, pid_t pid, struct numbers *tids)
{
    for (size_t before = SIZE_MAX; tids->count != before;) {
        before = tids->count;
        OWNED(vector) struct numbers listed = {0};
        TRY(process_list_threads(pid, &listed));
        vector_each(tid, &listed)
            TRY(watch_thread(targets, (uint32_t)*tid, tids));
    }
    return NULL;
}

static struct error *watch_process(struct targets *targets, pid_t pid, struct numbers *family)
{
    OWNED(vector) struct numbers tids = {0};
    TRY(watch_threads(targets, pid, &tids));
    vector_each(tid, &tids)
        process_list_children((pid_t)*tid, family);
    return tids.count ? targets->handlers.adopt(targets->handlers.context, (uint32_t)pid, &tids)
                      : NULL;
}

// A descendant that cannot be watched has most likely just exited.
static struct error *attach(struct targets *targets, pid_t pid)
{
    targets->process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (targets->process < 0)
        return errno == ESRCH ? error_new("process %d: no such process", pid)
                              : error_from_errno("process %d (a thread's id will not do)", pid);
    OWNED(vector) struct numbers family = {0};
    TRY(watch_process(targets, pid, &family));
    for (size_t i = 0; i < family.count; i++) {
        if ((pid_t)family.items[i] != getpid())
            error_free(watch_process(targets, (pid_t)family.items[i], &family));
    }
    return NULL;
}

// A process that cannot be read has most likely just exited.
static struct error *adopt_all(struct targets *targets)
{
    const struct target_handlers *handlers = &targets->handlers;
    OWNED(strings) struct strings entries = {0};
    TRY(list_directory("/proc", &entries));
    vector_each(entry, &entries) {
        uint64_t pid = 0;
        OWNED(vector) struct numbers tids = {0};
        if (text_to_number(path_base(*entry), &pid) &&
            !failed(process_list_threads((pid_t)pid, &tids)))
            error_free(handlers->adopt(handlers->context, (uint32_t)pid, &tids));
        perf_events_drain(targets->events, handlers->hold, handlers->context);
    }
    return NULL;
}

// Any process can move into a cgroup, so all are followed, even if few are sampled.
static struct error *watch_machine(struct targets *targets)
{
    TRY(perf_events_report_machine(targets->events));
    TRY(adopt_all(targets));
    return perf_events_sample_machine(targets->events);
}

static struct error *watch_child(void *context, pid_t child)
{
    struct targets *targets = context;
    targets->process = (int)syscall(SYS_pidfd_open, child, 0);
    if (targets->process < 0)
        return error_from_errno("cannot wait for process %d", child);
    raise_priority(
        HOST_PRIORITY); // Else the child would keep the processor for its first milliseconds.
    return targets->choice->is_machine_wide
               ? watch_machine(targets)
               : perf_events_add_thread(targets->events, child, PERF_START_AT_EXEC);
}

static struct error *launch(struct targets *targets, const struct launch *program)
{
    OWNED(heap) char *path = find_program(program->argv[0]);
    if (!path)
        return error_new("%s: no such program on PATH", program->argv[0]);
    return child_spawn(path, program, watch_child, targets, &targets->child);
}

struct error *targets_watch(const struct target_choice *choice, struct perf_events *events,
                            struct target_handlers handlers, struct targets **out)
{
    struct targets *targets = *out = NEW(struct targets);
    *targets = (struct targets){choice, events, handlers, .process = -1,
                                .watched.value_size = sizeof(uint64_t)};
    if (choice->pid)
        return attach(targets, choice->pid);
    return choice->launch.argv ? launch(targets, &choice->launch) : watch_machine(targets);
}

int targets_ending(const struct targets *targets)
{
    return targets->process;
}

static bool has_exited(const struct targets *targets, int milliseconds)
{
    return poll(&(struct pollfd){targets->process, POLLIN, 0}, 1, milliseconds) == 1;
}

void targets_end(struct targets *targets, struct notifier notifier)
{
    if (!targets->child)
        return;
    const char *name = targets->choice->launch.argv[0];
    const bool was_running = !has_exited(targets, 0);
    if (was_running && kill(targets->child, SIGTERM) == 0 &&
        !has_exited(targets, MILLISECONDS_TO_TERMINATE))
        kill(targets->child, SIGKILL);
    int status = 0;
    waitpid(targets->child, &status, 0);
    if (!was_running && WIFEXITED(status) && WEXITSTATUS(status))
        notify(notifier, "%s exited with status %d", name, WEXITSTATUS(status));
    if (!was_running && WIFSIGNALED(status) && WTERMSIG(status) != SIGINT)
        notify(notifier, "%s was ended by signal %d", name, WTERMSIG(status));
}

void targets_free(struct targets *targets)
{
    if (!targets)
        return;
    descriptor_cleanup(&targets->process);
    hash_map_cleanup(&targets->watched);
    perf_decoded_cleanup(&targets->decoded);
    free(targets);
}
