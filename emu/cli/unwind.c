#include <inttypes.h>

#include "cli/commands.h"
#include "cli/print.h"
#include "replay/replay.h"

static struct error *check_lwps(const struct numbers *lwps, const struct input *input)
{
    const struct snapshot *snapshot = input->snapshot;
    vector_each(lwp, lwps) {
        if (!snapshot_thread(snapshot, *lwp))
            return error_new("%s: no thread %" PRIu64 " among its %zu; the first is %u",
                             input->test_case ? input->test_case->path : snapshot->name, *lwp,
                             snapshot->threads.count, snapshot->threads.items[0].lwp);
    }
    return NULL;
}

static struct error *run(const struct options *options, enum status *status)
{
    OWNED(input) struct input *input = NULL;
    TRY(open_operand("unwind", options, &input));
    TRY(check_lwps(&options->lwps, input));

    const struct replay_options replay = {
        options->run.engine, input->test_case ? &input->test_case->faults : NULL, false};
    OWNED(replayer) struct replayer *replayer = NULL;
    TRY(replayer_new(input->snapshot, &replay, &replayer));

    OWNED(namer) struct namer namer = {0};
    OWNED(stack) struct stack stack = {0};
    OWNED(json) json_t *threads = json_array();
    vector_each(thread, &input->snapshot->threads) {
        if (options->lwps.count && !numbers_contain(&options->lwps, thread->lwp))
            continue;
        TRY(replay_thread(replayer, thread, &stack));
        if (stack.end != END_COMPLETE)
            *status = STATUS_FOUND;
        if (options->json)
            json_array_append_new(threads,
                                  stack_to_json(&stack, options->no_names ? NULL : &namer));
        else
            print_stack(&stack, options->no_names ? NULL : &namer);
    }
    if (options->json)
        print_json(json_pack("{sO}", "threads", threads));
    print_snapshot_notes(input->snapshot);
    return NULL;
}

const struct command command_unwind = {
    .name = "unwind",
    .operands = "CORE | CASE | --pid N",
    .summary = "print the stacks of a core, a case or a running process",
    .details = "Prints each thread's stack, leaf first. Exits 1 if any is incomplete.",
    .options = {OPTION_PID, OPTION_LWP, OPTION_NO_NAMES, MODULE_OPTIONS, OPTION_STORE,
                OPTION_ENGINE, OPTION_JSON},
    .run = run,
};
