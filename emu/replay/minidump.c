#include "replay/minidump.h"

#include "replay/stack_extent.h"
#include "snapshot/page_copy.h"
#include "space/dump.h"

#define MAX_ROUNDS 3

// What one round leaves to the next.
struct rounds {
    pid_t pid;
    const struct space_options *options;
    struct replayer *replayer; // It keeps the tables of shared modules.
    struct ranges wanted;      // Mutable pages.
};

static void rounds_cleanup(struct rounds *rounds)
{
    replayer_free(rounds->replayer);
    free(rounds->wanted.items);
}

static void copy_likely_pages(const struct rounds *rounds, const struct snapshot *process,
                              struct page_copy *copy)
{
    OWNED(vector) struct ranges stacks = {0};
    vector_each(thread, &process->threads)
        stack_extent_guess(process, thread, &stacks);
    page_copy_add(copy, &stacks);
    page_copy_add(copy, &rounds->wanted);
}

// The frame pointer in the last frame of a walk; 0 if it is not known. Go's tables do not say where
// a function saved it, so Go's first frame counts as the last.
static uint64_t last_frame_pointer(struct snapshot *process, const struct thread *thread,
                                   const struct observations *observations)
{
    struct registers last = thread_start(process, thread).registers;
    vector_each(seen, observations) {
        if (seen->type == RECORD_RULE && seen->rule.source == SOURCE_GO)
            break;
        if (seen->type == RECORD_STEP)
            last = seen->step.registers;
    }
    const uint8_t fp = process->arch->calls.frame_pointer;
    if (!(last.known >> fp & 1))
        return 0;
    return last.spilled >> fp & 1 ? snapshot_word(process, last.value[fp]) : last.value[fp];
}

// Where libdw has no unwind data it follows frame records, even past the end of our walk: from Go's
// scheduler, to the goroutine that called it. At the bottom of a C stack the frame pointer is 0.
static void read_frame_records(struct snapshot *process, uint64_t address)
{
    for (uint32_t i = 0; i < MAX_FRAMES; i++) {
        uint64_t record[2];
        if (!snapshot_read(process, address, record, sizeof record) || record[0] <= address)
            return;
        address = record[0];
    }
}

// Walks every thread, only so that the copy gains what the walks read and the stacks they are on.
static struct error *copy_by_walking(struct replayer *replayer, struct space *space,
                                     struct page_copy *copy)
{
    OWNED(loader) struct loader *loader = NULL;
    OWNED(stack) struct stack stack = {0};
    OWNED(vector) struct ranges stacks = {0};
    struct snapshot *process = space->snapshot;
    TRY(loader_new(replayer_tables(replayer), space, true, &loader));
    vector_each(thread, &process->threads) {
        const struct start_state start = thread_start(process, thread);
        TRY(replay_from(replayer, loader, &start, NULL, &stack));
        const struct observations *observations = replayer_observations(replayer);
        stack_extent_of_walk(process, thread, observations, stack.end != END_COMPLETE, &stacks);
        read_frame_records(process, last_frame_pointer(process, thread, observations));
    }
    page_copy_add(copy, &stacks);
    return NULL;
}

// Leaves `out` as it is if another round is needed.
static struct error *run_round(struct rounds *rounds, bool is_last, struct space **out)
{
    OWNED(space) struct space *process = NULL;
    OWNED(pause) struct pause *pause = NULL;
    struct page_copy *copy = NULL;
    TRY(dump_pause(rounds->pid, rounds->options, &pause, &process));
    TRY(page_copy_new(process->snapshot, &copy));
    copy_likely_pages(rounds, process->snapshot, copy);
    if (is_last)
        TRY(copy_by_walking(rounds->replayer, process, copy));
    page_copy_end_pause(copy);
    pause_free(TAKE(pause));

    if (!is_last)
        TRY(copy_by_walking(rounds->replayer, process, copy));
    if (!page_copy_finish(copy, &rounds->wanted) && !is_last)
        return NULL;
    OWNED(vector) struct ranges present = {0};
    const struct ranges *variable = page_copy_contents(copy, &present);
    TRY(dump_pages(process, &present, rounds->options, out));
    vector_append(&(*out)->snapshot->written, variable);
    return NULL;
}

struct error *minidump_process(pid_t pid, const struct space_options *options, struct space **out)
{
    OWNED(rounds) struct rounds rounds = {.pid = pid, .options = options};
    finder_share_modules(options->finder);
    TRY(replayer_for_arch(arch_of_host(), &(struct replay_options){.explain = true},
                          &rounds.replayer));
    *out = NULL;
    for (uint32_t round = 1; !*out; round++)
        TRY(run_round(&rounds, round == MAX_ROUNDS, out));
    return NULL;
}
