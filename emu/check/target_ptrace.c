// Single-stepping on this machine. All threads and child processes step at once, each at its own
// pace, so one that blocks holds up no other.

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/file.h"
#include "check/target.h"
#include "snapshot/process.h"

#define PTRACE_OPTIONS                                                                   \
    (PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | \
     PTRACE_O_TRACEVFORK)

struct tracee {
    pid_t lwp;
    pid_t pid;
    pid_t parent;
    enum {
        TRACEE_UNCLAIMED, // It has stopped, but its parent has not yet reported it.
        TRACEE_EXPECTED,  // The other way round.
        TRACEE_LOADING,   // On its way out of exec.
        TRACEE_STEPPING,
    } state;
};

struct event {
    pid_t lwp;
    int status;
};

struct tracer {
    struct target target;
    pid_t first_pid;
    pid_t to_resume;
    struct VECTOR_OF(struct tracee) tracees;
    struct VECTOR_OF(struct event) events; // Collected but not handled.
};

static struct tracee *find_tracee(const struct tracer *tracer, pid_t lwp)
{
    vector_each(tracee, &tracer->tracees) {
        if (tracee->lwp == lwp)
            return tracee;
    }
    return NULL;
}

static void remove_tracee(struct tracer *tracer, pid_t lwp)
{
    struct tracee *tracee = find_tracee(tracer, lwp);
    if (tracee)
        *tracee = tracer->tracees.items[--tracer->tracees.count];
}

// It may have been killed meanwhile, which a later event will say.
static void step(pid_t lwp, int signal)
{
    ptrace(PTRACE_SINGLESTEP, lwp, 0, (long)signal);
}

// waitpid favours some threads, so all that are ready are taken before any runs again.
static bool next_event(struct tracer *tracer, struct event *out)
{
    for (int flags = __WALL; tracer->events.count == 0 || flags & WNOHANG; flags |= WNOHANG) {
        struct event event;
        event.lwp = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &event.status, flags));
        if (event.lwp > 0)
            vector_push(&tracer->events, event);
        if (event.lwp <= 0 || tracer->tracees.count < 2)
            break;
    }
    if (tracer->events.count == 0)
        return false;
    *out = tracer->events.items[--tracer->events.count];
    return true;
}

static pid_t event_message(pid_t lwp)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, lwp, 0, &message);
    return (pid_t)message;
}

// The parent stays stopped until the child has been reported, since the child starts as its copy.
static void claim_child(struct tracer *tracer, struct tracee parent)
{
    const pid_t lwp = event_message(parent.lwp);
    OWNED(heap) char *as_thread = format("/proc/%d/task/%d", parent.pid, lwp);
    struct event first = {lwp, W_STOPCODE(SIGTRAP) | PTRACE_EVENT_STOP << 16};
    bool is_queued = false;
    for (size_t i = 0; i < tracer->events.count && !is_queued; i++) {
        is_queued = tracer->events.items[i].lwp == lwp;
        if (is_queued) {
            first = tracer->events.items[i];
            tracer->events.items[i] = tracer->events.items[--tracer->events.count];
        }
    }
    if (!is_queued && !find_tracee(tracer, lwp))
        TEMP_FAILURE_RETRY(waitpid(lwp, &first.status, __WALL));
    remove_tracee(tracer, lwp);
    vector_push(&tracer->tracees, (struct tracee){lwp, path_exists(as_thread) ? parent.pid : lwp,
                                                  parent.lwp, TRACEE_EXPECTED});
    vector_push(&tracer->events, first);
    step(parent.lwp, 0);
}

// The kernel reports a step as TRAP_TRACE, or out of a system call as TRAP_BRKPT, and the entry to
// a handler with the signal's own number. Any other SIGTRAP is the program's.
static bool classify_trap(pid_t lwp, enum stop_kind *out)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, lwp, 0, &info) != 0)
        return false;
    *out = info.si_code == SIGTRAP ? STOP_HANDLER : STOP_STEPPED;
    return info.si_code == TRAP_TRACE || info.si_code == TRAP_BRKPT || info.si_code == SIGTRAP;
}

// Returns whether the event is a stop to report, and otherwise deals with it.
static bool handle_stop(struct tracer *tracer, struct tracee *tracee, int status, struct stop *out)
{
    const pid_t lwp = tracee->lwp;
    const int signal = WSTOPSIG(status);
    *out =
        (struct stop){STOP_CHILD, .pid = (uint32_t)tracee->pid, .parent = (uint32_t)tracee->parent};
    switch (status >> 16) {
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
        claim_child(tracer, *tracee);
        return false;
    case PTRACE_EVENT_EXEC:
        // Whichever thread called exec now has the process's id.
        tracee->state = TRACEE_LOADING;
        if (event_message(lwp) != lwp)
            remove_tracee(tracer, event_message(lwp));
        step(lwp, 0);
        return false;
    case PTRACE_EVENT_STOP:
        if (tracee->state == TRACEE_EXPECTED)
            break;
        ptrace(signal == SIGTRAP ? PTRACE_SINGLESTEP : PTRACE_LISTEN, lwp, 0, 0);
        return false;
    default:
        if (signal != SIGTRAP || !classify_trap(lwp, &out->kind)) {
            step(lwp, signal);
            return false;
        }
        if (tracee->state == TRACEE_LOADING)
            out->kind = STOP_PROGRAM;
    }
    tracee->state = TRACEE_STEPPING;
    return true;
}

static struct error *tracer_next(struct target *target, struct stop *out)
{
    struct tracer *tracer = (struct tracer *)target;
    if (tracer->to_resume)
        step(tracer->to_resume, 0);
    tracer->to_resume = 0;

    for (struct event event; next_event(tracer, &event);) {
        struct tracee *tracee = find_tracee(tracer, event.lwp);
        if (!WIFSTOPPED(event.status)) {
            if (event.lwp == tracer->first_pid)
                target->wait_status = event.status;
            remove_tracee(tracer, event.lwp);
            *out = (struct stop){STOP_GONE, .thread.lwp = (uint32_t)event.lwp};
            return NULL;
        }
        if (!tracee) {
            vector_push(&tracer->tracees, (struct tracee){event.lwp, .state = TRACEE_UNCLAIMED});
        } else if (handle_stop(tracer, tracee, event.status, out)) {
            OWNED(error) struct error *error = process_read_thread(event.lwp, &out->thread);
            if (error && error->code == ESRCH)
                continue;
            tracer->to_resume = event.lwp;
            return TAKE(error);
        }
    }
    out->kind = STOP_FINISHED;
    return NULL;
}

static struct error *tracer_open_snapshot(struct target *target, uint32_t lwp,
                                          struct finder *finder, struct snapshot **out)
{
    (void)target;
    return process_open((pid_t)lwp, finder, out);
}

static struct error *tracer_read_regions(struct target *target, uint32_t lwp,
                                         struct snapshot *snapshot)
{
    (void)target;
    return process_read_regions(snapshot, (pid_t)lwp);
}

// A tracee's id cannot be reused until its end has been waited for.
static void tracer_free(struct target *target)
{
    struct tracer *tracer = (struct tracer *)target;
    vector_each(event, &tracer->events) {
        if (WIFSTOPPED(event->status))
            kill(event->lwp, SIGKILL);
        else
            remove_tracee(tracer, event->lwp);
    }
    vector_each(tracee, &tracer->tracees)
        kill(tracee->lwp, SIGKILL);
    int status = 0;
    for (pid_t lwp; (lwp = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL))) > 0;) {
        if (WIFSTOPPED(status))
            kill(lwp, SIGKILL);
    }
    free(tracer->tracees.items);
    free(tracer->events.items);
    free(tracer);
}

struct error *target_launch_ptrace(const struct launch *launch, const char *path,
                                   struct target **out)
{
    static const struct target_ops ops = {tracer_next, tracer_open_snapshot, tracer_read_regions,
                                          tracer_free};
    pid_t pid = 0;
    TRY(spawn_child(path, launch, PTRACE_OPTIONS, &pid));
    struct tracer *tracer = NEW(struct tracer);
    tracer->target.ops = &ops;
    tracer->first_pid = pid;
    vector_push(&tracer->tracees, (struct tracee){pid, pid, .state = TRACEE_LOADING});
    *out = &tracer->target;
    return NULL;
}
