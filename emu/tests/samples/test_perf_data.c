// Recordings built by hand from <linux/perf_event.h> and perf.data-file-format.txt.

#include <zstd.h>

#include "samples/perf_data.h"
#include "tests/support/events.h"

#define AMD64_MASK UINT64_C(0xff0fff)
#define ARM64_MASK UINT64_C(0x1ffffffff)
#define USUAL_FIELDS                                                                       \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

#define PID 7
#define TID 8
#define THREAD ((uint64_t)TID << 32 | PID)
#define FIRST_ID 100
#define SECOND_ID 200
#define USER PERF_RECORD_MISC_USER

// Register n holds 0x100 + n. On x86-64, perf's 7 is sp and its 8 is ip.
#define AMD64_SAMPLE "sample pc=108 sp=107 stack=abc kernel=f1,f2"

enum {
    ATTR = 64,
    TRACING_DATA = 66,
    BUILD_ID = 67,
    FINISHED_ROUND = 68,
    FEATURE = 80,
    COMPRESSED = 81,
    COMPRESSED2 = 83,
};

#define WORDS(out, ...) \
    buffer_append(out, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static void add_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
    buffer_append(out, NULL, 8 - strlen(text) % 8);
}

static size_t begin(struct buffer *out, uint32_t type, uint16_t misc)
{
    buffer_append(out, &(struct perf_event_header){type, misc, 8}, 8);
    return out->count - 8;
}

static void end(struct buffer *out, size_t start)
{
    const uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + 6, &size, sizeof size);
}

static void end_at(struct buffer *out, size_t start, uint64_t time)
{
    WORDS(out, THREAD, time, FIRST_ID);
    end(out, start);
}

static struct perf_event_attr usual_attr(uint64_t mask)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .sample_type = USUAL_FIELDS,
                                    .sample_id_all = 1,
                                    .sample_regs_user = mask};
}

static void add_attr(struct buffer *out, struct perf_event_attr attr, uint64_t id)
{
    const size_t start = begin(out, ATTR, 0);
    buffer_append(out, &attr, sizeof attr);
    WORDS(out, id);
    end(out, start);
}

static struct buffer pipe_of(struct perf_event_attr attr)
{
    struct buffer out = {0};
    buffer_append(&out, "PERFILE2", 8);
    WORDS(&out, 16);
    add_attr(&out, attr, FIRST_ID);
    return out;
}

static void add_counted_text(struct buffer *out, const char *text)
{
    buffer_append(out, &(uint32_t){(uint32_t)align_up(strlen(text) + 1, 8)}, 4);
    add_text(out, text);
}

static void add_arch(struct buffer *out, const char *name)
{
    const size_t start = begin(out, FEATURE, 0);
    WORDS(out, 6);
    add_counted_text(out, name);
    end(out, start);
}

static void add_user_state(struct buffer *out, uint64_t abi, uint64_t mask)
{
    WORDS(out, abi);
    for (uint64_t number = 0; abi && number < 64; number++) {
        if (mask >> number & 1)
            WORDS(out, 0x100 + number);
    }
    WORDS(out, abi ? 8 : 0);
    if (abi) {
        add_text(out, "abcdefg");
        WORDS(out, 3);
    }
}

static void add_sample_of(struct buffer *out, uint64_t id, uint64_t time, uint64_t abi,
                          uint64_t mask)
{
    const size_t start = begin(out, PERF_RECORD_SAMPLE, USER);
    WORDS(out, id, THREAD, time, 5, PERF_CONTEXT_KERNEL, 0xf1, 0xf2, PERF_CONTEXT_USER, 0x99);
    add_user_state(out, abi, mask);
    end(out, start);
}

static void add_sample(struct buffer *out, uint64_t time)
{
    add_sample_of(out, FIRST_ID, time, PERF_SAMPLE_REGS_ABI_64, AMD64_MASK);
}

static void add_name(struct buffer *out, uint16_t misc, const char *name, uint64_t time)
{
    const size_t start = begin(out, PERF_RECORD_COMM, misc);
    WORDS(out, THREAD);
    add_text(out, name);
    end_at(out, start, time);
}

static void add_map(struct buffer *out, uint32_t type, uint16_t misc, const char *path)
{
    const size_t start = begin(out, type, misc);
    WORDS(out, THREAD, 0x4000, 0x2000, 0x1000);
    if (type == PERF_RECORD_MMAP2)
        WORDS(out, 0xefbeadde00000004, 0, 0, 3); // PROT_READ | PROT_WRITE
    add_text(out, path);
    end_at(out, start, 1);
}

static void add_build_id(struct buffer *out, const char *path)
{
    const size_t start = begin(out, BUILD_ID, USER);
    buffer_append(out, NULL, 4);
    WORDS(out, 0x0807060504030201, 0, 0);
    add_text(out, path);
    end(out, start);
}

static void add_lost(struct buffer *out, uint32_t type, uint64_t count, uint64_t time)
{
    const size_t start = begin(out, type, 0);
    if (type == PERF_RECORD_LOST)
        WORDS(out, FIRST_ID);
    WORDS(out, count);
    end_at(out, start, time);
}

// The file form, with two events, a build id for /lib, and the machine's name.
static struct buffer file_of(const struct buffer *records, const char *machine)
{
    const struct perf_event_attr attr = usual_attr(AMD64_MASK);
    const uint64_t entry = sizeof attr + 16;
    const uint64_t data = 120 + 2 * entry;
    struct buffer out = {0};
    buffer_append(&out, "PERFILE2", 8);
    WORDS(&out, 104, entry, 120, 2 * entry, data, records->count, 0, 0);
    WORDS(&out, 1 << 2 | 1 << 3 | 1 << 6 | 1 << 12, 0, 0, 0, FIRST_ID, SECOND_ID);
    for (uint64_t i = 0; i < 2; i++) {
        buffer_append(&out, &attr, sizeof attr);
        WORDS(&out, 104 + 8 * i, 8);
    }
    buffer_append(&out, records->items, records->count);

    OWNED(vector) struct buffer features = {0};
    add_build_id(&features, "/lib");
    const uint64_t arch = features.count;
    add_counted_text(&features, machine);
    const uint64_t names = features.count;
    WORDS(&features, 2); // Two events, with attributes of no bytes.
    for (size_t i = 0; i < 2; i++) {
        buffer_append(&features, NULL, 4);
        add_counted_text(&features, i ? "faults" : "clock");
    }
    const uint64_t at = out.count + 64;
    WORDS(&out, at, arch, at, 0, at + arch, names - arch, at + names, features.count - names);
    buffer_append(&out, features.items, features.count);
    return out;
}

static struct error *read_events(const struct buffer *bytes, struct event_log *log)
{
    OWNED(byte_stream) struct byte_stream stream = byte_stream_of(bytes);
    OWNED(perf_data) struct perf_data *data = NULL;
    TRY(perf_data_open(&stream, NULL, &data));
    log->arch = perf_data_header(data)->arch;
    return perf_data_read(data, event_log_add, log, &log->missing);
}

static void assert_events(const struct buffer *bytes, const char *expected)
{
    OWNED(event_log) struct event_log log = {0};
    assert_ok(read_events(bytes, &log));
    assert_string_equal(event_log_text(&log), expected);
    assert_null(log.missing);
}

static void assert_refused(const struct buffer *bytes, const char *text)
{
    OWNED(event_log) struct event_log log = {0};
    assert_fails_with(read_events(bytes, &log), text);
}

static void add_kernel_symbol(struct buffer *out, const char *name, uint64_t flags, uint64_t time)
{
    const size_t start = begin(out, PERF_RECORD_KSYMBOL, 0);
    WORDS(out, 0x9000, 0x20 | flags << 48);
    add_text(out, name);
    end_at(out, start, time);
}

static void a_bpf_program_has_its_recorded_name_and_size(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = pipe_of(usual_attr(AMD64_MASK));
    add_map(&bytes, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, "[kernel.kallsyms]_text");
    add_kernel_symbol(&bytes, "bpf_prog_first", 0, 2);
    add_kernel_symbol(&bytes, "bpf_prog_second", 0, 3);
    add_kernel_symbol(&bytes, "bpf_prog_first", PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, 4);
    OWNED(byte_stream) struct byte_stream stream = byte_stream_of(&bytes);
    OWNED(perf_data) struct perf_data *data = NULL;
    OWNED(event_log) struct event_log log = {0};
    assert_ok(perf_data_open(&stream, NULL, &data));
    assert_ok(perf_data_read(data, event_log_add, &log, &log.missing));
    OWNED(kernel_names) struct kernel_names *names = perf_data_kernel_names(data);
    assert_string_equal(kernel_frame_name(names, &(uint64_t){0x901f}, 0), "bpf_prog_second");
    assert_null(kernel_frame_name(names, &(uint64_t){0x9020}, 0));
}

static void side_band_records_become_events(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = pipe_of(usual_attr(AMD64_MASK));
    add_build_id(&bytes, "/a");
    add_map(&bytes, PERF_RECORD_MMAP, USER, "/a");
    add_map(&bytes, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, "[kernel.kallsyms]_text");
    add_map(&bytes, PERF_RECORD_MMAP2, USER, "/b");
    add_map(&bytes, PERF_RECORD_MMAP2, USER | PERF_RECORD_MISC_MMAP_BUILD_ID, "/a");
    add_name(&bytes, 0, "renamed", 2);
    add_name(&bytes, PERF_RECORD_MISC_COMM_EXEC, "program", 3);
    for (uint64_t time = 4; time <= 6; time++) {
        const size_t start = begin(&bytes, time == 6 ? PERF_RECORD_EXIT : PERF_RECORD_FORK,
                                   time == 5 ? PERF_RECORD_MISC_FORK_EXEC : 0);
        buffer_append(&bytes, (const uint32_t[]){20, 10, 21, 11, 0, 0}, 24);
        end_at(&bytes, start, time);
    }
    end_at(&bytes, begin(&bytes, PERF_RECORD_SWITCH, 0), 7);
    assert_events(&bytes, "1 7/8 map 4000-6000 5 1000 /a 0102030405060708\n"
                          "1 7/8 map 4000-6000 6 1000 /b -\n"
                          "1 7/8 map 4000-6000 6 1000 /a deadbeef\n"
                          "2 7/8 name renamed\n"
                          "3 7/8 exec program\n"
                          "4 20/21 fork 10\n"
                          "5 20/21 fork 20\n"
                          "6 20/21 exit\n");
}

static void the_total_of_lost_samples_is_not_counted_twice(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = pipe_of(usual_attr(AMD64_MASK));
    add_lost(&bytes, PERF_RECORD_LOST, 5, 1);
    add_lost(&bytes, PERF_RECORD_LOST_SAMPLES, 30, 2);
    add_lost(&bytes, PERF_RECORD_LOST_SAMPLES, 7, 0);
    assert_events(&bytes, "1 7/8 lost 5\n2 7/8 lost 30\n2 0/0 lost 2\n");
}

static void registers_go_by_their_dwarf_numbers(void **state)
{
    (void)state;
    // rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 and rip, as <asm/perf_regs.h> has them.
    const uint64_t expected[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};
    struct registers amd64 = {0};
    struct registers arm64 = {0};
    for (unsigned number = 0; number < 64; number++) {
        perf_set_register(&arch_amd64, number, number, &amd64);
        perf_set_register(&arch_arm64, number, number, &arm64);
    }
    assert_memory_equal(amd64.value, expected, sizeof expected);
    assert_int_equal(amd64.known, 0x1ffff);
    assert_int_equal(arm64.known, ARM64_MASK | UINT64_C(1) << REGISTER_VG);
    assert_int_equal(arm64.value[REGISTER_VG], 46); // PERF_REG_ARM64_VG
    assert_int_equal(arm64.value[30], 30);
}

static void arm64_is_known_by_its_name_or_by_its_registers(void **state)
{
    (void)state;
    const uint64_t mask = ARM64_MASK | UINT64_C(1) << 46; // With SVE's vector length.
    for (int is_named = 0; is_named <= 1; is_named++) {
        OWNED(vector) struct buffer bytes = pipe_of(usual_attr(mask));
        if (is_named)
            add_arch(&bytes, "aarch64");
        add_sample_of(&bytes, FIRST_ID, 1, PERF_SAMPLE_REGS_ABI_64, mask);
        assert_events(&bytes, "1 7/8 sample pc=120 sp=11f stack=abc kernel=f1,f2\n");
    }
}

static void samples_without_64_bit_state_say_so(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = pipe_of(usual_attr(AMD64_MASK));
    add_sample_of(&bytes, FIRST_ID, 1, PERF_SAMPLE_REGS_ABI_NONE, AMD64_MASK);
    add_sample_of(&bytes, FIRST_ID, 2, PERF_SAMPLE_REGS_ABI_32, AMD64_MASK);
    assert_events(&bytes, "1 7/8 sample none kernel=f1,f2\n2 7/8 sample 32-bit kernel=f1,f2\n");
}

static void every_field_before_the_stack_is_stepped_over(void **state)
{
    (void)state;
    struct perf_event_attr attr = usual_attr(AMD64_MASK);
    attr.sample_type |= 0x3fff;
    attr.read_format = 0x1f;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
    OWNED(vector) struct buffer bytes = pipe_of(attr);
    const size_t start = begin(&bytes, PERF_RECORD_SAMPLE, USER);
    WORDS(&bytes, FIRST_ID, 9, THREAD, 1, 9, FIRST_ID, 9, 9, 9); // Up to the period.
    WORDS(&bytes, 2, 9, 9, 1, FIRST_ID, 9, 9, 9, 9);             // Two times and two counts.
    WORDS(&bytes, 3, PERF_CONTEXT_KERNEL, 0xf1, 0xf2);
    WORDS(&bytes, 12, 9);         // Raw data.
    WORDS(&bytes, 1, 9, 9, 9, 9); // An index and a branch.
    add_user_state(&bytes, PERF_SAMPLE_REGS_ABI_64, AMD64_MASK);
    end(&bytes, start);
    assert_events(&bytes, "1 7/8 " AMD64_SAMPLE "\n");
}

// The last arguments are the words between the time and the call chain.
#define add_weighed(out, id, tid, time, ...)                               \
    do {                                                                   \
        const size_t start_ = begin(out, PERF_RECORD_SAMPLE, USER);        \
        WORDS(out, id, (uint64_t)(tid) << 32 | PID, time, __VA_ARGS__, 0); \
        add_user_state(out, PERF_SAMPLE_REGS_ABI_NONE, AMD64_MASK);        \
        end(out, start_);                                                  \
    } while (0)

static struct perf_event_attr attr_with_period(uint32_t type, uint64_t config, bool is_frequency)
{
    struct perf_event_attr attr = usual_attr(AMD64_MASK);
    attr.sample_type |= PERF_SAMPLE_PERIOD;
    attr.type = type;
    attr.config = config;
    attr.freq = is_frequency;
    return attr;
}

static void one_event_whose_period_varies_has_all_weighed_by_theirs(void **state)
{
    (void)state;
    static const struct {
        uint16_t type;
        uint16_t config;
        bool is_frequency;
        const char *of_clock;
        const char *of_other;
    } cases[] = {
        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, true, " weight=250", " weight=7"},
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, true, " weight=250", " weight=7"},
        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false, "", ""},
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, true, "", ""},
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, true, "", ""},
        {PERF_TYPE_TRACEPOINT, 300, false, "", " weight=7"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        OWNED(vector)
        struct buffer bytes =
            pipe_of(attr_with_period(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true));
        add_attr(&bytes, attr_with_period(cases[i].type, cases[i].config, cases[i].is_frequency),
                 SECOND_ID);
        add_weighed(&bytes, FIRST_ID, TID, 1, 250);
        add_weighed(&bytes, SECOND_ID, TID, 2, 7);
        OWNED(heap)
        char *expected = format("1 7/8 sample none unnamed 1%s\n2 7/8 sample none unnamed 2%s\n",
                                cases[i].of_clock, cases[i].of_other);
        assert_events(&bytes, expected);
    }
}

static void each_member_of_a_group_weighs_its_growth_in_each_thread(void **state)
{
    (void)state;
    struct perf_event_attr attr = usual_attr(AMD64_MASK);
    attr.sample_type |= PERF_SAMPLE_READ;
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    attr.inherit = true;
    OWNED(vector) struct buffer bytes = pipe_of(attr);
    add_attr(&bytes, attr, SECOND_ID);
    add_weighed(&bytes, FIRST_ID, TID, 4, 2, 35, FIRST_ID, 3, SECOND_ID); // Out of order.
    add_weighed(&bytes, FIRST_ID, TID, 1, 2, 10, FIRST_ID, 3, SECOND_ID);
    add_weighed(&bytes, FIRST_ID, 9, 2, 2, 12, FIRST_ID, 0, SECOND_ID);
    add_weighed(&bytes, FIRST_ID, 9, 3, 2, 12, FIRST_ID, 5, SECOND_ID);
    const size_t start = begin(&bytes, PERF_RECORD_EXIT, 0);
    buffer_append(&bytes, (const uint32_t[]){PID, PID, 9, 9, 0, 0}, 24);
    end_at(&bytes, start, 5);
    add_weighed(&bytes, FIRST_ID, 9, 6, 2, 20, FIRST_ID, 0, SECOND_ID);
    assert_events(&bytes, "1 7/8 sample none unnamed 1 weight=10\n"
                          "1 7/8 sample none unnamed 2 weight=3 again\n"
                          "2 7/9 sample none unnamed 1 weight=12\n"
                          "3 7/9 sample none unnamed 2 weight=5\n"
                          "4 7/8 sample none unnamed 1 weight=25\n"
                          "5 7/9 exit\n"
                          "6 7/9 sample none unnamed 1 weight=20\n");
    assert_survives_damage(&bytes, read_events);
}

static void a_single_counter_has_its_times_before_its_id(void **state)
{
    (void)state;
    struct perf_event_attr attr = usual_attr(AMD64_MASK);
    attr.sample_type |= PERF_SAMPLE_READ;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID;
    OWNED(vector) struct buffer bytes = pipe_of(attr);
    add_weighed(&bytes, FIRST_ID, TID, 1, 10, 999, FIRST_ID);
    add_weighed(&bytes, FIRST_ID, 9, 2, 14, 999, FIRST_ID);
    assert_events(&bytes, "1 7/8 sample none weight=10\n2 7/9 sample none weight=4\n");
}

static void only_x86_64_counters_in_user_code_are_precise(void **state)
{
    (void)state;
    static const struct {
        const struct arch *arch;
        uint32_t type;
        uint8_t precise_ip;
        uint16_t misc;
        enum sample_precision expected;
    } cases[] = {
        {&arch_amd64, PERF_TYPE_HARDWARE, 2, USER | PERF_RECORD_MISC_EXACT_IP,
         SAMPLE_AFTER_INSTRUCTION},
        {&arch_amd64, PERF_TYPE_HARDWARE, 1, USER, SAMPLE_BEFORE_INSTRUCTION},
        {&arch_amd64, PERF_TYPE_RAW, 2, USER, SAMPLE_BEFORE_INSTRUCTION},
        {&arch_amd64, PERF_TYPE_HARDWARE, 0, USER, SAMPLE_INTERRUPTED},
        {&arch_amd64, PERF_TYPE_HARDWARE, 2, PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP,
         SAMPLE_INTERRUPTED},
        {&arch_amd64, PERF_TYPE_SOFTWARE, 3, USER, SAMPLE_INTERRUPTED},
        {&arch_arm64, PERF_TYPE_HARDWARE, 2, USER | PERF_RECORD_MISC_EXACT_IP, SAMPLE_INTERRUPTED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct perf_event_attr attr = usual_attr(cases[i].arch->perf.requested);
        attr.type = cases[i].type;
        attr.precise_ip = cases[i].precise_ip & 3;
        OWNED(vector) struct buffer bytes = {0};
        add_sample_of(&bytes, FIRST_ID, 1, PERF_SAMPLE_REGS_ABI_64, attr.sample_regs_user);
        memcpy(bytes.items + offsetof(struct perf_event_header, misc), &cases[i].misc, 2);
        OWNED(perf_decoded) struct perf_decoded decoded = {0};
        assert_ok(perf_record_decode(reader_of(bytes.items, bytes.count, 0), &attr, cases[i].arch,
                                     &decoded));
        assert_int_equal(decoded.event.sample.precision, cases[i].expected);
        assert_int_equal(decoded.event.sample.kernel_count,
                         cases[i].expected == SAMPLE_INTERRUPTED ? 2 : 0);
    }
}

static void a_record_may_be_older_than_those_of_the_round_before(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = pipe_of(usual_attr(AMD64_MASK));
    const size_t start = begin(&bytes, TRACING_DATA, 0);
    WORDS(&bytes, 8);
    end(&bytes, start);
    WORDS(&bytes, 0);
    add_name(&bytes, 0, "c", 3);
    add_name(&bytes, 0, "a", 1);
    begin(&bytes, FINISHED_ROUND, 0);
    add_name(&bytes, 0, "f", 6);
    add_name(&bytes, 0, "b", 2);
    add_name(&bytes, 0, "d", 3);
    begin(&bytes, FINISHED_ROUND, 0);
    add_name(&bytes, 0, "e", 4);
    assert_events(&bytes, "1 7/8 name a\n2 7/8 name b\n3 7/8 name c\n3 7/8 name d\n"
                          "4 7/8 name e\n6 7/8 name f\n");
}

// One stream that is never ended, in pieces that have nothing to do with its records.
static struct buffer compressed_pipe(uint32_t type)
{
    OWNED(vector) struct buffer plain = {0};
    add_sample(&plain, 2);
    add_name(&plain, 0, "a", 1);
    struct buffer out = pipe_of(usual_attr(AMD64_MASK));
    ZSTD_CCtx *stream = ZSTD_createCCtx();
    for (size_t done = 0; done < plain.count; done += 100) {
        uint8_t packed[256];
        ZSTD_inBuffer input = {plain.items + done, smaller(100, plain.count - done), 0};
        ZSTD_outBuffer output = {packed, sizeof packed, 0};
        assert_int_equal(ZSTD_compressStream2(stream, &output, &input, ZSTD_e_flush), 0);
        const size_t start = begin(&out, type, 0);
        if (type == COMPRESSED2)
            WORDS(&out, output.pos);
        buffer_append(&out, packed, output.pos);
        buffer_append(&out, NULL, type == COMPRESSED2 ? 8 - output.pos % 8 : 0);
        end(&out, start);
    }
    ZSTD_freeCCtx(stream);
    return out;
}

static void both_kinds_of_compressed_record_are_unpacked(void **state)
{
    (void)state;
    OWNED(vector) struct buffer plain = compressed_pipe(COMPRESSED);
    OWNED(vector) struct buffer padded = compressed_pipe(COMPRESSED2);
    assert_events(&plain, "1 7/8 name a\n2 7/8 " AMD64_SAMPLE "\n");
    assert_events(&padded, "1 7/8 name a\n2 7/8 " AMD64_SAMPLE "\n");
}

static struct buffer usual_file(const char *machine)
{
    OWNED(vector) struct buffer records = {0};
    add_map(&records, PERF_RECORD_MMAP, USER, "/lib");
    add_sample(&records, 2);
    add_sample_of(&records, SECOND_ID, 3, PERF_SAMPLE_REGS_ABI_64, AMD64_MASK);
    return file_of(&records, machine);
}

static void the_file_form_names_its_events_and_builds(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = usual_file("x86_64");
    assert_events(&bytes, "1 7/8 map 4000-6000 5 1000 /lib 0102030405060708\n"
                          "2 7/8 " AMD64_SAMPLE " clock\n"
                          "3 7/8 " AMD64_SAMPLE " faults\n");
}

static void a_file_cut_off_anywhere_gives_its_whole_records_and_says_so(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = usual_file("x86_64");
    const size_t data = 120 + 2 * (sizeof(struct perf_event_attr) + 16);
    const size_t map = 72;
    const size_t sample = 272;
    while (bytes.count-- > 0) {
        OWNED(event_log) struct event_log log = {0};
        if (bytes.count < data) {
            assert_fails_with(read_events(&bytes, &log), "cut off");
            continue;
        }
        assert_ok(read_events(&bytes, &log));
        assert_non_null(log.missing);
        const size_t size = bytes.count - data;
        assert_int_equal(log.count, size < map ? 0 : smaller(3, 1 + (size - map) / sample));
    }
}

static void what_cannot_be_unwound_is_refused(void **state)
{
    (void)state;
    struct perf_event_attr attr = usual_attr(AMD64_MASK);
    attr.sample_type ^= PERF_SAMPLE_STACK_USER;
    OWNED(vector) struct buffer stackless = pipe_of(attr);
    assert_refused(&stackless, "--call-graph dwarf");
    memcpy(stackless.items, "2ELIFREP", 8);
    assert_refused(&stackless, "big-endian");
    OWNED(vector) struct buffer foreign = usual_file("riscv64");
    assert_refused(&foreign, "'riscv64'");
    OWNED(vector) struct buffer nameless = pipe_of(usual_attr(0xffffffff));
    assert_refused(&nameless, "names no machine");
    OWNED(vector) struct buffer many = pipe_of(attr);
    for (size_t i = 0; i < MAX_PERF_EVENTS; i++)
        add_attr(&many, attr, i);
    assert_refused(&many, "more than 4096 events");
}

static void a_damaged_record_is_named(void **state)
{
    (void)state;
    OWNED(vector) struct buffer bytes = pipe_of(usual_attr(AMD64_MASK));
    add_attr(&bytes, usual_attr(AMD64_MASK), SECOND_ID);
    const size_t start = bytes.count;
    add_sample(&bytes, 1);
    bytes.items[bytes.count - 8] = 9;
    assert_refused(&bytes, "9 bytes of stack do not fit in 8");
    bytes.items[start + 8] = 99;
    assert_refused(&bytes, "no event has the id 99");
    bytes.items[start + 6] = bytes.items[start + 7] = 0;
    assert_refused(&bytes, "a size of 0 bytes");
}

static void damage_anywhere_gives_an_error_or_sound_events(void **state)
{
    (void)state;
    OWNED(vector) struct buffer file = usual_file("x86_64");
    OWNED(vector) struct buffer pipe = compressed_pipe(COMPRESSED2);
    assert_survives_damage(&file, read_events);
    assert_survives_damage(&pipe, read_events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(side_band_records_become_events),
        cmocka_unit_test(a_bpf_program_has_its_recorded_name_and_size),
        cmocka_unit_test(the_total_of_lost_samples_is_not_counted_twice),
        cmocka_unit_test(registers_go_by_their_dwarf_numbers),
        cmocka_unit_test(arm64_is_known_by_its_name_or_by_its_registers),
        cmocka_unit_test(samples_without_64_bit_state_say_so),
        cmocka_unit_test(every_field_before_the_stack_is_stepped_over),
        cmocka_unit_test(one_event_whose_period_varies_has_all_weighed_by_theirs),
        cmocka_unit_test(each_member_of_a_group_weighs_its_growth_in_each_thread),
        cmocka_unit_test(a_single_counter_has_its_times_before_its_id),
        cmocka_unit_test(only_x86_64_counters_in_user_code_are_precise),
        cmocka_unit_test(a_record_may_be_older_than_those_of_the_round_before),
        cmocka_unit_test(both_kinds_of_compressed_record_are_unpacked),
        cmocka_unit_test(the_file_form_names_its_events_and_builds),
        cmocka_unit_test(a_file_cut_off_anywhere_gives_its_whole_records_and_says_so),
        cmocka_unit_test(what_cannot_be_unwound_is_refused),
        cmocka_unit_test(a_damaged_record_is_named),
        cmocka_unit_test(damage_anywhere_gives_an_error_or_sound_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
