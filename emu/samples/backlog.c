#include "samples/backlog.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/range.h"

// Two seconds of one processor, at perf's default rate and size of sample.
#define CAPACITY (UINT64_C(64) << 20)
#define THREAD_STACK_SIZE (UINT64_C(256) << 10)

struct backlog {
    int input;
    int output;
    uint8_t *ring;
    struct range waiting; // Positions in the ring, before they wrap.
    _Atomic int failure;  // The errno of a read.
    pthread_t thread;
    bool is_running;
};

// How much of a size lies at a position before the ring wraps.
static size_t unbroken(uint64_t position, uint64_t size)
{
    return smaller(size, CAPACITY - position % CAPACITY);
}

static void take_input(struct backlog *backlog)
{
    struct range *waiting = &backlog->waiting;
    const ssize_t got = read(backlog->input, backlog->ring + waiting->end % CAPACITY,
                             unbroken(waiting->end, CAPACITY - (waiting->end - waiting->start)));
    if (got > 0) {
        waiting->end += (size_t)got;
    } else if (got == 0 || errno != EAGAIN) {
        backlog->failure = got ? errno : 0;
        close(descriptor_take(&backlog->input));
    }
}

// An empty ring starts over, so that only a backlog takes memory.
static void give_output(struct backlog *backlog)
{
    struct range *waiting = &backlog->waiting;
    const ssize_t given = write(backlog->output, backlog->ring + waiting->start % CAPACITY,
                                unbroken(waiting->start, waiting->end - waiting->start));
    waiting->start += given > 0 ? (size_t)given : 0;
    if (waiting->start == waiting->end)
        *waiting = (struct range){0};
}

static void *relay(void *context)
{
    struct backlog *backlog = context;
    while (backlog->input >= 0 || backlog->waiting.end) {
        const uint64_t size = backlog->waiting.end - backlog->waiting.start;
        struct pollfd ends[] = {{size < CAPACITY ? backlog->input : -1, .events = POLLIN},
                                {backlog->output, .events = size ? POLLOUT : 0}};
        poll(ends, COUNT_OF(ends), -1);
        if (ends[1].revents & POLLERR)
            break;
        if (ends[0].revents)
            take_input(backlog);
        if (ends[1].revents)
            give_output(backlog);
    }
    close(descriptor_take(&backlog->output));
    return NULL;
}

struct error *backlog_start(int *descriptor, struct backlog **out)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno("cannot make a pipe");
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    OWNED(backlog) struct backlog *backlog = NEW(struct backlog);
    *backlog = (struct backlog){*descriptor, ends[1], .ring = sparse_allocate(CAPACITY)};
    *descriptor = ends[0];
    if (!backlog->ring)
        out_of_memory();

    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_attr_setsigmask_np(&attributes, &all);
    errno = pthread_create(&backlog->thread, &attributes, relay, backlog);
    backlog->is_running = errno == 0;
    pthread_attr_destroy(&attributes);
    if (!backlog->is_running)
        return error_from_errno("cannot start a thread to read the pipe");
    *out = TAKE(backlog);
    return NULL;
}

struct error *backlog_check(const struct backlog *backlog)
{
    errno = backlog->failure;
    return errno ? error_from_errno("cannot read it") : NULL;
}

void backlog_free(struct backlog *backlog)
{
    if (!backlog)
        return;
    if (backlog->is_running)
        pthread_join(backlog->thread, NULL);
    descriptor_cleanup(&backlog->input);
    descriptor_cleanup(&backlog->output);
    sparse_free(backlog->ring, CAPACITY);
    free(backlog);
}
