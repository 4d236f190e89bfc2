// Samples that have no user stack to unwind.

#include "tests/support/test.h"

#include "base/file.h"
#include "samples/profiler.h"

#define KERNEL_THREAD 2
#define PROGRAM 7
#define CHILD 9

#define THREAD_START UINT64_C(0xffffffff81000010)
#define SYSTEM_CALL UINT64_C(0xffffffff81000110)
#define NEW_PROGRAM UINT64_C(0xffffffff81000210)

static enum end end_of(uint32_t pid, enum sample_abi abi, uint64_t root)
{
    static const struct finder_options options;
    static const char kallsyms[] = "ffffffff81000000 T ret_from_fork_asm\n"
                                   "ffffffff81000100 T entry_SYSCALL_64\n"
                                   "ffffffff81000200 T begin_new_exec\n";
    assert_ok(write_whole_file("kallsyms", kallsyms, strlen(kallsyms), IF_EXISTS_REPLACE));
    OWNED(finder) struct finder *finder = NULL;
    assert_ok(finder_new(&options, &finder));
    OWNED(profiler)
    struct profiler profiler = {
        processes_new("made up", &arch_amd64, (struct processes_options){.finder = finder}),
        .kernel_names = kernel_names_new("kallsyms")};
    const struct map_event code = {{0x1000, 0x2000}, PF_R | PF_X, .path = "//anon"};
    processes_apply(profiler.processes, &(struct event){EVENT_MAP, PROGRAM, PROGRAM, .map = code});
    processes_apply(profiler.processes,
                    &(struct event){EVENT_FORK, CHILD, CHILD, .parent_pid = PROGRAM});

    struct event event = {EVENT_SAMPLE, pid, pid + 1,
                          .sample = {.abi = abi, .kernel = &root, .kernel_count = 1}};
    event.sample.registers.value[arch_amd64.pc] = root == NEW_PROGRAM ? code.range.start : 0;
    struct sample sample;
    assert_ok(profiler_unwind(&profiler, &event, &sample));
    assert_int_equal(sample.stack->frames.count, 0);
    assert_int_equal(sample.kernel_count, 1);
    return sample.stack->end;
}

static void a_kernel_thread_is_complete(void **state)
{
    (void)state;
    assert_int_equal(end_of(KERNEL_THREAD, SAMPLE_KERNEL_ONLY, 0), END_COMPLETE);
}

static void a_kernel_worker_in_a_program_is_complete_with_no_registers_or_cleared_ones(void **state)
{
    (void)state;
    assert_int_equal(end_of(PROGRAM, SAMPLE_KERNEL_ONLY, THREAD_START), END_COMPLETE);
    assert_int_equal(end_of(PROGRAM, SAMPLE_64_BIT, THREAD_START), END_COMPLETE);
}

static void a_user_thread_whose_registers_are_missing_is_incomplete(void **state)
{
    (void)state;
    assert_int_equal(end_of(PROGRAM, SAMPLE_KERNEL_ONLY, SYSTEM_CALL), END_NO_USER_STATE);
    assert_int_equal(end_of(PROGRAM, SAMPLE_NO_USER_STATE, THREAD_START), END_NO_USER_STATE);
}

static void a_child_that_has_let_its_parent_run_on_is_not_unwound(void **state)
{
    (void)state;
    assert_int_equal(end_of(CHILD, SAMPLE_64_BIT, NEW_PROGRAM), END_COMPLETE);
}

static void a_program_that_is_freeing_its_memory_for_the_next_is_not_unwound(void **state)
{
    (void)state;
    assert_int_equal(end_of(PROGRAM, SAMPLE_64_BIT, NEW_PROGRAM), END_COMPLETE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_kernel_thread_is_complete),
        scratch_test(a_kernel_worker_in_a_program_is_complete_with_no_registers_or_cleared_ones),
        scratch_test(a_user_thread_whose_registers_are_missing_is_incomplete),
        scratch_test(a_child_that_has_let_its_parent_run_on_is_not_unwound),
        scratch_test(a_program_that_is_freeing_its_memory_for_the_next_is_not_unwound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
