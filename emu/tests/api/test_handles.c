// What the header promises of every handle: its errors, its structs, and what breaks it.

#include "tests/support/test.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/corewind.h"
#include "base/file.h"

#define CASE SOURCE_DIR "/testdata/arm64/signal.json"

// Allocations fail once this has counted down to 0. The build wraps them.
static int64_t allocations_left = -1;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *memory, size_t count, size_t size);

static bool may_allocate(void)
{
    return allocations_left < 0 || (allocations_left > 0 && allocations_left--);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size)
{
    return may_allocate() ? __real_reallocarray(memory, count, size) : NULL;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void expect(struct corewind_error *error, enum corewind_code code, const char *text)
{
    assert_non_null(error);
    if (!strstr(corewind_error_message(error), text) ||
        strstr(corewind_error_message(error), " --"))
        fail_msg("the message is: %s", corewind_error_message(error));
    assert_int_equal(corewind_error_code(error), code);
    corewind_error_free(error);
}

static void errors_have_codes_and_name_no_flags(void **state)
{
    (void)state;
    struct corewind_snapshot *snapshot = NULL;
    struct corewind_profiler *profiler = NULL;
    struct corewind_options options = {sizeof options, .sysroot = "nowhere"};
    assert_ok(copy_file(CASE, "astray.json"));
    expect(corewind_snapshot_open("absent", NULL, &snapshot), COREWIND_NOT_FOUND,
           "absent: No such");
    expect(corewind_snapshot_open(SOURCE_DIR "/LICENSE", NULL, &snapshot), COREWIND_BAD_INPUT,
           "LICENSE: not an ELF");
    expect(corewind_snapshot_open("astray.json", NULL, &snapshot), COREWIND_NOT_FOUND,
           "the option store");
    expect(corewind_snapshot_open(CASE, &options, &snapshot), COREWIND_NOT_FOUND,
           "the option sysroot: nowhere");
    expect(corewind_snapshot_open_process(getpid(), NULL, &snapshot), COREWIND_INVALID_ARGUMENT,
           "another process");
    expect(corewind_snapshot_open_process(INT32_MAX, NULL, &snapshot), COREWIND_NOT_FOUND,
           "2147483647");
    expect(corewind_profiler_open(3, NULL, &profiler), COREWIND_UNSUPPORTED, "machine 3");
    assert_null(snapshot);

    struct corewind_stack *stack = NULL;
    const struct corewind_frame *frame = NULL;
    options = (struct corewind_options){sizeof options, .store = SOURCE_DIR "/coredumps/store"};
    assert_null(corewind_snapshot_open("astray.json", &options, &snapshot));
    expect(corewind_snapshot_unwind(snapshot, 1, &stack), COREWIND_INVALID_ARGUMENT,
           "no thread 1 among 1");
    assert_null(corewind_snapshot_unwind(snapshot, 0, &stack));
    expect(corewind_stack_frame(stack, 7, COREWIND_NAMES, &frame), COREWIND_INVALID_ARGUMENT,
           "no frame 7 among 7");
    corewind_snapshot_close(snapshot);
}

static void a_newer_callers_struct_is_taken_unless_it_asks_for_more(void **state)
{
    (void)state;
    struct corewind_snapshot *snapshot = NULL;
    struct {
        struct corewind_options known;
        uint64_t newer;
    } options = {{sizeof options}};
    assert_null(corewind_snapshot_open(CASE, &options.known, &snapshot));
    corewind_snapshot_close(snapshot);
    options.newer = 1;
    expect(corewind_snapshot_open(CASE, &options.known, &snapshot), COREWIND_INVALID_ARGUMENT,
           "sets a member");
    options.known = (struct corewind_options){sizeof options.known, .flags = 4};
    expect(corewind_snapshot_open(CASE, &options.known, &snapshot), COREWIND_INVALID_ARGUMENT,
           "sets a flag");
    options.known.size = 0;
    expect(corewind_snapshot_open(CASE, &options.known, &snapshot), COREWIND_INVALID_ARGUMENT,
           "its size is 0");
}

static void a_file_that_shrinks_breaks_its_handle_and_no_other(void **state)
{
    (void)state;
    struct corewind_module *lost = NULL;
    struct corewind_module *sound = NULL;
    const struct corewind_range *stubs = NULL;
    size_t count = 0;
    assert_ok(copy_file("/proc/self/exe", "program"));
    assert_null(corewind_module_open("program", NULL, &lost));
    assert_null(corewind_module_open("/proc/self/exe", NULL, &sound));
    assert_int_equal(truncate("program", 4096), 0);
    expect(corewind_module_entry_stubs(lost, &stubs, &count), COREWIND_FILE_LOST,
           "program: it was cut short");
    assert_int_equal(truncate("program", 1 << 30), 0);
    expect(corewind_module_entry_stubs(lost, &stubs, &count), COREWIND_FILE_LOST,
           "program: it was cut short");
    assert_null(corewind_module_entry_stubs(sound, &stubs, &count));
    assert_int_equal(count, 1);
    corewind_module_close(lost);
    corewind_module_close(sound);
}

static void a_lack_of_descriptors_is_not_taken_for_a_missing_module(void **state)
{
    (void)state;
    struct corewind_profiler *profiler = NULL;
    struct corewind_stack *stack = NULL;
    struct rlimit limit;
    uint64_t registers[64];
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        registers[i] = 0x10000;
    assert_null(corewind_profiler_open(0, NULL, &profiler));
    const struct corewind_event mapping = {sizeof mapping,         COREWIND_MAP, 1,
                                           .address = 0x10000,     0x1000,       .path = "/bin/sh",
                                           .protection = PROT_EXEC};
    const struct corewind_sample sample = {
        sizeof sample, 1, .register_mask = corewind_profiler_register_mask(profiler), registers};
    assert_null(corewind_profiler_report(profiler, &mapping));
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    struct corewind_error *error = corewind_profiler_unwind(profiler, &sample, &stack);
    setrlimit(RLIMIT_NOFILE, &limit);
    expect(error, COREWIND_SYSTEM_ERROR, "/bin/sh: Too many open files");
    expect(corewind_profiler_unwind(profiler, &sample, &stack), COREWIND_SYSTEM_ERROR, "/bin/sh");
    corewind_profiler_close(profiler);
}

// Gives the first error. A handle that it breaks must go on giving one.
static struct corewind_error *use_snapshot(pid_t pid)
{
    struct corewind_snapshot *snapshot = NULL;
    struct corewind_stack *stack = NULL;
    const struct corewind_frame *frame = NULL;
    struct corewind_error *error =
        (pid ? corewind_snapshot_open_process(pid, NULL, &snapshot) : corewind_snapshot_open(CASE, NULL, &snapshot))
            ?: corewind_snapshot_unwind(snapshot, 0, &stack)
            ?: corewind_stack_frame(stack, 0, COREWIND_NAMES, &frame);
    allocations_left = -1;
    if (error && snapshot && !corewind_snapshot_unwind(snapshot, 0, &stack))
        abort();
    corewind_snapshot_close(snapshot);
    return error;
}

static bool is_traced(pid_t pid)
{
    OWNED(vector) struct buffer status = {0};
    OWNED(heap) char *path = format("/proc/%d/status", pid);
    return failed(read_whole_file(path, &status)) ||
           !strstr((char *)status.items, "TracerPid:\t0\n");
}

// The kernel lets go a moment after the thread is seen to end.
static bool is_released(pid_t pid)
{
    for (size_t tries = 0; tries < 10000 && is_traced(pid); tries++)
        usleep(1000);
    return !is_traced(pid);
}

static pid_t start_waiting(void)
{
    const pid_t pid = fork();
    if (pid == 0) {
        alarm(100);
        pause();
    }
    return pid;
}

// Gives the exit status. What is leaked on the way goes with the process.
static int fail_each_allocation(bool is_of_process)
{
    const pid_t pid = is_of_process ? start_waiting() : 0;
    int64_t failures = 0;
    bool is_sound = true;
    for (int64_t allowed = 0; is_sound; allowed += 1 + allowed / 50, failures++) {
        allocations_left = allowed;
        const struct corewind_error *error = use_snapshot(pid);
        if (!error)
            break;
        is_sound = corewind_error_code(error) == COREWIND_NO_MEMORY && (!pid || is_released(pid));
    }
    if (pid)
        kill(pid, SIGKILL);
    return !is_sound || failures < 50;
}

static void running_out_of_memory_is_an_error_and_leaves_no_process_paused(void **state)
{
    (void)state;
    for (int is_of_process = 0; is_of_process <= 1; is_of_process++) {
        const pid_t child = fork();
        if (child == 0) {
            signal(SIGSEGV, SIG_DFL);
            _exit(fail_each_allocation(is_of_process));
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(errors_have_codes_and_name_no_flags),
        scratch_test(a_newer_callers_struct_is_taken_unless_it_asks_for_more),
        scratch_test(a_file_that_shrinks_breaks_its_handle_and_no_other),
        scratch_test(a_lack_of_descriptors_is_not_taken_for_a_missing_module),
        scratch_test(running_out_of_memory_is_an_error_and_leaves_no_process_paused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
