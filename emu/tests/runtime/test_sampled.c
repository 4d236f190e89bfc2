// Walks as production makes them, on the corpus's cases: what a pending one gathers, and labels.

#include "tests/support/damage.h"

#include "runtime/runtime.h"

struct sampler {
    struct host host;
    struct loader *loader;
    struct sampled_task task;
    bool holds_back_sites;
    enum end end;
};

static void sampler_cleanup(struct sampler *sampler)
{
    loader_free(sampler->loader);
    host_cleanup(&sampler->host);
}

static void sampler_open(struct space *space, struct sampler *out)
{
    assert_ok(host_open((struct engine_choice){"native"}, space->arch, &(struct config){0}, NULL,
                        &out->host));
    assert_ok(loader_new(out->host.tables, space, true, &out->loader));
    vector_each(region, &space->snapshot->regions) {
        if (region->file)
            loader_preload(out->loader, region);
    }
    out->task = (struct sampled_task){space->arch, space->snapshot->pid, &space->memory,
                                      space->snapshot->threads.items};
}

static struct error *find_loader(void *context, uint32_t pid, const struct request *request,
                                 struct loader **out)
{
    (void)pid;
    const struct sampler *sampler = context;
    *out = request && request->kind == REQUEST_SITE && sampler->holds_back_sites ? NULL
                                                                                 : sampler->loader;
    return NULL;
}

static struct error *take_walk(void *context, const struct trace *trace, struct walk_report *report)
{
    (void)report;
    ((struct sampler *)context)->end = trace->end;
    return NULL;
}

static void take_record(void *context, const void *record, size_t size)
{
    static const struct host_client client = {find_loader, take_walk};
    struct sampler *sampler = context;
    assert_ok(host_take_record(&sampler->host, record, size, &client, sampler));
}

// Each sample asks for one thing at most, and a request may be held back for a while.
static void sample_often(struct sampler *sampler)
{
    struct engine *engine = sampler->host.unwinder->engine;
    struct engine_program program;
    assert_ok(engine_find_program(engine, SAMPLE_PROGRAM, &program));
    for (size_t i = 0; i < 200; i++) {
        assert_ok(engine->ops->run(engine, &program, &sampler->task));
        engine->ops->drain(engine, take_record, sampler);
    }
}

static void a_walk_that_waits_for_a_site_has_all_of_an_interpreters_frames(void **state)
{
    (void)state;
    OWNED(subject) struct subject subject = {0};
    OWNED(sampler) struct sampler sampler = {.holds_back_sites = true};
    subject_open("amd64/php", &subject);
    sampler_open(subject.input->space, &sampler);
    sample_often(&sampler);
    assert_int_equal(sampler.end, END_RULE_PENDING);

    // With these, a replay gives the case's stack though it cannot read the frames itself.
    OWNED(vector) struct reads reads = {0};
    list_runtime_reads(&subject, 0, &reads);
    const struct start_state start =
        thread_start(subject.input->space->snapshot, sampler.task.thread);
    OWNED(subject) struct subject blind = {0};
    subject_open("amd64/php", &blind);
    OWNED(stack) struct stack stack = {0};
    OWNED(loader) struct loader *loader = NULL;
    assert_ok(loader_new(replayer_tables(blind.replayer), blind.input->space, true, &loader));
    blind.damage->address = reads.items ? reads.items[0].address : 0;
    blind.damage->is_lost = true;
    assert_ok(
        replay_from(blind.replayer, loader, &start, &sampler.host.report.interpreted, &stack));
    assert_true(stack_equals(&stack, &subject.stack));
}

// Go's labels, in made-up memory. Any word that the case lacks is the address of that.

#define HEAP UINT64_C(0x5a0000000000)
#define FAR_FIELD 0xfff8

static uint64_t heap[512];
static bool has_label_map;

static enum presence read_with_heap(struct memory *memory, uint64_t address, void *out, size_t size)
{
    struct memory *beneath = ((struct damage *)memory)->beneath;
    if (fits(address - HEAP, size, sizeof heap)) {
        memcpy(out, (const uint8_t *)heap + (address - HEAP), size);
        return MEMORY_PRESENT;
    }
    const enum presence presence = beneath->read(beneath, address, out, size);
    if (presence == MEMORY_PRESENT || size != sizeof(uint64_t))
        return presence;
    memcpy(out, &(uint64_t){HEAP}, size);
    return MEMORY_PRESENT;
}

static bool load_with_labels(struct runtime *runtime, uint64_t bias, struct runtime_data *out)
{
    go_runtime.load(runtime, bias, out);
    out->go.m_curg = GO_M_G0;
    out->go.g_labels = FAR_FIELD;
    out->go.has_label_map = has_label_map;
    return true;
}

static uint64_t word_of_heap(size_t index)
{
    return HEAP + index * sizeof *heap;
}

// Its one letter goes at the end of the heap.
static void put_string(size_t index, char letter)
{
    ((char *)&heap[480])[(uint8_t)letter] = letter;
    heap[index] = word_of_heap(480) + (uint8_t)letter;
    heap[index + 1] = 1;
}

// Into a bucket: a word of slots, 16 of keys, 16 of values, and the next bucket.
static void put_slot(size_t bucket, size_t slot, uint8_t mark, char key, char value)
{
    ((uint8_t *)&heap[bucket])[slot] = mark;
    put_string(bucket + 1 + 2 * slot, key);
    put_string(bucket + 17 + 2 * slot, value);
}

static void expect_labels(void)
{
    struct runtime_ops ops = go_runtime;
    ops.needs_program = NULL;
    ops.load = load_with_labels;
    OWNED(subject) struct subject subject = {0};
    OWNED(sampler) struct sampler sampler = {0};
    subject_open("arm64/go-pie", &subject);
    subject.input->space->options.runtimes = (const struct runtime_ops *const[]){&ops, NULL};
    subject.damage->memory.read = read_with_heap;
    sampler_open(subject.input->space, &sampler);
    sample_often(&sampler);
    assert_int_equal(sampler.end, END_COMPLETE);
    static const char expected[] = "a\0A\0b\0B\0c\0C";
    assert_int_equal(sampler.host.report.labels.count, sizeof expected);
    assert_memory_equal(sampler.host.report.labels.items, expected, sizeof expected);
}

static void labels_in_a_slice_are_sorted(void **state)
{
    (void)state;
    memset(heap, 0, sizeof heap);
    has_label_map = false;
    heap[0] = word_of_heap(8);
    heap[1] = 3;
    for (size_t i = 0; i < 6; i++)
        put_string(8 + 2 * i, "cCaAbB"[i]);
    expect_labels();
}

static void a_map_that_is_growing_has_labels_in_old_buckets_and_overflows(void **state)
{
    (void)state;
    enum {
        MAP = 8,
        NEW = 100,
        OVERFLOW = 200,
        OLD = 300,
        BUCKET = 34
    };
    memset(heap, 0, sizeof heap);
    has_label_map = true;
    heap[0] = word_of_heap(MAP);
    heap[MAP + 1] = 1 << 8; // Two buckets.
    heap[MAP + 2] = word_of_heap(NEW);
    heap[MAP + 3] = word_of_heap(OLD);
    put_slot(NEW + BUCKET, 7, 200, 'b', 'B');
    heap[NEW + BUCKET + 33] = word_of_heap(OVERFLOW);
    put_slot(OVERFLOW, 0, 5, 'c', 'C');
    put_slot(OLD, 1, 2, 'b', 'B'); // It has been moved.
    put_slot(OLD, 2, 99, 'a', 'A');
    expect_labels();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_that_waits_for_a_site_has_all_of_an_interpreters_frames),
        cmocka_unit_test(labels_in_a_slice_are_sorted),
        cmocka_unit_test(a_map_that_is_growing_has_labels_in_old_buckets_and_overflows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
