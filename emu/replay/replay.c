#include "replay/replay.h"

#include "replay/loader.h"

// A frame can need its mapping, and then a page and a gap on either side of its address.
#define MAX_PASSES (5 * (MAX_FRAMES + 1) + 1)

struct replayer {
    struct snapshot *snapshot;
    struct engine *engine;
    struct loader *loader;
    struct replay *input;      // In the engine's maps.
    struct counters *counters; // Likewise.
    struct counters totals;
    struct engine_cost total_cost;
    bool fault_was_read[MAX_FAULTS];

    // The pass in progress.
    struct stack *stack;
    bool was_answered;
    struct error *error;
    struct observations observations;
};

static struct error *set_faults(struct replay *input, const struct numbers *faults)
{
    if (faults->count > MAX_FAULTS)
        return error_new("%zu fault addresses; the limit is %d", faults->count, MAX_FAULTS);
    vector_each(address, faults)
        input->faults[input->fault_count++] = (struct fault){*address, *address, 0};
    return NULL;
}

struct error *replayer_new(struct snapshot *snapshot, const struct replay_options *options,
                           struct replayer **out)
{
    OWNED(replayer) struct replayer *replayer = NEW(struct replayer);
    replayer->snapshot = snapshot;
    const struct config config = {.replay = true, .explain = options->explain};
    TRY(engine_open(options->engine, snapshot->arch, &config, &replayer->engine));
    struct engine *engine = replayer->engine;
    TRY(loader_new(engine, snapshot, &replayer->loader));

    struct engine_map map;
    TRY(engine->ops->find_map(engine, "replay", &map));
    replayer->input = map.elements;
    TRY(engine->ops->find_map(engine, "counters", &map));
    replayer->counters = map.elements;
    if (options->faults)
        TRY(set_faults(replayer->input, options->faults));
    *out = TAKE(replayer);
    return NULL;
}

void replayer_free(struct replayer *replayer)
{
    if (!replayer)
        return;
    error_free(replayer->error);
    loader_free(replayer->loader);
    engine_free(replayer->engine);
    free(replayer->observations.items);
    free(replayer);
}

static struct frame frame_of(const struct replayer *replayer, const struct trace_frame *frame)
{
    const struct loaded_mapping *mapping = loader_mapping(replayer->loader, frame->mapping);
    return (struct frame){frame->address, frame->address - mapping->bias, mapping->file,
                          frame->flags & FRAME_EXACT, frame->flags & FRAME_TRAMPOLINE};
}

static void take_trace(struct replayer *replayer, const struct trace *trace)
{
    if (replayer->was_answered)
        return;
    struct stack *stack = replayer->stack;
    stack->end = trace->end;
    vector_reserve(&stack->frames, trace->frame_count);
    for (size_t i = 0; i < trace->frame_count; i++)
        stack->frames.items[stack->frames.count++] = frame_of(replayer, &trace->frames[i]);
}

static struct observation observe_rule(const struct replayer *replayer,
                                       const struct rule_record *record)
{
    return (struct observation){
        .type = RECORD_RULE,
        .frame = frame_of(replayer, &record->frame),
        .row_address = record->row_address,
        .is_from_table = loader_mapping(replayer->loader, record->frame.mapping)->table != 0,
        .rule = *loader_rule(replayer->loader, record->rule),
    };
}

static bool is_sound_trace(const struct loader *loader, const struct trace *trace, size_t size)
{
    const size_t header = offsetof(struct trace, frames);
    if (size < header || trace->frame_count > MAX_FRAMES ||
        size != header + trace->frame_count * sizeof *trace->frames)
        return false;
    for (size_t i = 0; i < trace->frame_count; i++) {
        if (!loader_mapping(loader, trace->frames[i].mapping))
            return false;
    }
    return true;
}

// The unwinder can be any build, through --object.
static bool is_sound_record(const struct loader *loader, const void *record, size_t size)
{
    const struct rule_record *rule = record;
    switch (size < sizeof(uint32_t) ? UINT32_MAX : *(const uint32_t *)record) {
    case RECORD_TRACE:
        return is_sound_trace(loader, record, size);
    case RECORD_REQUEST:
        return size == sizeof(struct request);
    case RECORD_RULE:
        return size == sizeof *rule && loader_mapping(loader, rule->frame.mapping) &&
               loader_rule(loader, rule->rule);
    case RECORD_READ:
        return size == sizeof(struct read_record);
    case RECORD_STEP:
        return size == sizeof(struct step_record);
    default:
        return false;
    }
}

static void take_record(void *context, const void *record, size_t size)
{
    struct replayer *replayer = context;
    if (!is_sound_record(replayer->loader, record, size)) {
        if (!replayer->error)
            replayer->error = error_new("%s: thread %u: the unwinder sent a malformed record",
                                        replayer->snapshot->name, replayer->stack->lwp);
        return;
    }
    struct observations *observations = &replayer->observations;
    switch ((enum record_type) * (const uint32_t *)record) {
    case RECORD_TRACE:
        take_trace(replayer, record);
        break;
    case RECORD_REQUEST:
        // The answer cannot invalidate the records that follow: ids and rules only accumulate.
        if (!replayer->error)
            replayer->error = loader_answer(replayer->loader, record, &replayer->was_answered);
        break;
    case RECORD_RULE:
        vector_push(observations, observe_rule(replayer, record));
        break;
    case RECORD_READ:
        vector_push(observations,
                    (struct observation){RECORD_READ, .read = *(const struct read_record *)record});
        break;
    case RECORD_STEP:
        vector_push(observations,
                    (struct observation){RECORD_STEP, .step = *(const struct step_record *)record});
        break;
    }
}

static void set_start(struct replayer *replayer, const struct thread *thread)
{
    const struct snapshot *snapshot = replayer->snapshot;
    struct start_state *start = &replayer->input->start;
    *start = (struct start_state){snapshot->pid,
                                  thread->lwp,
                                  thread->tls_base,
                                  snapshot_pac_mask(snapshot, thread),
                                  {.known = 0}};
    for (uint32_t number = 0; number <= snapshot->arch->pc; number++) {
        start->registers.value[number] = thread_register(thread, snapshot->arch, number);
        start->registers.known |= UINT64_C(1) << number;
    }
}

static struct error *run_pass(struct replayer *replayer)
{
    *replayer->counters = (struct counters){0};
    for (size_t i = 0; i < replayer->input->fault_count; i++)
        replayer->input->faults[i].was_read = false;
    replayer->was_answered = false;
    replayer->observations.count = 0;
    TRY(replayer->engine->ops->run(replayer->engine, replayer->snapshot, take_record, replayer));
    return TAKE(replayer->error);
}

static void count_last_pass(struct replayer *replayer)
{
    replayer->total_cost.nanoseconds += replayer->engine->cost.nanoseconds;
    replayer->total_cost.instructions += replayer->engine->cost.instructions;
    replayer->total_cost.helper_calls += replayer->engine->cost.helper_calls;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        replayer->totals.events[i] += replayer->counters->events[i];
    for (size_t i = 0; i < END_COUNT; i++)
        replayer->totals.ends[i] += replayer->counters->ends[i];
    for (size_t i = 0; i < replayer->input->fault_count; i++)
        replayer->fault_was_read[i] |= replayer->input->faults[i].was_read != 0;
}

struct error *replay_thread(struct replayer *replayer, const struct thread *thread,
                            struct stack *out)
{
    out->lwp = thread->lwp;
    out->end = END_NONE;
    out->frames.count = 0;
    replayer->stack = out;
    set_start(replayer, thread);

    uint32_t passes = 0;
    do {
        TRY(run_pass(replayer));
    } while (replayer->was_answered && ++passes < MAX_PASSES);
    if (out->end == END_NONE || out->end >= END_COUNT)
        return error_new("%s: thread %u: the unwinder gave no finished trace",
                         replayer->snapshot->name, thread->lwp);
    count_last_pass(replayer);
    return NULL;
}

struct error *replay_all(struct replayer *replayer, struct stacks *out)
{
    vector_each(thread, &replayer->snapshot->threads) {
        vector_push(out, (struct stack){0});
        TRY(replay_thread(replayer, thread, vector_last(out)));
    }
    return NULL;
}

struct error *replay_snapshot(struct snapshot *snapshot, const struct replay_options *options,
                              struct stacks *out)
{
    OWNED(replayer) struct replayer *replayer = NULL;
    TRY(replayer_new(snapshot, options, &replayer));
    return replay_all(replayer, out);
}

void replayer_forget_mappings(struct replayer *replayer)
{
    loader_forget_mappings(replayer->loader);
}

const struct counters *replayer_counters(const struct replayer *replayer)
{
    return &replayer->totals;
}

struct engine_cost replayer_last_cost(const struct replayer *replayer)
{
    return replayer->engine->cost;
}

struct engine_cost replayer_total_cost(const struct replayer *replayer)
{
    return replayer->total_cost;
}

void replayer_unread_faults(const struct replayer *replayer, struct numbers *out)
{
    for (size_t i = 0; i < replayer->input->fault_count; i++) {
        if (!replayer->fault_was_read[i])
            vector_push(out, replayer->input->faults[i].first);
    }
}

const struct observations *replayer_observations(const struct replayer *replayer)
{
    return &replayer->observations;
}
