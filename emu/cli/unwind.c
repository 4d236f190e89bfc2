#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "adapter/walker.h"
#include "cli/commands.h"
#include "cli/explain.h"
#include "table/ends.h"

struct own_options {
    struct numbers lwps;
    struct numbers faults;
    bool explain;
    bool stats;
};

static struct error *check_lwps(const struct numbers *lwps, const struct input *input)
{
    const struct space *space = input->space;
    vector_each(lwp, lwps) {
        if (!snapshot_thread(space->snapshot, *lwp))
            return error_new("%s: no thread %" PRIu64 " among its %zu; the first is %u",
                             input->test_case ? input->test_case->path : space->snapshot->name,
                             *lwp, space->snapshot->threads.count,
                             space->snapshot->threads.items[0].lwp);
    }
    return NULL;
}

static json_t *cost_to_json(struct engine_cost cost)
{
    json_t *json = json_object();
    json_set_count(json, "nanoseconds", cost.nanoseconds);
    if (cost.instructions) {
        json_set_count(json, "instructions", cost.instructions);
        json_set_count(json, "helper_calls", cost.helper_calls);
    }
    return json;
}

static void print_cost(struct engine_cost cost, size_t frame_count)
{
    const double frames = (double)larger(frame_count, 1);
    printf("        %" PRIu64 " BPF instructions, %.1f a frame; %" PRIu64
           " helper calls, %.1f a frame\n",
           cost.instructions, (double)cost.instructions / frames, cost.helper_calls,
           (double)cost.helper_calls / frames);
}

static void show_thread(const struct options *options, const struct explanation *explanation,
                        struct engine_cost cost, json_t *threads)
{
    if (options->json) {
        json_t *thread = stack_to_json(explanation->stack, explanation->with_names);
        if (options->lines)
            json_object_set_new(thread, "lines", stack_lines_to_json(explanation->lines));
        if (options->own->explain)
            add_explanation(explanation, thread);
        if (options->own->stats)
            json_object_set_new(thread, "cost", cost_to_json(cost));
        json_array_append_new(threads, thread);
    } else if (options->own->explain) {
        print_explanation(explanation);
    } else {
        print_stack(explanation->stack, explanation->with_names, explanation->lines);
    }
    if (options->own->stats && !options->json && cost.instructions)
        print_cost(cost, explanation->stack->frames.count);
}

static json_t *counters_to_json(const struct counters *counters)
{
    json_t *json = json_object();
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        json_set_count(json, counter_name(counter), counters->events[counter]);
    for (enum end end = END_COMPLETE; end < END_COUNT; end++)
        json_set_count(json, end_name(end), counters->ends[end]);
    return json;
}

static void print_counters(const struct counters *counters)
{
    puts("counters");
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        printf("%10" PRIu64 "  %s\n", counters->events[counter], counter_name(counter));
    for (enum end end = END_COMPLETE; end < END_COUNT; end++) {
        if (counters->ends[end])
            printf("%10" PRIu64 "  %s\n", counters->ends[end], end_name(end));
    }
}

static void show_totals(const struct options *options, const struct walker *walker, json_t *threads)
{
    const struct replayer *replayer = walker->replayer;
    if (options->json)
        print_json(
            json_pack("{sO so*}", "threads", threads, "counters",
                      options->own->stats ? counters_to_json(replayer_counters(replayer)) : NULL));
    else if (options->own->stats)
        print_counters(replayer_counters(replayer));

    OWNED(vector) struct numbers unread = {0};
    walker_unread_faults(walker, &unread);
    vector_each(address, &unread)
        print_note("fault address 0x%" PRIx64 " is never read", *address);
}

// Any core needs this much heap, and one call maps it faster than a fault for each page does.
static void map_first_heap(void)
{
    const size_t size = 28 * MEMORY_PAGE;
    OWNED(heap) uint8_t *room = reallocate(NULL, size + MEMORY_PAGE, 1);
    madvise((void *)align_up((uintptr_t)room, MEMORY_PAGE), size, MADV_POPULATE_WRITE);
}

// Unmapping a core and its modules one by one takes a twentieth of the time for a small core, and
// the end of the process is about to do it faster. A leak checker finds them here.
static void leave_to_exit(struct input *input, struct walker *walker)
{
    static void *volatile left[2];
    left[0] = input;
    left[1] = walker;
    (void)left;
}

static struct error *run(const struct options *options, enum status *status)
{
    if (options->run.adapter && (options->own->explain || options->own->stats))
        return usage_error(options, "--%s is for our own unwinder, so it cannot go with --unwinder",
                           options->own->explain ? "explain" : "stats");
    map_first_heap();
    OWNED(input) struct input *input = NULL;
    TRY(open_operand(options, &input));
    TRY(check_lwps(&options->own->lwps, input));

    OWNED(vector) struct numbers faults = {0};
    vector_append(&faults, &options->own->faults);
    struct replay_options replay = input_replay_options(input, &faults);
    replay.engine = options->run.engine;
    replay.explain = options->own->explain;
    OWNED(walker) struct walker *walker = NULL;
    TRY(walker_new(input->space, &(struct walker_options){replay, .adapter = options->run.adapter},
                   &walker));
    const struct replayer *replayer = walker->replayer;

    OWNED(stack) struct stack stack = {0};
    OWNED(json) json_t *threads = json_array();
    vector_each(thread, &input->space->snapshot->threads) {
        if (options->own->lwps.count && !numbers_contain(&options->own->lwps, thread->lwp))
            continue;
        TRY(walk_thread(walker, thread, &stack));
        if (stack.end != END_COMPLETE)
            *status = STATUS_FOUND;
        OWNED(stack_lines) struct stack_lines lines = {0};
        if (options->lines)
            TRY(stack_lines_find(&stack, &lines));
        const struct explanation explanation = {
            input->space, &stack, options->own->explain ? replayer_observations(replayer) : NULL,
            !options->no_names, &lines};
        show_thread(options, &explanation,
                    options->own->stats ? replayer_last_cost(replayer) : (struct engine_cost){0},
                    threads);
    }
    show_totals(options, walker, threads);
    print_input_notes(input);
    if (!input->test_case && !options->run.adapter) // Those have more than memory to release.
        leave_to_exit(TAKE(input), TAKE(walker));
    return NULL;
}

const struct command command_unwind = {
    .name = "unwind",
    .operands = "CORE | CASE | BUNDLE | --pid N",
    .summary = "print the stacks of a core, a case or a running process",
    .details = "Prints each thread's stack, leaf first. Exits 1 if any is incomplete.",
    .options = OPTION_LIST(
        PID_OPTION, OPTION(lwps, "lwp", 0, "LIST", "only these threads, separated by commas"),
        NAMING_OPTIONS, OPTION(explain, "explain", 0, NULL, "show how each result came about"),
        OPTION(faults, "fault", 0, "ADDR", "fail any read of this address; repeatable"),
        OPTION(stats, "stats", 0, NULL, "print counts and sizes"), MODULE_OPTIONS, STORE_OPTIONS,
        TRUST_CFI_OPTION, ENGINE_OPTIONS, UNWINDER_OPTIONS),
    .run = run,
};
