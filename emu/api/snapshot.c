#include <unistd.h>

#include "api/stack.h"

struct corewind_snapshot {
    struct handle handle;
    struct input *input;
    size_t notes_seen; // Of the input's own.
    struct numbers faults;
    struct replayer *replayer;
    struct stack raw;
    struct corewind_stack stack;
};

static void pass_on_notes(struct corewind_snapshot *snapshot)
{
    OWNED(strings) struct strings notes = {0};
    if (snapshot->handle.given.on_note)
        input_list_notes(snapshot->input, &notes);
    vector_each(note, &notes)
        notify(snapshot->handle.notifier, "%s", *note);
    snapshot->notes_seen = snapshot->input->notes.count;
}

static struct error *prepare(struct corewind_snapshot *snapshot)
{
    const struct replay_options options = input_replay_options(snapshot->input, &snapshot->faults);
    snapshot->stack = (struct corewind_stack){.owner = &snapshot->handle, .raw = &snapshot->raw};
    pass_on_notes(snapshot);
    return replayer_new(snapshot->input->space, &options, &snapshot->replayer);
}

static struct error *open_file(struct handle *handle, const void *path)
{
    struct corewind_snapshot *snapshot = (struct corewind_snapshot *)handle;
    return input_open(path, &handle->options, &snapshot->input) ?: prepare(snapshot);
}

static struct error *open_process(struct handle *handle, const void *what)
{
    struct corewind_snapshot *snapshot = (struct corewind_snapshot *)handle;
    const pid_t pid = *(const int32_t *)what;
    if (pid <= 0 || pid == getpid())
        return error_coded(MISUSE, "%d is not the id of another process", pid);
    return input_open_process(pid, false, &handle->options, &snapshot->input) ?: prepare(snapshot);
}

static void cleanup(struct handle *handle)
{
    struct corewind_snapshot *snapshot = (struct corewind_snapshot *)handle;
    published_stack_cleanup(&snapshot->stack);
    stack_cleanup(&snapshot->raw);
    replayer_free(snapshot->replayer);
    free(snapshot->faults.items);
    input_free(snapshot->input);
}

struct corewind_error *corewind_snapshot_open(const char *path,
                                              const struct corewind_options *options,
                                              struct corewind_snapshot **snapshot)
{
    static const struct handle_kind kind = {sizeof **snapshot, open_file, .cleanup = cleanup};
    return HANDLE_OPEN(&kind, path, options, snapshot);
}

struct corewind_error *corewind_snapshot_open_process(int32_t pid,
                                                      const struct corewind_options *options,
                                                      struct corewind_snapshot **snapshot)
{
    static const struct handle_kind kind = {sizeof **snapshot, open_process, cleanup,
                                            .traces = true};
    return HANDLE_OPEN(&kind, &pid, options, snapshot);
}

size_t corewind_snapshot_thread_count(const struct corewind_snapshot *snapshot)
{
    return snapshot->input->space->snapshot->threads.count;
}

static struct error *unwind(struct corewind_snapshot *snapshot, size_t index,
                            struct corewind_stack **out)
{
    const size_t count = corewind_snapshot_thread_count(snapshot);
    if (index >= count)
        return error_coded(MISUSE, "there is no thread %zu among %zu", index, count);
    TRY(replay_thread(snapshot->replayer, &snapshot->input->space->snapshot->threads.items[index],
                      &snapshot->raw));
    if (snapshot->raw.end != END_COMPLETE || snapshot->input->notes.count > snapshot->notes_seen)
        pass_on_notes(snapshot);
    *out = &snapshot->stack;
    return NULL;
}

struct corewind_error *corewind_snapshot_unwind(struct corewind_snapshot *snapshot, size_t index,
                                                struct corewind_stack **stack)
{
    RETURN_GUARDED(&snapshot->handle, unwind(snapshot, index, stack));
}

void corewind_snapshot_close(struct corewind_snapshot *snapshot)
{
    handle_close((struct handle *)snapshot);
}
