// The unwinder in production mode, on the native engine and on the vm.

#include "tests/support/scene.h"

#include "replay/host.h"

// Where struct pt_regs says which mode the processor was in.
static const struct mode {
    size_t word;
    uint64_t user, kernel, user32;
} modes[ARCH_COUNT] = {[ARCH_AMD64] = {17, 0x33, 0x10, 0x23}, [ARCH_ARM64] = {33, 0, 0x5, 0x10}};

static const struct scenario scenarios[ARCH_COUNT] = {
    [ARCH_AMD64] = {.image = {&arch_amd64, {{0x1000, 16}}},
                    CODE(0x1004),
                    .stack = {{0, TO_BOTTOM}}},
    [ARCH_ARM64] = {.image = {&arch_arm64, {{0x1000, 16}}},
                    CODE(0x1004),
                    {{X30, TO_BOTTOM | UINT64_C(1) << 50}}},
};

static const char *engine_kind; // Of the tests that are running.

struct rig {
    struct scene *scene;
    struct engine *engine;
    struct host host;
    struct loader *loader;
    const char *program;
    struct sampled_task task;
    struct request request; // The last of each.
    struct trace trace;
    struct start_record start;
    size_t request_count; // In the last sample.
    struct numbers pages;
};

static void rig_cleanup(struct rig *rig)
{
    free(rig->pages.items);
    loader_free(rig->loader);
    host_cleanup(&rig->host);
    scene_free(rig->scene);
}

static struct rig rig_for(const struct scenario *scenario, struct config config)
{
    struct rig rig = {scene_new(scenario)};
    const enum arch_id arch = rig.scene->space->arch->id;
    assert_ok(host_open((struct engine_choice){engine_kind}, rig.scene->space->arch, &config, NULL,
                        &rig.host));
    rig.engine = rig.host.unwinder->engine;
    assert_ok(loader_new(rig.host.tables, rig.scene->space, false, &rig.loader));
    rig.scene->thread->regset[modes[arch].word] = modes[arch].user;
    rig.program = SAMPLE_PROGRAM;
    rig.task = (struct sampled_task){rig.scene->space->arch, SCENE_PID, &rig.scene->space->memory,
                                     rig.scene->thread};
    return rig;
}

static struct rig rig_of(enum arch_id arch)
{
    return rig_for(&scenarios[arch], (struct config){.pac_mask = UINT64_C(0x7f) << 48});
}

static void take_record(void *context, const void *record, size_t size)
{
    struct rig *rig = context;
    switch (*(const uint32_t *)record) {
    case RECORD_TRACE:
        memcpy(&rig->trace, record, size);
        break;
    case RECORD_REQUEST:
        memcpy(&rig->request, record, size);
        rig->request_count++;
        break;
    case RECORD_START:
        memcpy(&rig->start, record, size);
        break;
    default:
        vector_push(&rig->pages, ((const struct page_record *)record)->address);
    }
}

static void run(struct rig *rig, record_handler *handle)
{
    struct engine_program program;
    assert_ok(engine_find_program(rig->engine, rig->program, &program));
    assert_ok(rig->engine->ops->run(rig->engine, &program, &rig->task));
    rig->engine->ops->drain(rig->engine, handle, rig);
}

static enum end sample(struct rig *rig)
{
    rig->trace.end = END_NONE;
    rig->request_count = rig->pages.count = 0;
    run(rig, take_record);
    return rig->trace.end;
}

static void assert_asks(struct rig *rig, enum end end, enum request_kind kind, uint64_t address)
{
    assert_int_equal(sample(rig), end);
    assert_int_equal(rig->request.kind, kind);
    assert_int_equal(rig->request.pid, SCENE_PID);
    assert_int_equal(rig->request.address, address);
    bool helped = false;
    assert_ok(loader_answer(rig->loader, &rig->request, &helped));
    assert_true(helped);
}

static void assert_completes_after_three_requests(struct rig *rig)
{
    assert_asks(rig, END_MAPPING_PENDING, REQUEST_MAPPING, CODE(0x1004));
    assert_asks(rig, END_RULE_PENDING, REQUEST_PAGE, CODE(0x1004));
    assert_asks(rig, END_RULE_PENDING, REQUEST_PAGE, TO_BOTTOM - 1);
    assert_int_equal(sample(rig), END_COMPLETE);
    assert_int_equal(rig->trace.tid, SCENE_LWP);
    assert_int_equal(rig->trace.frame_count, 2);
}

static void a_sample_in_user_code_starts_from_its_context(void **state)
{
    (void)state;
    for (enum arch_id arch = 0; arch < ARCH_COUNT; arch++) {
        OWNED(rig) struct rig rig = rig_of(arch);
        const struct thread stale = {SCENE_LWP};
        rig.task.sampled = rig.scene->thread->regset;
        rig.task.thread = &stale;
        assert_completes_after_three_requests(&rig);
    }
}

static void a_sample_in_the_kernel_starts_from_the_saved_registers(void **state)
{
    (void)state;
    for (enum arch_id arch = 0; arch < ARCH_COUNT; arch++) {
        OWNED(rig) struct rig rig = rig_of(arch);
        uint64_t context[MAX_REGSET_WORDS] = {0};
        context[modes[arch].word] = modes[arch].kernel;
        rig.task.sampled = context;
        assert_int_equal(sample(&rig), END_COMPLETE); // In execve.
        assert_int_equal(rig.trace.frame_count, 0);
        rig.task.start_stack = STACK(0x2800);
        assert_completes_after_three_requests(&rig);
    }
}

static void a_sample_has_the_vector_length_of_its_task(void **state)
{
    (void)state;
    const struct scenario holds_a_vector = {
        .image = ARM64({0x1000, 16,
                        BYTES(DW_CFA_def_cfa_expression, 8, DW_OP_breg31, 8, DW_OP_bregx, VG, 0,
                              DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_CFA_offset | X30, 1)}),
        CODE(0x1004),
        .stack = {{32, TO_BOTTOM}},
        .vg = 4};
    OWNED(rig) struct rig rig = rig_for(&holds_a_vector, (struct config){0});
    assert_completes_after_three_requests(&rig);
    rig.scene->thread->vg = 0;
    assert_int_equal(sample(&rig), END_VECTOR_LENGTH_UNKNOWN);
}

static void a_kernel_thread_is_complete_and_a_32_bit_task_has_no_user_state(void **state)
{
    (void)state;
    for (enum arch_id arch = 0; arch < ARCH_COUNT; arch++) {
        OWNED(rig) struct rig rig = rig_of(arch);
        rig.task.thread = NULL;
        assert_int_equal(sample(&rig), END_COMPLETE);
        assert_int_equal(rig.trace.frame_count, 0);
        rig.task.thread = rig.scene->thread;
        rig.task.start_stack = STACK(0x2800);
        rig.scene->thread->regset[modes[arch].word] = modes[arch].user32;
        assert_int_equal(sample(&rig), END_NO_USER_STATE);
        assert_int_equal(rig.trace.frame_count, 0);
    }
}

#define MILLISECOND UINT64_C(1000000)

static void a_request_is_repeated_only_after_50_ms(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    static const uint64_t times_and_requests[][2] = {{1, 1}, {2, 0}, {50, 0}, {51, 1}, {52, 0}};
    for (size_t i = 0; i < COUNT_OF(times_and_requests); i++) {
        rig.task.time = times_and_requests[i][0] * MILLISECOND;
        assert_int_equal(sample(&rig), END_MAPPING_PENDING);
        assert_int_equal(rig.request_count, times_and_requests[i][1]);
        assert_int_equal(rig.trace.time, rig.task.time);
    }
}

static void a_late_request_leaves_a_mapping_as_it_is(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    assert_asks(&rig, END_MAPPING_PENDING, REQUEST_MAPPING, CODE(0x1004));
    const struct request late = rig.request;
    assert_asks(&rig, END_RULE_PENDING, REQUEST_PAGE, CODE(0x1004));
    const uint32_t first = rig.trace.frames[0].mapping;
    bool helped = true;
    assert_ok(loader_answer(rig.loader, &late, &helped));
    assert_false(helped);
    sample(&rig);
    assert_int_equal(rig.trace.frames[0].mapping, first);
}

static void a_pending_walk_sends_its_registers_its_stack_and_its_code(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    assert_int_equal(sample(&rig), END_MAPPING_PENDING);
    assert_int_equal(rig.start.start.registers.value[RIP], CODE(0x1004));
    assert_int_equal(rig.pages.count, STACK_SIZE / 4096 + 1);
    assert_int_equal(*vector_last(&rig.pages), CODE(0x1000));
    assert_int_equal(rig.pages.items[0], STACK(0));
    rig.task.time = 1000 * MILLISECOND;
    assert_completes_after_three_requests(&rig);
    assert_int_equal(rig.pages.count, 0);
}

static void a_failure_is_copied_once_a_second_with_what_it_read_and_its_stack(void **state)
{
    (void)state;
    // DW_CFA_def_cfa_offset 0x3008, where the return address is 0.
    const struct scenario far = {.image = AMD64({0x1000, 16, BYTES(0x0e, 0x88, 0x60)}),
                                 CODE(0x1004)};
    OWNED(rig) struct rig rig = rig_for(&far, (struct config){.copies_failures = true});
    assert_asks(&rig, END_MAPPING_PENDING, REQUEST_MAPPING, CODE(0x1004));
    assert_asks(&rig, END_RULE_PENDING, REQUEST_PAGE, CODE(0x1004));
    assert_asks(&rig, END_MAPPING_PENDING, REQUEST_MAPPING, STACK(0x3008));
    assert_asks(&rig, END_RULE_PENDING, REQUEST_ZERO, CODE(0x1004));
    // The two pages that the walk read, the rest of the stack above the stop, and that below it.
    static const uint64_t pages[] = {0, 3, 4, 5, 6, 7, 0, 1, 2, 3};
    static const uint64_t times_and_pages[][2] = {
        {1, COUNT_OF(pages)}, {1000, 0}, {1001, COUNT_OF(pages)}};
    for (size_t i = 0; i < COUNT_OF(times_and_pages); i++) {
        rig.task.time = times_and_pages[i][0] * MILLISECOND;
        assert_int_equal(sample(&rig), END_ZERO_RETURN_ADDRESS);
        assert_int_equal(rig.trace.frame_count, 1);
        assert_int_equal(rig.pages.count, times_and_pages[i][1]);
    }
    assert_int_equal(rig.start.start.registers.value[RSP], STACK(0));
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        assert_int_equal(rig.pages.items[i], STACK(pages[i] * COPIED_PAGE_SIZE));
}

static size_t count_copied_failures(struct rig *rig)
{
    loader_preload(rig->loader, snapshot_region_at(rig->scene->space->snapshot, CODE(0x1004)));
    while (tables_preload_slice(rig->host.tables))
        continue;
    size_t copies = 0;
    for (int i = 0; i < 3; i++) {
        assert_int_equal(sample(rig), END_READ_FAILED);
        copies += (rig->trace.flags & TRACE_COPIED) != 0;
    }
    return copies;
}

static void every_failure_is_copied_once_a_walk_has_outlived_a_mapping(void **state)
{
    (void)state;
    const struct scenario no_stack = {.image = AMD64({0x1000, 16}), CODE(0x1004), {{RSP, 8}}};
    OWNED(rig) struct rig rig = rig_for(&no_stack, (struct config){0});
    assert_int_equal(count_copied_failures(&rig), 1);
    loader_forget_all(rig.loader);
    rig.trace.time = 1; // As a live walk has.
    loader_note_walk(rig.loader, &rig.trace);
    assert_int_equal(count_copied_failures(&rig), 3);
}

static void a_stack_whose_top_is_unknown_is_still_copied(void **state)
{
    (void)state;
    OWNED(rig)
    struct rig rig = rig_for(&scenarios[ARCH_AMD64], (struct config){.copies_failures = true});
    rig.scene->thread->lwp = SCENE_PID; // Only the first thread's top is in the kernel.
    assert_int_equal(sample(&rig), END_MAPPING_PENDING);
    uint32_t seen = 0;
    vector_each(page, &rig.pages) {
        if (*page == CODE(0x1000)) // That of the address which is pending.
            continue;
        assert_in_range(*page, STACK(0), STACK(STACK_SIZE - 1));
        seen |= 1U << (*page - STACK(0)) / COPIED_PAGE_SIZE;
    }
    assert_int_equal(seen, (1U << STACK_SIZE / COPIED_PAGE_SIZE) - 1);
}

static void the_first_threads_stack_is_copied_up_to_the_tasks_start_stack(void **state)
{
    (void)state;
    OWNED(rig)
    struct rig rig = rig_for(&scenarios[ARCH_AMD64], (struct config){.copies_failures = true});
    rig.scene->thread->lwp = SCENE_PID;
    rig.task.start_stack = STACK(0x2800);
    assert_int_equal(sample(&rig), END_MAPPING_PENDING);
    uint64_t highest = 0;
    vector_each(page, &rig.pages)
        highest = larger(highest, *page);
    assert_in_range(highest, STACK(0x2000), STACK(0x3000)); // It may send one page more.
}

static void only_a_thread_that_blocks_and_is_chosen_is_walked_at_a_switch(void **state)
{
    (void)state;
    OWNED(rig)
    struct rig rig = rig_for(&scenarios[ARCH_AMD64], (struct config){.off_cpu_limit = 100});
    rig.program = SWITCH_PROGRAM;
    assert_int_equal(sample(&rig), END_NONE);
    rig.task.is_blocking = true;
    rig.task.random = 101;
    assert_int_equal(sample(&rig), END_NONE);
    rig.task.random = 100;
    assert_completes_after_three_requests(&rig);
    assert_int_equal(rig.trace.flags, TRACE_OFF_CPU);
}

static void one_tick_of_each_period_is_walked_and_all_are_counted(void **state)
{
    (void)state;
    OWNED(rig)
    struct rig rig = rig_for(&scenarios[ARCH_AMD64], (struct config){.ticks_a_sample = 5});
    uint32_t walked_at = 0;
    for (rig.task.random = 0; rig.task.random < 5; rig.task.random++) {
        uint32_t walks = 0;
        for (uint32_t tick = 0; tick < 5; tick++) {
            const bool walked = sample(&rig) != END_NONE;
            walks += walked;
            walked_at |= (uint32_t)walked << tick;
        }
        assert_int_equal(walks, 1);
    }
    assert_int_equal(walked_at, 0x1f);
    assert_int_equal(rig.host.unwinder->counters->ticks, 25);
}

static void a_task_outside_the_hosts_pid_namespace_is_not_walked(void **state)
{
    (void)state;
    OWNED(rig)
    struct rig rig = rig_for(&scenarios[ARCH_AMD64], (struct config){.pid_namespace = 1});
    assert_int_equal(sample(&rig), END_NONE);
    assert_int_equal(rig.request_count, 0);
}

static void only_a_task_in_or_below_the_cgroup_is_walked(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_for(&scenarios[ARCH_AMD64], (struct config){.cgroup = 30});
    uint64_t path[] = {20, 30, 40};
    for (size_t depth = 0; depth <= COUNT_OF(path); depth++) {
        rig.task.cgroups = (struct numbers){path, depth};
        assert_int_equal(sample(&rig), depth < 2 ? END_NONE : END_MAPPING_PENDING);
    }
    path[1] = 31;
    assert_int_equal(sample(&rig), END_NONE);
}

static void the_kernels_frames_follow_the_users(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    uint64_t frames[] = {0xffffffff81000010, 0xffffffff81000020, 0xffffffff81000030};
    rig.task.kernel_frames = (struct numbers){frames, COUNT_OF(frames)};
    assert_completes_after_three_requests(&rig);
    assert_int_equal(rig.trace.kernel_count, 3);
    assert_memory_equal(&rig.trace.frames[2], frames, sizeof frames);
}

static struct error *find_loader(void *context, uint32_t pid, const struct request *request,
                                 struct loader **out)
{
    (void)request;
    assert_int_equal(pid, SCENE_PID);
    *out = ((struct rig *)context)->loader;
    return NULL;
}

static struct error *leave_walk(void *context, const struct trace *trace,
                                struct walk_report *report)
{
    (void)context, (void)trace, (void)report;
    return NULL;
}

// Gives the host a record, after showing that it refuses the record with a byte less.
static void give_to_host(void *context, const void *record, size_t size)
{
    static const struct host_client client = {find_loader, leave_walk};
    struct rig *rig = context;
    assert_fails_with(host_take_record(&rig->host, record, size - 1, &client, rig), "malformed");
    assert_ok(host_take_record(&rig->host, record, size, &client, rig));
}

static void the_host_answers_requests_and_assembles_each_walk(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    const struct walk_report *report = &rig.host.report;
    rig.task.kernel_frames = (struct numbers){(uint64_t[]){0xffffffff81000010}, 1};
    run(&rig, give_to_host);
    assert_int_equal(report->stack.end, END_MAPPING_PENDING);
    assert_int_equal(report->copy.start.start.registers.value[RIP], CODE(0x1004));
    assert_int_equal(report->memory.count, STACK_SIZE / 4096 + 1);
    for (int requests_left = 2; requests_left >= 0; requests_left--)
        run(&rig, give_to_host);
    assert_int_equal(report->stack.end, END_COMPLETE);
    assert_int_equal(report->stack.frames.count, 2);
    assert_int_equal(report->memory.count, 0);
    assert_int_equal(report->kernel_frames.count, 1);
    assert_int_equal(report->kernel_frames.items[0], 0xffffffff81000010);
}

// As a walk on another processor would: it starts a copy after each record of this one.
static void interleave(void *context, const void *record, size_t size)
{
    struct rig *rig = context;
    give_to_host(rig, record, size);
    const struct start_record other = {RECORD_START, .time = 1, .start.tid = SCENE_PID + 99};
    if (*(const uint32_t *)record != RECORD_TRACE)
        give_to_host(rig, &other, sizeof other);
}

static void a_walk_keeps_its_copy_among_the_records_of_another(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    run(&rig, interleave);
    assert_int_equal(rig.host.report.copy.start.start.registers.value[RIP], CODE(0x1004));
    assert_int_equal(rig.host.report.memory.count, STACK_SIZE / 4096 + 1);
}

// The function at 0x2000 pushes two words and does not say so. Its CFI finds the lower, which
// leads to the bottom too. Its return address is TO_BOTTOM + 1.
static const struct scenario unsaid_pushes = {
    .image = AMD64({0x1000, 2, .code = BYTES(0x90, 0xc3)},
                   {0x2000, 7, .code = BYTES(0x50, 0x50, 0xff, 0xd7, 0x58, 0x58, 0xc3)}),
    CODE(0x1000),
    .stack = {{0, CODE(0x2004)}, {8, TO_BOTTOM}, {24, TO_BOTTOM + 1}}};

static void assert_host_has(const struct rig *rig, enum end end, uint64_t last_frame)
{
    const struct stack *stack = &rig->host.report.stack;
    assert_int_equal(stack->end, end);
    assert_int_equal(vector_last(&stack->frames)->elf_address, last_frame);
}

static void hold_record(void *context, const void *record, size_t size)
{
    memcpy(&((struct rig *)context)->trace, record, size);
}

static void preload(struct rig *rig)
{
    loader_preload(rig->loader, snapshot_region_at(rig->scene->snapshot, CODE(0x1000)));
    assert_false(tables_preload_slice(rig->host.tables));
}

static void give_held_trace(struct rig *rig)
{
    give_to_host(rig, &rig->trace,
                 offsetof(struct trace, frames) +
                     rig->trace.frame_count * sizeof(struct trace_frame));
}

static void a_walk_that_began_before_its_row_was_corrected_is_cut(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_for(&unsaid_pushes, (struct config){.is_profile = true});
    preload(&rig);
    run(&rig, hold_record);
    assert_int_equal(rig.trace.end, END_COMPLETE);

    // The second time, it stands for a walk that was in flight while the first was reviewed.
    for (int i = 0; i < 2; i++) {
        give_held_trace(&rig);
        assert_host_has(&rig, END_RULE_PENDING, 0x2003);
    }
    // The unwinder has remembered the wrong rule, and must not use it.
    run(&rig, give_to_host);
    assert_host_has(&rig, END_COMPLETE, BOTTOM + 5);
}

static void a_walk_that_stops_on_a_wrong_row_sends_its_stack_once_a_second(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_for(&unsaid_pushes, (struct config){.is_profile = true});
    rig.scene->stack[1] = STACK(1);
    preload(&rig);
    assert_asks(&rig, END_MAPPING_PENDING, REQUEST_MAPPING, STACK(0));
    assert_int_equal(sample(&rig), END_BAD_RETURN_ADDRESS);
    assert_int_equal(rig.pages.count, STACK_SIZE / 4096);
    assert_int_equal(sample(&rig), END_BAD_RETURN_ADDRESS);
    assert_int_equal(rig.pages.count, 0);
}

static struct engine_map map_named(struct rig *rig, const char *name)
{
    struct engine_map map;
    assert_ok(engine_find_map(rig->engine, name, &map));
    return map;
}

static void a_missing_program_is_reported_with_the_frames_so_far(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    assert_completes_after_three_requests(&rig);
    const struct engine_map programs = map_named(&rig, "programs");
    const uint32_t slots[] = {PROGRAM_REPORT, PROGRAM_WALK};
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        assert_int_equal(rig.engine->ops->remove(rig.engine, &programs, &slots[i]), 0);
        assert_int_equal(sample(&rig), END_TAIL_CALL_FAILED);
        assert_int_equal(rig.trace.frame_count, slots[i] == PROGRAM_REPORT ? 2 : 0);
    }
}

static void a_page_beyond_the_rows_is_a_corrupt_table(void **state)
{
    (void)state;
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    assert_completes_after_three_requests(&rig);
    const struct engine_map pages = map_named(&rig, "pages");
    const struct page_key key = {
        0, loaded_table_id(loader_mapping(rig.loader, rig.trace.frames[0].mapping)->table)};
    for (uint32_t count = 1; count <= 2; count++) {
        const struct page page = {map_named(&rig, "rows").spec.max_entries * ROWS_PER_BLOCK, count};
        assert_int_equal(rig.engine->ops->update(rig.engine, &pages, &key, &page), 0);
        assert_int_equal(sample(&rig), END_CORRUPT_TABLE);
    }
}

#define SOUND_STEP                                      \
    RULE_STEP, .cfa = {CFA_REGISTER, RSP, .offset = 8}, \
               .return_address = {0, LOCATION_SLOT, BASE_CFA, 0, -8}

static const struct impossible {
    const char *name;
    struct rule rule;
} impossibles[] = {
    {"a stop with no reason is corrupt", {RULE_STOP}},
    {"a stop for an unknown reason is corrupt", {RULE_STOP, .end = END_COUNT}},
    {"a rule of no known kind is corrupt", {UINT8_MAX}},
    {"an unknown kind of CFA is corrupt", {RULE_STEP, .cfa = {9, RSP}}},
    {"a base beyond the registers is corrupt", {RULE_STEP, .cfa = {CFA_REGISTER, MAX_REGISTERS}}},
    {"a target beyond the registers is corrupt",
     {SOUND_STEP, .saved_count = 1, .saved = {{MAX_REGISTERS}}}},
    {"a target beyond the registers is corrupt in a plain rule",
     {SOUND_STEP, .is_plain = true, .saved_count = 1, .saved = {{MAX_REGISTERS}}}},
};

static void is_a_corrupt_table(void **state)
{
    OWNED(rig) struct rig rig = rig_of(ARCH_AMD64);
    assert_completes_after_three_requests(&rig);
    struct rule *rules = map_named(&rig, "rules").elements;
    for (uint32_t i = 1; tables_rule(rig.host.tables, i); i++)
        rules[i] = ((const struct impossible *)*state)->rule;
    assert_int_equal(sample(&rig), END_CORRUPT_TABLE);
    assert_int_equal(rig.trace.frame_count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_in_user_code_starts_from_its_context),
        cmocka_unit_test(a_sample_in_the_kernel_starts_from_the_saved_registers),
        cmocka_unit_test(a_sample_has_the_vector_length_of_its_task),
        cmocka_unit_test(a_kernel_thread_is_complete_and_a_32_bit_task_has_no_user_state),
        cmocka_unit_test(a_request_is_repeated_only_after_50_ms),
        cmocka_unit_test(a_late_request_leaves_a_mapping_as_it_is),
        cmocka_unit_test(a_pending_walk_sends_its_registers_its_stack_and_its_code),
        cmocka_unit_test(a_failure_is_copied_once_a_second_with_what_it_read_and_its_stack),
        cmocka_unit_test(every_failure_is_copied_once_a_walk_has_outlived_a_mapping),
        cmocka_unit_test(a_stack_whose_top_is_unknown_is_still_copied),
        cmocka_unit_test(the_first_threads_stack_is_copied_up_to_the_tasks_start_stack),
        cmocka_unit_test(the_host_answers_requests_and_assembles_each_walk),
        cmocka_unit_test(a_walk_keeps_its_copy_among_the_records_of_another),
        cmocka_unit_test(a_walk_that_began_before_its_row_was_corrected_is_cut),
        cmocka_unit_test(a_walk_that_stops_on_a_wrong_row_sends_its_stack_once_a_second),
        cmocka_unit_test(only_a_thread_that_blocks_and_is_chosen_is_walked_at_a_switch),
        cmocka_unit_test(one_tick_of_each_period_is_walked_and_all_are_counted),
        cmocka_unit_test(a_task_outside_the_hosts_pid_namespace_is_not_walked),
        cmocka_unit_test(only_a_task_in_or_below_the_cgroup_is_walked),
        cmocka_unit_test(the_kernels_frames_follow_the_users),
        cmocka_unit_test(a_missing_program_is_reported_with_the_frames_so_far),
        cmocka_unit_test(a_page_beyond_the_rows_is_a_corrupt_table),
    };
    static const char *const kinds[] = {"native", "vm"};
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        engine_kind = kinds[i];
        failures += cmocka_run_group_tests_name(engine_kind, tests, NULL, NULL) +
                    run_table(impossibles, is_a_corrupt_table);
    }
    return failures;
}
