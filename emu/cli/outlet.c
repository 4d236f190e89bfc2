#include "cli/outlet.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define WORTH_WRITING 65536

// A program that we start would inherit SIG_IGN, but does not inherit a handler.
static void overlook_signal(int number)
{
    (void)number;
}

// A file behind one of these names is open already, and must not be replaced.
static bool names_a_descriptor(const char *path)
{
    return strcmp(path, "/dev/stderr") == 0 || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/self/fd/");
}

struct error *outlet_open(const char *path, struct outlet **out)
{
    const bool is_stdout = !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    OWNED(outlet) struct outlet *outlet = NEW(struct outlet);
    outlet->name = is_stdout ? "stdout" : path;
    outlet->descriptor = -1;

    struct stat status;
    if (is_stdout) {
        outlet->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (names_a_descriptor(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        outlet->descriptor = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    } else {
        TRY(draft_open(path, &outlet->draft));
        outlet->descriptor = fcntl(outlet->draft->descriptor, F_DUPFD_CLOEXEC, 0);
    }
    if (outlet->descriptor < 0)
        return error_from_errno("%s: cannot write", outlet->name);
    signal(SIGPIPE, overlook_signal);
    *out = TAKE(outlet);
    return NULL;
}

struct error *outlet_flush(struct outlet *outlet)
{
    struct buffer *pending = &outlet->pending;
    for (size_t done = 0; done < pending->count;) {
        const ssize_t size =
            write(outlet->descriptor, pending->items + done, pending->count - done);
        if (size < 0 && errno != EINTR)
            return error_from_errno("%s: cannot write", outlet->name);
        done += size < 0 ? 0 : (size_t)size;
    }
    pending->count = 0;
    return NULL;
}

struct error *outlet_drain(struct outlet *outlet)
{
    return outlet->pending.count < WORTH_WRITING ? NULL : outlet_flush(outlet);
}

struct error *outlet_finish(struct outlet *outlet)
{
    TRY(outlet_flush(outlet));
    return outlet->draft ? draft_publish(outlet->draft, IF_EXISTS_REPLACE) : NULL;
}

void outlet_free(struct outlet *outlet)
{
    if (!outlet)
        return;
    descriptor_cleanup(&outlet->descriptor);
    draft_free(outlet->draft);
    free(outlet->pending.items);
    free(outlet);
}
