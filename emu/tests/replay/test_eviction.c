// Small maps, filled by many processes that each have a module of their own. Every module's rules
// differ, so a row or a rule that was reused too early gives a wrong stack.

#include "tests/support/scene.h"

#include "replay/host.h"

#define USER_MODE_WORD 17 // In struct pt_regs.
#define USER_MODE 0x33
#define SECOND UINT64_C(1000000000)
#define NOP 0x90
#define RET 0xc3
#define SITES_A_PROCESS 256

// A process in a function with a frame of a size of its own. Where another size would find the
// return address, there is 0.
struct process {
    uint8_t cfi[3];
    uint8_t generated[SITES_A_PROCESS + 16];
    struct scenario scenario;
    struct scene *scene;
    struct loader *loader;
};

struct rig {
    struct host host;
    struct process *sampled;
    uint64_t time;
    size_t request_count;
    uint32_t leaf_mapping; // Of the last walk.
    bool holds_records;    // In `held`, and gives the host none.
    struct buffer held;
};

static void rig_cleanup(struct rig *rig)
{
    host_cleanup(&rig->host);
    free(rig->held.items);
}

static struct rig rig_with(const char *map, uint32_t size)
{
    struct rig rig = {0};
    assert_ok(host_open((struct engine_choice){"native"}, &arch_amd64,
                        &(struct config){.is_profile = true},
                        (const struct map_size[]){{map, size}, {0}}, &rig.host));
    return rig;
}

static void process_free(struct process *process)
{
    if (!process)
        return;
    loader_free(process->loader);
    scene_free(process->scene);
    free(process);
}
DEFINE_CLEANUP(process)

static struct process *process_new(struct rig *rig, uint32_t number)
{
    const uint32_t size = 128 + 8 * number;
    struct process *process = NEW(struct process);
    *process = (struct process){
        .cfi = {DW_CFA_def_cfa_offset, (uint8_t)(size | 0x80), (uint8_t)(size >> 7)}};
    memset(process->generated, NOP, sizeof process->generated);
    process->generated[SITES_A_PROCESS] = RET;
    process->scenario =
        (struct scenario){.image.functions = {{0x1000, 16, {process->cfi, sizeof process->cfi}}},
                          .pc = CODE(0x1004),
                          .stack = {{size - 8, TO_BOTTOM}, {0, TO_BOTTOM}},
                          .anonymous_code = {process->generated, sizeof process->generated}};
    process->scene = scene_new(&process->scenario);
    process->scene->snapshot->pid = 100 + number;
    process->scene->thread->regset[USER_MODE_WORD] = USER_MODE;
    assert_ok(loader_new(rig->host.tables, process->scene->space, false, &process->loader));
    return process;
}

struct processes VECTOR_OF(struct process *);

static void processes_cleanup(struct processes *processes)
{
    vector_each(process, processes)
        process_free(*process);
    free(processes->items);
}

static struct error *find_loader(void *context, uint32_t pid, const struct request *request,
                                 struct loader **out)
{
    (void)pid;
    struct rig *rig = context;
    rig->request_count += request != NULL;
    *out = rig->sampled->loader;
    return NULL;
}

static struct error *take_walk(void *context, const struct trace *trace, struct walk_report *report)
{
    (void)report;
    struct rig *rig = context;
    rig->leaf_mapping = trace->frame_count ? trace->frames[0].mapping : 0;
    return NULL;
}

static void take_record(void *context, const void *record, size_t size)
{
    static const struct host_client client = {.find_loader = find_loader, .take_walk = take_walk};
    struct rig *rig = context;
    if (rig->holds_records)
        buffer_append(&rig->held, record, size);
    else
        assert_ok(host_take_record(&rig->host, record, size, &client, rig));
}

static void sample(struct rig *rig, struct process *process, uint64_t pc)
{
    struct engine *engine = rig->host.unwinder->engine;
    struct scene *scene = process->scene;
    scene->thread->regset[arch_amd64.registers[RIP].regset_word] = pc;
    const struct sampled_task task = {&arch_amd64, scene->snapshot->pid, &scene->space->memory,
                                      .thread = scene->thread, .time = rig->time += SECOND};
    rig->sampled = process;
    assert_ok(engine->ops->run(engine, &rig->host.unwinder->on_sample, &task));
    engine->ops->drain(engine, take_record, rig);
}

static void assert_whole(const struct stack *stack, uint64_t pc)
{
    assert_int_equal(stack->end, END_COMPLETE);
    assert_int_equal(stack->frames.count, 2);
    assert_int_equal(stack->frames.items[0].address, pc);
    assert_int_equal(stack->frames.items[1].address, TO_BOTTOM - 1);
}

// Samples a process until its stack is no longer pending, and returns how many requests that took.
static size_t walk_at(struct rig *rig, struct process *process, uint64_t pc)
{
    rig->request_count = 0;
    for (sample(rig, process, pc); rig->host.report.stack.end == END_MAPPING_PENDING ||
                                   rig->host.report.stack.end == END_RULE_PENDING;
         sample(rig, process, pc))
        assert_true(rig->request_count < 16);
    assert_whole(&rig->host.report.stack, pc);
    return rig->request_count;
}

static size_t walk(struct rig *rig, struct process *process)
{
    return walk_at(rig, process, CODE(0x1004));
}

static void queue_table(struct process *process)
{
    loader_preload(process->loader, snapshot_region_at(process->scene->snapshot, CODE(0x1000)));
}

static void preload(struct process *process)
{
    queue_table(process);
    assert_false(tables_preload_slice(loader_tables(process->loader)));
}

static const struct shortage {
    const char *name;
    const char *map;
    uint32_t size;
    bool preloads;
} shortages[] = {
    {"with few rows", "rows", 1, false},
    {"with few rows, and preloading", "rows", 1, true},
    {"with few pages", "pages", 32, false},
    {"with few pages, and preloading", "pages", 32, true},
    {"with few rules", "rules", 32, false},
    {"with few rules, and preloading", "rules", 32, true},
    {"with few mappings", "mappings", 32, false},
};

static void the_oldest_is_evicted_and_stacks_stay_right(void **state)
{
    const struct shortage *shortage = *state;
    OWNED(rig) struct rig rig = rig_with(shortage->map, shortage->size);
    OWNED(process) struct process *busy = process_new(&rig, 0);
    OWNED(processes) struct processes others = {0};
    walk(&rig, busy);
    for (uint32_t i = 1; i <= 300; i++) {
        vector_push(&others, process_new(&rig, i));
        if (shortage->preloads)
            preload(*vector_last(&others));
        walk(&rig, *vector_last(&others));
        assert_int_equal(walk(&rig, busy), 0);
    }
    assert_int_not_equal(walk(&rig, others.items[0]), 0);
    vector_each(other, &others)
        walk(&rig, *other);
}

static void what_exited_processes_leave_is_freed_with_no_eviction(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("rules", 32);
    for (uint32_t i = 0; i < 300; i++) {
        OWNED(process) struct process *process = process_new(&rig, i);
        preload(process);
        assert_int_equal(walk(&rig, process), 0);
    }
    assert_int_equal(tables_evictions(rig.host.tables), 0);
}

// The function returns into itself, so the unwinder remembers the index of its rule.
static void a_remembered_rule_is_not_used_once_its_index_is_freed(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("rules", 16);
    OWNED(process) struct process *first = process_new(&rig, 0);
    OWNED(processes) struct processes others = {0};
    first->scene->stack[120 / 8] = CODE(0x1005);
    first->scene->stack[248 / 8] = TO_BOTTOM;
    for (uint32_t round = 0; round < 2; round++) {
        for (int i = 0; i < 8; i++)
            sample(&rig, first, CODE(0x1004));
        assert_int_equal(rig.host.report.stack.end, END_COMPLETE);
        assert_int_equal(rig.host.report.stack.frames.count, 3);
        for (uint32_t i = 1; i <= 40; i++) {
            vector_push(&others, process_new(&rig, 40 * round + i));
            walk(&rig, *vector_last(&others));
        }
    }
}

// Stands for a walk that has found its pages and then stalls, until the host waits for it.
struct stalled_walk {
    struct engine_ops ops;
    struct buffer seen; // The first rows and rules of the maps, as it began.
    bool has_ended;
};

static struct buffer first_rows_and_rules(const struct engine *engine)
{
    struct buffer bytes = {0};
    buffer_append(&bytes, engine_map_named(engine, "rows")->elements, 6 * sizeof(uint32_t));
    buffer_append(&bytes, engine_map_named(engine, "rules")->elements, 5 * sizeof(struct rule));
    return bytes;
}

static void end_stalled_walk(struct engine *engine)
{
    struct stalled_walk *stalled = (struct stalled_walk *)engine->ops;
    OWNED(vector) struct buffer now = first_rows_and_rules(engine);
    if (!stalled->has_ended)
        assert_memory_equal(now.items, stalled->seen.items, now.count);
    stalled->has_ended = true;
}

static void nothing_is_reused_until_running_walks_have_ended(void **state)
{
    (void)state;
    struct stalled_walk stalled = {0};
    OWNED(rig) struct rig rig = rig_with("rules", 16);
    struct engine *engine = rig.host.unwinder->engine;
    stalled.ops = *engine->ops;
    stalled.ops.await_programs = end_stalled_walk;
    engine->ops = &stalled.ops;
    for (uint32_t i = 0; i < 40; i++) {
        OWNED(process) struct process *process = process_new(&rig, i);
        walk(&rig, process);
        if (i == 0)
            stalled.seen = first_rows_and_rules(engine);
    }
    OWNED(vector) struct buffer seen = stalled.seen;
    OWNED(vector) struct buffer now = first_rows_and_rules(engine);
    assert_true(stalled.has_ended);
    assert_memory_not_equal(now.items, seen.items, now.count);
}

static void a_trace_in_the_ring_outlasts_the_eviction_of_its_pages(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("pages", 8);
    OWNED(process) struct process *first = process_new(&rig, 0);
    OWNED(processes) struct processes others = {0};
    walk(&rig, first);
    rig.holds_records = true;
    sample(&rig, first, CODE(0x1004));
    rig.holds_records = false;
    for (uint32_t i = 1; i <= 20; i++) {
        vector_push(&others, process_new(&rig, i));
        walk(&rig, *vector_last(&others));
    }
    rig.sampled = first;
    take_record(&rig, rig.held.items, rig.held.count);
    assert_whole(&rig.host.report.stack, CODE(0x1004));
    assert_int_not_equal(walk(&rig, first), 0);
}

static void preloading_pushes_out_no_page_that_is_in_use(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("pages", 32);
    OWNED(process) struct process *first = process_new(&rig, 0);
    OWNED(processes) struct processes others = {0};
    walk(&rig, first);
    for (uint32_t i = 1; i <= 100; i++) {
        vector_push(&others, process_new(&rig, i));
        preload(*vector_last(&others));
    }
    assert_int_equal(walk(&rig, first), 0);
    assert_int_equal(walk(&rig, *vector_last(&others)), 0);
}

static void a_queued_table_has_no_pages_until_its_turn(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("pages", 32);
    OWNED(process) struct process *early = process_new(&rig, 1);
    OWNED(process) struct process *late = process_new(&rig, 2);
    queue_table(early);
    queue_table(late);
    assert_true(tables_preload_slice(rig.host.tables));
    assert_int_equal(walk(&rig, early), 0);
    assert_int_equal(walk(&rig, late), 2);
    assert_false(tables_preload_slice(rig.host.tables));
}

static void a_stack_from_replay_spares_the_next_walk_every_request(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("pages", 32);
    OWNED(process) struct process *process = process_new(&rig, 0);
    OWNED(replayer) struct replayer *replayer = NULL;
    OWNED(stack) struct stack stack = {0};
    assert_ok(replayer_new(process->scene->space, &(struct replay_options){0}, &replayer));
    assert_ok(replay_thread(replayer, process->scene->thread, &stack));
    assert_ok(loader_load_stack(process->loader, &stack));
    assert_int_equal(walk(&rig, process), 0);
}

static void one_process_cannot_starve_another_of_sites(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("sites", 64);
    OWNED(process) struct process *greedy = process_new(&rig, 0);
    OWNED(process) struct process *modest = process_new(&rig, 1);
    for (uint32_t i = 0; i < 64; i++)
        walk_at(&rig, greedy, ANONYMOUS + i);
    for (uint32_t i = 0; i < 24; i++)
        walk_at(&rig, modest, ANONYMOUS + i);
    walk_at(&rig, greedy, ANONYMOUS);
    for (uint32_t i = 64; i < SITES_A_PROCESS; i++) {
        walk_at(&rig, greedy, ANONYMOUS + i);
        assert_int_equal(walk_at(&rig, greedy, ANONYMOUS), 0);
    }
    for (uint32_t i = 0; i < 24; i++)
        assert_int_equal(walk_at(&rig, modest, ANONYMOUS + i), 0);
}

static void a_site_expires_once_it_has_gone_unused_for_a_minute(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("sites", 64);
    OWNED(process) struct process *process = process_new(&rig, 0);
    walk_at(&rig, process, ANONYMOUS);
    walk_at(&rig, process, ANONYMOUS + 1);
    for (uint64_t minute = 1; minute <= 2; minute++) {
        tables_expire(rig.host.tables, minute * 60 * SECOND);
        assert_int_equal(walk_at(&rig, process, ANONYMOUS), 0);
    }
    assert_int_equal(walk_at(&rig, process, ANONYMOUS + 1), 1);
}

// Each address in a single page of anonymous code is a mapping.
static void one_process_cannot_starve_another_of_mappings(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("mappings", 64);
    OWNED(process) struct process *greedy = process_new(&rig, 0);
    OWNED(process) struct process *modest = process_new(&rig, 1);
    walk(&rig, modest);
    for (uint32_t i = 0; i < SITES_A_PROCESS; i++)
        walk_at(&rig, greedy, ANONYMOUS + i);
    assert_int_equal(walk(&rig, modest), 0);
}

static struct runtime *open_any(struct space *space, struct module *module)
{
    (void)space, (void)module;
    return NEW(struct runtime);
}

static bool load_nothing(struct runtime *runtime, uint64_t bias, struct runtime_data *out)
{
    (void)runtime, (void)bias, (void)out;
    return true;
}

static void the_process_that_was_walked_longest_ago_makes_room_for_a_runtime(void **state)
{
    (void)state;
    static const struct runtime_ops kind = {"any", .open = open_any, .load = load_nothing};
    static const struct runtime_ops *const kinds[] = {&kind, NULL};
    OWNED(rig) struct rig rig = rig_with("runtimes", 4);
    OWNED(processes) struct processes all = {0};
    for (uint32_t i = 0; i < 5; i++) {
        vector_push(&all, process_new(&rig, i));
        all.items[i]->scene->space->options.runtimes = kinds;
        walk(&rig, all.items[0]);
        walk(&rig, all.items[i]);
        bool helped = false;
        const struct request request = {.kind = REQUEST_RUNTIME, .mapping = rig.leaf_mapping};
        assert_ok(loader_answer(all.items[i]->loader, &request, &helped));
        assert_true(helped);
    }
    for (uint32_t i = 0; i < 5; i++)
        assert_int_equal(walk(&rig, all.items[i]), i == 1);
}

static void ids_come_round_only_after_all_that_had_them_has_lapsed(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("pages", 32);
    OWNED(process) struct process *old = process_new(&rig, 0);
    OWNED(processes) struct processes others = {0};
    struct tenants *tenants = tables_tenants(rig.host.tables);
    walk(&rig, old);
    for (uint32_t i = 1; i <= 4; i++) {
        tenants->last_id |= INT32_MAX - 1;
        vector_push(&others, process_new(&rig, i));
        walk(&rig, *vector_last(&others));
        assert_true(tenants->last_id >> 31 == i % 2 && (tenants->last_id & INT32_MAX) < 8);
        assert_int_equal(walk(&rig, old), 3);
    }
}

static void a_table_lets_go_of_its_module_when_nothing_has_mapped_it_for_30_s(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_with("pages", 32);
    OWNED(process) struct process *process = process_new(&rig, 0);
    walk(&rig, process);
    struct module *module = rig.host.report.stack.frames.items[0].file->module;
    module->is_shared = true;
    const uint64_t before = engine_clock();
    loader_forget(process->loader, (struct range){CODE(0), CODE(IMAGE_END)});
    const uint64_t after = engine_clock();
    tables_expire(rig.host.tables, before + 29 * SECOND);
    assert_int_equal(module->other_owners, 1);
    tables_expire(rig.host.tables, after + 30 * SECOND);
    assert_int_equal(module->other_owners, 0);
    module->is_shared = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_exited_processes_leave_is_freed_with_no_eviction),
        cmocka_unit_test(a_remembered_rule_is_not_used_once_its_index_is_freed),
        cmocka_unit_test(nothing_is_reused_until_running_walks_have_ended),
        cmocka_unit_test(a_trace_in_the_ring_outlasts_the_eviction_of_its_pages),
        cmocka_unit_test(preloading_pushes_out_no_page_that_is_in_use),
        cmocka_unit_test(a_queued_table_has_no_pages_until_its_turn),
        cmocka_unit_test(a_stack_from_replay_spares_the_next_walk_every_request),
        cmocka_unit_test(one_process_cannot_starve_another_of_sites),
        cmocka_unit_test(a_site_expires_once_it_has_gone_unused_for_a_minute),
        cmocka_unit_test(one_process_cannot_starve_another_of_mappings),
        cmocka_unit_test(the_process_that_was_walked_longest_ago_makes_room_for_a_runtime),
        cmocka_unit_test(ids_come_round_only_after_all_that_had_them_has_lapsed),
        cmocka_unit_test(a_table_lets_go_of_its_module_when_nothing_has_mapped_it_for_30_s),
    };
    return run_table(shortages, the_oldest_is_evicted_and_stacks_stay_right) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
