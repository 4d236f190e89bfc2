// The corpus's cases of Java and JavaScript, with their runtimes' structures damaged or out of
// date.

#include "tests/support/damage.h"

#include "replay/host.h"

static const char *const cases[] = {"amd64/java", "arm64/java", "amd64/javascript",
                                    "arm64/javascript"};

static bool is_on_a_stack(const struct space *space, uint64_t address)
{
    const struct region *region = snapshot_region_at(space->snapshot, address);
    vector_each(thread, &space->snapshot->threads) {
        if (region &&
            range_contains(region->range,
                           thread->regset[space->arch->registers[space->arch->sp].regset_word]))
            return true;
    }
    return false;
}

// The host reads each structure once, so every loss starts afresh.
static void no_lost_structure_gives_a_wrong_stack(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        OWNED(subject) struct subject whole = {.is_compiled = true};
        OWNED(vector) struct ranges read = {0};
        subject_open(cases[i], &whole);
        assert_int_equal(replay_checked(&whole, 0), END_COMPLETE);
        vector_each(runtime, &whole.input->space->runtimes)
            vector_append(&read, &(*runtime)->memory_read);
        size_t errors = 0;
        vector_each(range, &read) {
            const ptrdiff_t from_end = vector_last(&read) - range;
            if (from_end % 7 || from_end > 35)
                continue;
            OWNED(subject) struct subject subject = {.is_compiled = true};
            subject_open(cases[i], &subject);
            errors += replay_damaged(&subject, 0, range->start, 0, true) == END_RUNTIME_UNREADABLE;
        }
        assert_true(errors > 0);
    }
}

static void a_function_or_code_that_has_changed_is_not_named_as_another(void **state)
{
    (void)state;
    OWNED(subject) struct subject subject = {.is_compiled = true};
    OWNED(vector) struct VECTOR_OF(struct read_record) reads = {0};
    subject_open("amd64/javascript", &subject);
    assert_int_equal(replay_checked(&subject, 0), END_COMPLETE);
    vector_each(seen, replayer_observations(subject.replayer)) {
        if (seen->type == RECORD_READ && !is_on_a_stack(subject.input->space, seen->read.address))
            vector_push(&reads, seen->read);
    }
    size_t errors = 0;
    vector_each(read, &reads) {
        replay_damaged(&subject, 0, read->address, 0, true);
        errors += replay_damaged(&subject, 0, read->address, read->value + (UINT64_C(1) << 32),
                                 false) != END_COMPLETE;
    }
    assert_true(errors > 20);
}

struct sampled {
    struct request request;
    struct interpreted notes;
    enum end end;
};

static void take_record(void *context, const void *record, size_t size)
{
    (void)size;
    struct sampled *sampled = context;
    const uint32_t type = *(const uint32_t *)record;
    if (type == RECORD_REQUEST)
        sampled->request = *(const struct request *)record;
    else if (type == RECORD_RUNTIME)
        interpreted_hold(&sampled->notes, record);
    else if (type == RECORD_TRACE)
        sampled->end = ((const struct trace *)record)->end;
}

static bool has_note_of(const struct interpreted *notes, uint64_t shared, uint32_t identity)
{
    vector_each(note, &notes->frames) {
        if (note->code == shared && note->check == identity)
            return true;
    }
    return false;
}

static void a_pending_walk_foretells_each_function_that_a_whole_one_notes(void **state)
{
    (void)state;
    OWNED(subject) struct subject subject = {0};
    subject_open("amd64/javascript", &subject);
    struct space *space = subject.input->space;
    OWNED(host) struct host host = {0};
    OWNED(loader) struct loader *loader = NULL;
    assert_ok(
        host_open((struct engine_choice){"native"}, space->arch, &(struct config){0}, NULL, &host));
    assert_ok(loader_new(host.tables, space, true, &loader));
    struct engine *engine = host.unwinder->engine;
    struct engine_program program;
    assert_ok(engine_find_program(engine, SAMPLE_PROGRAM, &program));
    const struct sampled_task task = {space->arch, space->snapshot->pid, &space->memory,
                                      space->snapshot->threads.items};

    struct sampled sampled = {0};
    OWNED(interpreted) struct interpreted foretold = {0};
    for (bool helped = true; helped && sampled.end != END_COMPLETE;) {
        assert_ok(engine->ops->run(engine, &program, &task));
        engine->ops->drain(engine, take_record, &sampled);
        if (sampled.request.kind == REQUEST_SITE && foretold.frames.count == 0)
            vector_append(&foretold.frames, &sampled.notes.frames);
        assert_ok(loader_answer(loader, &sampled.request, &helped));
    }
    OWNED(interpreted) struct interpreted whole = sampled.notes;
    assert_int_equal(sampled.end, END_COMPLETE);
    size_t functions = 0;
    vector_each(note, &whole.frames) {
        const uint64_t shared = note->code & ~V8_IS_COMPILED;
        functions += shared >= V8_MARKERS;
        assert_true(shared < V8_MARKERS || has_note_of(&foretold, shared, note->check));
    }
    assert_true(functions > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_lost_structure_gives_a_wrong_stack),
        cmocka_unit_test(a_function_or_code_that_has_changed_is_not_named_as_another),
        cmocka_unit_test(a_pending_walk_foretells_each_function_that_a_whole_one_notes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
