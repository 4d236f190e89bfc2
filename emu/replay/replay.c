#include "replay/replay.h"

// A frame can need its mapping, a page and a gap on either side of its address, and in generated
// code a site and one more mapping.
#define MAX_PASSES (7 * (MAX_FRAMES + 1) + 1)

struct replayer {
    struct host host;
    struct loader *own_loader; // NULL unless it is for one space.
    bool has_windows_on_stack_only;
    struct counters totals;
    uint64_t instructions;
    bool fault_was_read[MAX_FAULTS];

    // The pass in progress.
    struct loader *loader;
    struct stack *stack;
    uint32_t passes; // Before this one.
    struct error *error;
};

static struct error *set_faults(struct replay *input, const struct numbers *faults)
{
    if (faults->count > MAX_FAULTS)
        return error_new("%zu fault addresses; the limit is %d", faults->count, MAX_FAULTS);
    vector_each(address, faults)
        input->faults[input->fault_count++] = (struct fault){*address, *address, 0};
    return NULL;
}

struct error *replayer_for_arch(const struct arch *arch, const struct replay_options *options,
                                struct replayer **out)
{
    OWNED(replayer) struct replayer *replayer = NEW(struct replayer);
    replayer->has_windows_on_stack_only = options->has_windows_on_stack_only;
    const struct config config = {
        .replay = true, .explain = options->explain, .is_profile = options->is_profile};
    TRY(host_open(options->engine, arch, &config, NULL, &replayer->host));
    // The other engines, and explanations, are there to show what production does.
    if (engine_choice_is(options->engine, "native") && !options->engine.opener &&
        !options->is_profile && !options->explain)
        tables_build_sparingly(replayer->host.tables);
    if (options->faults)
        TRY(set_faults(replayer->host.unwinder->input, options->faults));
    *out = TAKE(replayer);
    return NULL;
}

struct error *replayer_new(struct space *space, const struct replay_options *options,
                           struct replayer **out)
{
    OWNED(replayer) struct replayer *replayer = NULL;
    TRY(replayer_for_arch(space->arch, options, &replayer));
    TRY(loader_new(replayer->host.tables, space, options->runtime_frames, &replayer->own_loader));
    *out = TAKE(replayer);
    return NULL;
}

struct tables *replayer_tables(const struct replayer *replayer)
{
    return replayer->host.tables;
}

void replayer_free(struct replayer *replayer)
{
    if (!replayer)
        return;
    loader_free(replayer->own_loader);
    host_cleanup(&replayer->host);
    free(replayer);
}

static struct error *find_loader(void *context, uint32_t pid, const struct request *request,
                                 struct loader **out)
{
    (void)pid;
    const struct replayer *replayer = context;
    *out = request && replayer->passes >= MAX_PASSES ? NULL : replayer->loader;
    return NULL;
}

// In replay the process stands still, so no mapping can have lapsed.
static struct error *take_walk(void *context, const struct trace *trace, struct walk_report *report)
{
    (void)trace;
    struct replayer *replayer = context;
    const struct stack unused = *replayer->stack;
    *replayer->stack = report->stack;
    report->stack = unused;
    return report->has_lapsed_mapping ? host_reject_record(&replayer->host) : NULL;
}

// Once a request is answered there will be another pass, so the rest of this one is dropped.
static void take_record(void *context, const void *record, size_t size)
{
    static const struct host_client client = {find_loader, take_walk};
    struct replayer *replayer = context;
    if (!replayer->error && !replayer->host.was_answered)
        replayer->error = host_take_record(&replayer->host, record, size, &client, replayer);
}

// A space's memory, in which no more than a word can be read at once outside one region. Where a
// window fails, the unwinder reads the word that it wants.
struct narrow_memory {
    struct memory memory;
    struct space *space;
    uint64_t sp;
};

static enum presence read_narrowly(struct memory *memory, uint64_t address, void *out, size_t size)
{
    const struct narrow_memory *narrow = (const struct narrow_memory *)memory;
    struct space *space = narrow->space;
    if (size > sizeof(uint64_t) && snapshot_region_at(space->snapshot, address) !=
                                       snapshot_region_at(space->snapshot, narrow->sp))
        return MEMORY_LOST;
    return space->memory.read(&space->memory, address, out, size);
}

static struct error *run_pass(struct replayer *replayer)
{
    struct unwinder *unwinder = replayer->host.unwinder;
    if (!unwinder->config.is_profile)
        *unwinder->counters = (struct counters){0};
    for (size_t i = 0; i < unwinder->input->fault_count; i++)
        unwinder->input->faults[i].was_read = false;
    replayer->host.was_answered = false;
    replayer->host.observations.count = 0;
    struct space *space = loader_space(replayer->loader);
    struct narrow_memory narrow = {
        {.read = read_narrowly}, space, unwinder->input->start.registers.value[space->arch->sp]};
    struct memory *memory = replayer->has_windows_on_stack_only ? &narrow.memory : &space->memory;
    TRY(unwinder_replay(unwinder, memory, space->snapshot->is_live, take_record, replayer));
    return TAKE(replayer->error);
}

static void count_last_pass(struct replayer *replayer)
{
    const struct unwinder *unwinder = replayer->host.unwinder;
    replayer->instructions += unwinder->engine->cost.instructions;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        replayer->totals.events[i] += unwinder->counters->events[i];
    for (size_t i = 0; i < END_COUNT; i++)
        replayer->totals.ends[i] += unwinder->counters->ends[i];
    for (size_t i = 0; i < unwinder->input->fault_count; i++)
        replayer->fault_was_read[i] |= unwinder->input->faults[i].was_read != 0;
}

struct error *replay_from(struct replayer *replayer, struct loader *loader,
                          const struct start_state *start, const struct interpreted *given,
                          struct stack *out)
{
    replayer->host.given = given;
    replayer->host.unwinder->input->programs_done = given ? given->programs_done : 0;
    out->end = END_NONE;
    replayer->loader = loader;
    replayer->stack = out;
    replayer->host.unwinder->input->start = *start;

    replayer->passes = 0;
    do {
        TRY(run_pass(replayer));
        replayer->passes++;
    } while (replayer->host.was_answered);
    TRY(snapshot_check_reads(loader_space(loader)->snapshot));
    if (out->end == END_NONE || out->end >= END_COUNT)
        return error_new("%s: thread %u: the unwinder gave no finished trace",
                         loader_space(loader)->snapshot->name, start->tid);
    if (!replayer->host.unwinder->config.is_profile)
        count_last_pass(replayer);
    return NULL;
}

struct start_state thread_start(const struct snapshot *snapshot, const struct thread *thread)
{
    struct start_state start = {snapshot->pid, thread->lwp, thread->tls_base,
                                .pac_mask = snapshot_pac_mask(snapshot, thread)};
    for (uint32_t number = 0; number <= snapshot->arch->pc; number++) {
        start.registers.value[number] = thread_register(thread, snapshot->arch, number);
        start.registers.known |= UINT64_C(1) << number;
    }
    start.registers.value[REGISTER_VG] = thread->vg;
    start.registers.known |= (uint64_t)(thread->vg != 0) << REGISTER_VG;
    return start;
}

struct error *replay_thread(struct replayer *replayer, const struct thread *thread,
                            struct stack *out)
{
    const struct snapshot *snapshot = loader_space(replayer->own_loader)->snapshot;
    if (snapshot_thread_is_worker(snapshot, thread)) {
        replayer->host.observations.count = 0;
        replayer->host.unwinder->engine->cost = (struct engine_cost){0};
        stack_of_worker(thread, out);
        return NULL;
    }
    const struct start_state start = thread_start(snapshot, thread);
    return replay_from(replayer, replayer->own_loader, &start, NULL, out);
}

void replayer_forget_mappings(struct replayer *replayer)
{
    loader_forget_all(replayer->own_loader);
}

const struct counters *replayer_counters(const struct replayer *replayer)
{
    return &replayer->totals;
}

struct engine_cost replayer_last_cost(const struct replayer *replayer)
{
    return replayer->host.unwinder->engine->cost;
}

uint64_t replayer_instructions(const struct replayer *replayer)
{
    return replayer->instructions;
}

void replayer_unread_faults(const struct replayer *replayer, struct numbers *out)
{
    for (size_t i = 0; i < replayer->host.unwinder->input->fault_count; i++) {
        if (!replayer->fault_was_read[i])
            vector_push(out, replayer->host.unwinder->input->faults[i].first);
    }
}

const struct observations *replayer_observations(const struct replayer *replayer)
{
    return &replayer->host.observations;
}
