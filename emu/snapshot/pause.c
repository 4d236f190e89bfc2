#include "snapshot/pause.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "snapshot/process.h"

// A thread in an uninterruptible wait may never stop, and the others must not wait for ever.
#define STOP_TIMEOUT_SECONDS 5

struct tracee {
    pid_t lwp;
    bool is_stopped;
    int signal; // That it was about to take.
};

struct tracees VECTOR_OF(struct tracee);

struct pause {
    struct tracees tracees;
    sigset_t signals_before;
};

// A thread that exited while it was traced is the tracer's to reap. Until then its process could
// neither exec nor be waited for.
static void release(const struct tracee *tracee)
{
    if (ptrace(PTRACE_DETACH, tracee->lwp, 0, (long)tracee->signal) != 0)
        waitid(P_PID, (id_t)tracee->lwp, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
}

void pause_free(struct pause *pause)
{
    if (!pause)
        return;
    vector_each(tracee, &pause->tracees)
        release(tracee);
    pthread_sigmask(SIG_SETMASK, &pause->signals_before, NULL);
    free(pause->tracees.items);
    free(pause);
}

// A thread that has exited stays listed until it is reaped; the main one until all have.
static bool has_exited(pid_t lwp)
{
    OWNED(vector) struct buffer stat = {0};
    if (failed(read_proc_file(lwp, "stat", &stat)))
        return true;
    const char *name_end = strrchr((const char *)stat.items, ')');
    return !name_end || text_starts_with(name_end, ") Z") || text_starts_with(name_end, ") X");
}

// Unlike PTRACE_ATTACH, seizing sends no SIGSTOP that could be left behind.
static struct error *seize(pid_t pid, pid_t lwp, struct tracees *tracees)
{
    if (ptrace(PTRACE_SEIZE, lwp, 0, 0) == 0) {
        vector_push(tracees, (struct tracee){.lwp = lwp});
        return NULL;
    }
    OWNED(error) struct error *error = error_from_errno("process %d: cannot trace it", pid);
    if (has_exited(lwp))
        return NULL;
    return error_coded(error->code,
                       "%s; that takes root or CAP_SYS_PTRACE unless it is yours, and no other "
                       "debugger may be attached",
                       error->message);
}

static struct error *seize_new_threads(pid_t pid, struct tracees *tracees, struct hash_map *seen)
{
    OWNED(vector) struct numbers lwps = {0};
    TRY(process_list_threads(pid, &lwps));
    vector_each(lwp, &lwps) {
        if (hash_map_add(seen, lwp, sizeof *lwp))
            TRY(seize(pid, (pid_t)*lwp, tracees));
    }
    return NULL;
}

// WNOWAIT leaves a signal that the thread was about to take with the kernel, which delivers it
// should this process die.
static struct error *await_stop(struct tracee *tracee)
{
    const useconds_t interval = 100;
    for (uint32_t waited = 0; waited < STOP_TIMEOUT_SECONDS * 1000000; waited += interval) {
        siginfo_t event = {0};
        if (waitid(P_PID, (id_t)tracee->lwp, &event, WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            return NULL;
        if (event.si_pid) {
            tracee->is_stopped = true;
            tracee->signal = event.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : event.si_status;
            return NULL;
        }
        if (has_exited(tracee->lwp))
            return NULL;
        usleep(interval);
    }
    return error_new("thread %d did not stop within %d seconds; it is in an uninterruptible wait",
                     tracee->lwp, STOP_TIMEOUT_SECONDS);
}

// A running thread can start another, so this goes on until a pass finds no new one.
static struct error *stop_all(pid_t pid, struct tracees *tracees)
{
    OWNED(hash_map) struct hash_map seen = {0};
    size_t stopped = 0;
    size_t seen_before;
    do {
        seen_before = seen.count;
        // A seized thread runs on, so the pause begins only when all are seized.
        OWNED(error) struct error *refusal = seize_new_threads(pid, tracees, &seen);
        for (size_t i = stopped; i < tracees->count; i++)
            ptrace(PTRACE_INTERRUPT, tracees->items[i].lwp, 0, 0);
        for (; stopped < tracees->count; stopped++)
            TRY(await_stop(&tracees->items[stopped]));
        TRY(TAKE(refusal));
    } while (seen.count > seen_before);
    return NULL;
}

static struct error *open_stopped(pid_t pid, const struct tracees *tracees, struct snapshot **out)
{
    OWNED(snapshot) struct snapshot *process = NULL;
    vector_each(tracee, tracees) {
        if (!tracee->is_stopped)
            continue;
        struct thread thread;
        TRY(process_read_thread(tracee->lwp, &thread));
        if (!process)
            TRY(process_open(tracee->lwp, &process));
        vector_push(&process->threads, thread);
    }
    if (!process)
        return error_coded(ESRCH, "process %d: it has exited", pid);
    *out = TAKE(process);
    return NULL;
}

struct error *pause_process(pid_t pid, struct pause **out, struct snapshot **process)
{
    TRY(process_check_proc());
    OWNED(pause) struct pause *pause = NEW(struct pause);

    // Suspended, as by Ctrl-Z, this process would hold the other for as long.
    sigset_t suspension;
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspension, &pause->signals_before);

    TRY(stop_all(pid, &pause->tracees));
    TRY(open_stopped(pid, &pause->tracees, process));
    *out = TAKE(pause);
    return NULL;
}
