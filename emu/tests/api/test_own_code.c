// The library's rules and samples, held to what this program knows of its own calls.

#include "tests/support/test.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "api/corewind.h"
#include "base/arch.h"
#include "base/file.h"
#include "base/range.h"

#define STACK_SIZE (64U << 10)

static struct {
    uint64_t registers[MAX_REGISTERS]; // By DWARF number.
    uint64_t caller;
    uint64_t stack[STACK_SIZE / sizeof(uint64_t)];
    size_t stack_size;
} taken;

static __attribute__((noinline, no_sanitize_address)) void take_sample(void)
{
    static ucontext_t context;
    const struct arch *arch = arch_of_host();
    getcontext(&context);
    const uint64_t *words = (const uint64_t *)&context.uc_mcontext;
    for (uint8_t number = 0; number <= arch->pc; number++)
        taken.registers[number] = words[arch->registers[number].sigcontext_word];
    taken.caller = (uintptr_t)__builtin_return_address(0);
    const volatile uint64_t *sp =
        (const uint64_t *)taken.registers[arch->sp]; // NOLINT(performance-no-int-to-ptr)
    // The random bytes lie above the bottom frame.
    taken.stack_size = smaller(STACK_SIZE, getauxval(AT_RANDOM) - (uintptr_t)sp);
    for (size_t i = 0; i < taken.stack_size / sizeof *sp; i++)
        taken.stack[i] = sp[i];
}

static struct corewind_stack *unwind(struct corewind_profiler *profiler, uint32_t pid, size_t size)
{
    uint64_t registers[64];
    size_t count = 0;
    const uint64_t mask = corewind_profiler_register_mask(profiler);
    for (uint64_t rest = mask; rest; rest &= rest - 1)
        registers[count++] =
            taken.registers[arch_of_host()->perf.dwarf_numbers[__builtin_ctzll(rest)]];
    const struct corewind_sample sample = {sizeof sample, pid,         .register_mask = mask,
                                           registers,     taken.stack, size};
    struct corewind_stack *stack = NULL;
    assert_null(corewind_profiler_unwind(profiler, &sample, &stack));
    return stack;
}

static void report(struct corewind_profiler *profiler, struct corewind_event event)
{
    event.size = sizeof event;
    assert_null(corewind_profiler_report(profiler, &event));
}

static void a_child_has_its_parents_mappings_until_it_execs(void **state)
{
    struct corewind_profiler *profiler = NULL;
    const struct corewind_frame *frame = NULL;
    const uint32_t self = (uint32_t)getpid();
    const uint32_t child = INT32_MAX;
    (void)state;
    take_sample();
    assert_null(corewind_profiler_open(0, NULL, &profiler));
    report(profiler, (struct corewind_event){.kind = COREWIND_RUNNING, self});
    report(profiler, (struct corewind_event){.kind = COREWIND_FORK, child, .parent_pid = self});

    struct corewind_stack *stack = unwind(profiler, child, taken.stack_size);
    assert_string_equal(corewind_stack_end(stack), "complete");
    assert_int_equal(corewind_stack_thread(stack), child);
    assert_null(corewind_stack_frame(stack, 0, COREWIND_ADDRESSES, &frame));
    assert_true(frame->is_interrupted && !frame->function);
    assert_null(corewind_stack_frame(stack, 1, COREWIND_NAMES, &frame));
    assert_int_equal(frame->address, taken.caller - 1);
    assert_string_equal(frame->function, __func__);

    stack = unwind(profiler, self, 0);
    assert_false(corewind_stack_is_complete(stack));
    assert_string_equal(corewind_stack_end(stack), "stack_copy_ran_out");
    report(profiler, (struct corewind_event){.kind = COREWIND_EXEC, child});
    assert_string_equal(corewind_stack_end(unwind(profiler, child, taken.stack_size)),
                        "no_mapping");
    corewind_profiler_close(profiler);
}

static void a_sample_from_before_its_process_was_read_gets_no_frames(void **state)
{
    struct corewind_profiler *profiler = NULL;
    const uint32_t self = (uint32_t)getpid();
    (void)state;
    take_sample();
    assert_null(corewind_profiler_open(0, NULL, &profiler));
    report(profiler, (struct corewind_event){.kind = COREWIND_RUNNING, self, .time = 1});
    const struct corewind_stack *stack = unwind(profiler, self, taken.stack_size);
    assert_string_equal(corewind_stack_end(stack), "mapping_pending");
    assert_int_equal(corewind_stack_depth(stack), 0);
    corewind_profiler_close(profiler);
}

static void a_process_that_is_known_by_a_mapping_outlives_a_thread(void **state)
{
    struct corewind_profiler *profiler = NULL;
    (void)state;
    take_sample();
    assert_null(corewind_profiler_open(0, NULL, &profiler));
    report(profiler, (struct corewind_event){.kind = COREWIND_MAP,
                                             1,
                                             .address = taken.registers[arch_of_host()->pc],
                                             .length = 1,
                                             .path = "/absent",
                                             .protection = PROT_EXEC});
    for (uint32_t tid = 2; tid < 100; tid++) { // A thread, and then processes.
        const uint32_t pid = tid == 2 ? 1 : tid;
        report(profiler, (struct corewind_event){.kind = COREWIND_FORK, pid, tid, .parent_pid = 1});
        report(profiler, (struct corewind_event){.kind = COREWIND_EXIT, pid, tid});
    }
    assert_string_equal(corewind_stack_end(unwind(profiler, 1, 0)), "missing_module");
    corewind_profiler_close(profiler);
}

static int note_bias(struct dl_phdr_info *program, size_t size, void *bias)
{
    (void)size;
    *(uint64_t *)bias = program->dlpi_addr;
    return 1;
}

// Writes an image over the file, maps it, and names the function at an ELF address of it.
static char *name_in_image(struct corewind_profiler *profiler, int file, const struct buffer *image,
                           uint64_t address)
{
    const uint32_t self = (uint32_t)getpid();
    const struct corewind_frame *frame = NULL;
    assert_ok(write_at(file, 0, image->items, image->count));
    void *mapped = mmap(NULL, image->count, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    report(profiler, (struct corewind_event){.kind = COREWIND_RUNNING, self});
    taken.registers[arch_of_host()->pc] = (uintptr_t)mapped + address;
    assert_null(corewind_stack_frame(unwind(profiler, self, 0), 0, COREWIND_NAMES, &frame));
    munmap(mapped, image->count);
    return copy_text(frame->function ?: "none");
}

static void a_file_that_is_rewritten_is_read_anew_with_its_process(void **state)
{
    static const char build_id_note[] = "\3\0\0\0GNU";
    struct corewind_profiler *profiler = NULL;
    OWNED(vector) struct buffer image = {0};
    OWNED(descriptor) int file = open("plugin", O_RDWR | O_CREAT, 0700);
    uint64_t bias = 0;
    (void)state;
    take_sample();
    dl_iterate_phdr(note_bias, &bias);
    const uint64_t address = taken.registers[arch_of_host()->pc] - bias;
    assert_ok(read_whole_file("/proc/self/exe", &image));
    assert_null(corewind_profiler_open(0, NULL, &profiler));
    OWNED(heap) char *first = name_in_image(profiler, file, &image, address);
    assert_string_equal(first, "take_sample");

    const uint8_t *end = image.items + image.count;
    for (uint8_t *name = image.items;
         (name = memmem(name, (size_t)(end - name), first, strlen(first)));)
        *name = 'm';
    uint8_t *note = memmem(image.items, image.count, build_id_note, sizeof build_id_note);
    note[sizeof build_id_note] ^= 1;
    OWNED(heap) char *second = name_in_image(profiler, file, &image, address);
    assert_string_equal(second, "make_sample");
    corewind_profiler_close(profiler);
}

static uint64_t value_of(struct corewind_location location, uint64_t cfa)
{
    const uint64_t address =
        (location.base == COREWIND_CFA ? cfa : taken.registers[location.base]) +
        (uint64_t)location.offset;
    return location.kind == COREWIND_VALUE
               ? address
               : taken.stack[(address - taken.registers[arch_of_host()->sp]) / sizeof(uint64_t)];
}

static void a_rule_leads_to_the_caller_and_the_entry_stub_is_the_bottom(void **state)
{
    struct corewind_module *module = NULL;
    const struct corewind_rule *rule = NULL;
    uint64_t bias = 0;
    (void)state;
    take_sample();
    dl_iterate_phdr(note_bias, &bias);
    const uint64_t pc = taken.registers[arch_of_host()->pc] - bias;
    assert_null(corewind_module_open("/proc/self/exe", NULL, &module));
    assert_null(corewind_module_rule(module, pc, &rule));
    assert_int_equal(rule->kind, COREWIND_STEP);
    assert_string_equal(rule->source, ".eh_frame");
    assert_in_range(rule->range.start, (uintptr_t)take_sample - bias + 1, pc);
    assert_true(pc < rule->range.end);
    assert_int_equal(value_of(rule->return_address, value_of(rule->cfa, 0)), taken.caller);
    assert_int_equal(rule->registers[0].kind, COREWIND_UNKNOWN);

    const struct corewind_range *stubs = NULL;
    size_t count = 0;
    assert_null(corewind_module_entry_stubs(module, &stubs, &count));
    assert_int_equal(count, 1);
    assert_int_equal(stubs[0].start, getauxval(AT_ENTRY) - bias);
    assert_null(corewind_module_rule(module, stubs[0].start + 8, &rule));
    assert_int_equal(rule->kind, COREWIND_BOTTOM);

    struct corewind_error *error = corewind_module_rule(module, UINT64_MAX, &rule);
    assert_int_equal(corewind_error_code(error), COREWIND_NOT_FOUND);
    corewind_error_free(error);
    corewind_module_close(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_has_its_parents_mappings_until_it_execs),
        cmocka_unit_test(a_sample_from_before_its_process_was_read_gets_no_frames),
        cmocka_unit_test(a_process_that_is_known_by_a_mapping_outlives_a_thread),
        scratch_test(a_file_that_is_rewritten_is_read_anew_with_its_process),
        cmocka_unit_test(a_rule_leads_to_the_caller_and_the_entry_stub_is_the_bottom),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
