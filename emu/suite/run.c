#include "suite/run.h"

#include <inttypes.h>
#include <time.h>

#include "replay/replay.h"

void list_missing_modules(const struct snapshot *snapshot, struct strings *out)
{
    vector_each(file, &snapshot->files) {
        if ((*file)->problem)
            vector_push(out, copy_text((*file)->problem));
    }
}

static struct error *replay_case(struct run *run, const char *engine)
{
    const struct replay_options options = {engine, &run->input->test_case->faults, false};
    OWNED(replayer) struct replayer *replayer = NULL;
    TRY(replayer_new(run->input->snapshot, &options, &replayer));
    TRY(replay_all(replayer, &run->stacks));

    OWNED(vector) struct numbers unread = {0};
    replayer_unread_faults(replayer, &unread);
    vector_each(address, &unread)
        vector_push(&run->remarks, format("fault address 0x%" PRIx64 " is never read", *address));
    run->has_unread_faults = unread.count > 0;
    return NULL;
}

static struct error *try_case(const char *path, const struct run_options *options, struct run *run)
{
    OWNED(test_case) struct test_case *test_case = NULL;
    TRY(test_case_load(path, &test_case));
    char *reason = test_case_skip_reason(test_case);
    if (reason) {
        run->verdict = VERDICT_SKIPPED;
        vector_push(&run->remarks, reason);
        return NULL;
    }
    TRY(input_open_case(TAKE(test_case), &options->input, &run->input));
    TRY(error_wrap(replay_case(run, options->engine), "%s", path));

    struct snapshot *snapshot = run->input->snapshot;
    vector_each(stack, &run->stacks)
        transcript_add(&run->actual, stack);
    diff_transcripts(&run->input->test_case->expected, &run->actual, &run->stacks, snapshot,
                     &run->diffs);
    if (run->diffs.count)
        list_missing_modules(snapshot, &run->remarks);
    run->verdict = run->diffs.count || run->has_unread_faults ? VERDICT_FAILED : VERDICT_PASSED;
    return NULL;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void run_case(const char *path, const struct run_options *options, struct run *run)
{
    const double start = seconds_now();
    OWNED(error) struct error *error = try_case(path, options, run);
    run->seconds = seconds_now() - start;
    if (error) {
        run->verdict = VERDICT_BROKEN;
        vector_push(&run->remarks, TAKE(error->message));
    }
}

void run_release(struct run *run)
{
    stacks_cleanup(&run->stacks);
    run->stacks = (struct stacks){0};
    transcript_cleanup(&run->actual);
    input_free(TAKE(run->input));
}

void run_cleanup(struct run *run)
{
    run_release(run);
    strings_cleanup(&run->remarks);
    diffs_cleanup(&run->diffs);
}
