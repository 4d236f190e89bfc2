#include "suite/run.h"

#include <inttypes.h>

#include "adapter/walker.h"
#include "suite/otel.h"
#include "suite/typos.h"

static struct error *replay_case(struct run *run, struct engine_choice engine,
                                 struct adapter *adapter, struct stacks *stacks,
                                 struct numbers *unread)
{
    const struct replay_options options = {engine, .faults = &run->input->test_case->faults,
                                           .runtime_frames = input_has_runtime_frames(run->input)};
    OWNED(walker) struct walker *walker = NULL;
    TRY(walker_new(run->input->space, &(struct walker_options){options, .adapter = adapter},
                   &walker));
    TRY(walk_all(walker, stacks));
    walker_unread_faults(walker, unread);
    run->met_absent_memory = walker->met_absent_memory;
    run->instructions += walker_instructions(walker);
    return NULL;
}

static const char *line_at(const struct text_stack *thread, size_t index)
{
    return index < thread->lines.count ? thread->lines.items[index] : "the end of the stack";
}

static struct error *compare_engine(struct run *run, struct engine_choice engine,
                                    size_t unread_natively)
{
    OWNED(stacks) struct stacks stacks = {0};
    OWNED(vector) struct numbers unread = {0};
    OWNED(text_stacks) struct text_stacks other = {0};
    TRY(replay_case(run, engine, NULL, &stacks, &unread));
    for (size_t i = 0; i < stacks.count; i++) {
        text_stacks_add(&other, &stacks.items[i]);
        const struct text_stack *ours = &run->actual.items[i];
        const struct text_stack *theirs = &other.items[i];
        for (size_t frame = 0; frame < larger(ours->lines.count, theirs->lines.count); frame++) {
            if (strcmp(line_at(ours, frame), line_at(theirs, frame)) == 0)
                continue;
            vector_push(&run->remarks,
                        format("native and %s disagree in thread %u at frame %zu: %s, against %s",
                               engine.kind, ours->lwp, frame, line_at(ours, frame),
                               line_at(theirs, frame)));
            run->engines_disagree = true;
            return NULL;
        }
    }
    if (unread.count != unread_natively) {
        vector_push(&run->remarks,
                    format("native and %s disagree on which faults are read", engine.kind));
        run->engines_disagree = true;
    }
    return NULL;
}

static struct error *replay_on_engines(struct run *run, const struct run_options *options)
{
    OWNED(vector) struct numbers unread = {0};
    TRY(replay_case(run, options->compares_engines ? (struct engine_choice){0} : options->engine,
                    options->adapter, &run->stacks, &unread));
    vector_each(stack, &run->stacks)
        text_stacks_add(&run->actual, stack);
    vector_each(address, &unread)
        vector_push(&run->remarks, format("fault address 0x%" PRIx64 " is never read", *address));
    run->has_unread_faults = unread.count > 0;
    if (!options->compares_engines)
        return NULL;
    TRY(compare_engine(run, (struct engine_choice){"vm", .object = options->engine.object},
                       unread.count));
    return compare_engine(run, (struct engine_choice){"kernel", .object = options->engine.object},
                          unread.count);
}

// Takes over the reason.
static void skip(struct run *run, char *reason)
{
    run->verdict = VERDICT_SKIPPED;
    diffs_cleanup(&run->diffs);
    strings_cleanup(&run->remarks);
    vector_push(&run->remarks, reason);
}

// A case's faults are placed where our own unwinder reads. Another that reads elsewhere, or from a
// core, rightly gets past them.
static bool has_escaped_faults(const struct run *run)
{
    vector_each(diff, &run->diffs) {
        if (!diff->is_past_error)
            return false;
    }
    return run->has_unread_faults;
}

// Drops the differences that are only in how otel spells a stack.
static void allow_for_otel(struct run *run)
{
    const struct test_case *test_case = run->input->test_case;
    const char *runtime = test_case_implied_runtime(test_case);
    OWNED(heap)
    const struct text_stack **matches = text_stacks_match(&test_case->expected, &run->actual);
    for (size_t i = 0; i < run->actual.count; i++) {
        const struct text_stack *thread = &run->actual.items[i];
        if (matches[i] && otel_agrees(runtime, &matches[i]->lines, &thread->lines))
            diffs_drop(&run->diffs, thread->lwp);
    }
}

static struct error *try_case(const char *path, const struct run_options *options, struct run *run)
{
    OWNED(test_case) struct test_case *test_case = NULL;
    TRY(test_case_load(path, &test_case));
    const struct hello *hello = NULL;
    if (options->adapter)
        TRY(error_wrap(adapter_hello(options->adapter, &hello), "%s", path));
    if (!test_case->skip)
        TRY(error_wrap(check_typos(test_case, hello), "%s", path));
    char *reason = test_case_skip_reason(test_case, hello);
    if (reason) {
        skip(run, reason);
        return NULL;
    }
    TRY(input_open_case(TAKE(test_case), &options->input, &run->input));
    OWNED(error) struct error *error = replay_on_engines(run, options);
    if (error && error->code == UNWINDER_OTHER_ARCH && (options->engine.object || hello)) {
        run->is_of_other_arch = true;
        skip(run, TAKE(error->message));
        return NULL;
    }
    TRY(error_wrap(TAKE(error), "%s", path));

    struct space *space = run->input->space;
    diff_text_stacks(&run->input->test_case->expected, &run->actual, &run->stacks, space,
                     &run->diffs);
    if (!hello && test_case_is_otels(run->input->test_case) &&
        input_has_runtime_frames(run->input)) {
        if (space->unknown_runtime) {
            skip(run, copy_text(space->unknown_runtime));
            return NULL;
        }
        allow_for_otel(run);
    }
    if (hello && has_escaped_faults(run)) {
        skip(run, format("it expects a read to fail that %s does not ask for", hello->name));
        return NULL;
    }
    // A note may explain a difference, as when the version of a runtime is not known.
    if (run->diffs.count)
        input_list_notes(run->input, &run->remarks);
    // A walk that stops early may leave a fault unread. One that does not has ignored the fault.
    run->judgement =
        run->has_unread_faults && !run->diffs.count ? STEP_WRONG : judge_diffs(&run->diffs);
    run->verdict =
        run->judgement != STEP_RIGHT || run->engines_disagree ? VERDICT_FAILED : VERDICT_PASSED;
    return NULL;
}

void run_case(const char *path, const struct run_options *options, struct run *run)
{
    const uint64_t start = engine_clock();
    OWNED(error) struct error *error = try_case(path, options, run);
    run->seconds = (double)(engine_clock() - start) / 1e9;
    if (error) {
        run->verdict = VERDICT_BROKEN;
        run->error_code = error->code;
        run->details = TAKE(error->details);
        vector_push(&run->remarks, TAKE(error->message));
    }
}

void run_release(struct run *run)
{
    stacks_cleanup(&run->stacks);
    run->stacks = (struct stacks){0};
    text_stacks_cleanup(&run->actual);
    input_free(TAKE(run->input));
}

void run_cleanup(struct run *run)
{
    run_release(run);
    strings_cleanup(&run->remarks);
    diffs_cleanup(&run->diffs);
    free(run->known_as);
    free(run->details);
}
