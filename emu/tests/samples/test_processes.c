// Made-up events, in the orders in which the kernel sends them. What a process has afterwards is
// what fork(2), execve(2), mmap(2) and prctl(2)'s PR_SET_NAME leave it with.

#include "tests/support/test.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "module/vdso.h"
#include "samples/processes.h"
#include "snapshot/process.h"
#include "space/files.h"

// The names of threads and files have one letter here, and a process has one digit.
//
//     1xs     process 1 runs the program s        1f2     process 1 forks process 2
//     1ma0    it maps the file a at page 0        1t5     it starts the thread 5
//     1n5w    its thread 5 takes the name w       1e5     its thread 5 exits
//     *       a hundred other processes come and go
//
// `outcome` has, for each process that it names, the process's name and the files at pages 0 to 2.
static const struct row {
    const char *name;
    const char *story;
    const char *outcome;
} rows[] = {
    {"a process that no event has told of is empty", "2xs 2ma0", "1:pid 1:---"},
    {"the idle task has the name that the kernel gives it", "2xs", "0:swapper:---"},
    {"a mapping replaces the one at its address", "1xs 1ma0 1mb1 1mc0", "1:s:cb-"},
    {"a child inherits the name and the mappings", "1xs 1ma0 1f2", "1:s:a-- 2:s:a--"},
    {"after a fork each maps on its own", "1xs 1ma0 1f2 1mb1 2mc0", "1:s:ab- 2:s:c--"},
    {"an exec drops every mapping", "1xs 1ma0 1mb1 1xt 1mc2", "1:t:--c"},
    {"a child's exec leaves its parent alone", "1xs 1ma0 1f2 2xt 2mb1", "1:s:a-- 2:t:-b-"},
    {"a new thread changes nothing", "1xs 1ma0 1t5", "1:s:a--"},
    {"only the main thread names the process", "1xs 1t5 1n5w", "1:s:---"},
    {"the main thread renames the process", "1xs 1ma0 1n1w", "1:w:a--"},
    {"a process is still there just after its exit", "1xs 1ma0 1e1", "1:s:a--"},
    {"a process that exited long ago is forgotten", "1xs 1ma0 1e1 *", "1:pid 1:---"},
    {"a process outlives one of its threads", "1xs 1ma0 1t5 1e5 *", "1:s:a--"},
    {"a process outlives its main thread", "1xs 1ma0 1t5 1e1 *", "1:s:a--"},
    {"a process ends with its last thread", "1xs 1ma0 1t5 1e1 1e5 *", "1:pid 1:---"},
    {"a process outlives a thread that was never seen", "1ma0 1e5 *", "1:pid 1:a--"},
    {"a process outlives the threads that its exec ends", "1xs 1t5 1e1 1xt 1mb0 *", "1:t:b--"},
    {"no thread from before an exec keeps a process", "1xs 1t5 1e1 1xt 1mb0 1e1 *", "1:pid 1:---"},
    {"a child outlives its parent", "1xs 1ma0 1f2 1e1 *", "1:pid 1:--- 2:s:a--"},
    {"a reused pid has nothing of its last owner", "1xs 1ma0 2xt 2mb1 2e2 1f2", "2:s:a--"},
    {"a pid is reused even if the exit was lost", "1xs 1ma0 2xt 2mb1 1f2", "2:s:a--"},
    {"a reused pid of an unknown parent starts empty", "2xt 2mb1 2e2 1f2", "2:pid 2:---"},
    {"forgetting a pid's last owner spares its new one", "1xs 1ma0 2xt 2e2 1f2 *", "2:s:a--"},
};

#define PAGE(number) (0x10000 + MEMORY_PAGE * (uint64_t)(number))

struct fixture {
    struct finder *finder;
    struct processes *processes;
};

static struct fixture machine_new(void)
{
    static const struct finder_options options;
    struct fixture machine = {0};
    assert_ok(finder_new(&options, &machine.finder));
    machine.processes =
        processes_new("made up", &arch_amd64, (struct processes_options){.finder = machine.finder});
    return machine;
}

static void machine_cleanup(struct fixture *machine)
{
    processes_free(machine->processes);
    finder_free(machine->finder);
}

static void run_others(struct processes *processes)
{
    for (uint32_t pid = 100; pid < 200; pid++) {
        processes_apply(processes, &(struct event){EVENT_FORK, pid, pid, .parent_pid = 99});
        processes_apply(processes, &(struct event){EVENT_EXIT, pid, pid});
    }
}

static void apply(struct processes *processes, const char *step)
{
    const uint32_t pid = (uint32_t)(step[0] - '0');
    const uint32_t other = (uint32_t)(step[2] - '0');
    const char path[] = {'/', step[2], '\0'};
    struct event event = {EVENT_EXIT, pid, other};
    if (step[1] == 'x')
        event = (struct event){EVENT_EXEC, pid, pid, .name = step + 2};
    else if (step[1] == 'n')
        event = (struct event){EVENT_NAME, pid, other, .name = step + 3};
    else if (step[1] == 'f' || step[1] == 't')
        event = (struct event){EVENT_FORK, step[1] == 'f' ? other : pid, other, .parent_pid = pid};
    else if (step[1] == 'm')
        event = (struct event){
            EVENT_MAP, pid, pid,
            .map = {{PAGE(step[3] - '0'), PAGE(step[3] - '0' + 1)}, PF_R | PF_X, .path = path}};
    processes_apply(processes, &event);
}

static void tell(struct processes *processes, const char *story)
{
    OWNED(heap) char *copy = copy_text(story);
    for (char *rest = copy, *step; (step = strsep(&rest, " "));) {
        if (step[0] == '*')
            run_others(processes);
        else
            apply(processes, step);
    }
}

static void leaves_the_processes_as_the_kernel_does(void **state)
{
    const struct row *row = *state;
    OWNED(machine) struct fixture machine = machine_new();
    tell(machine.processes, row->story);

    OWNED(vector) struct buffer outcome = {0};
    const uint32_t first = (uint32_t)(row->outcome[0] - '0');
    for (uint32_t pid = first; pid <= (strstr(row->outcome, "2:") ? 2 : first); pid++) {
        const struct process *process = processes_get(machine.processes, pid);
        buffer_print(&outcome, "%s%u:%s:", outcome.count ? " " : "", pid, process->name);
        for (int page = 0; page < 3; page++) {
            const struct region *region = snapshot_region_at(process->space->snapshot, PAGE(page));
            buffer_print(&outcome, "%s", region ? region->file->path + 1 : "-");
        }
    }
    assert_string_equal((char *)outcome.items, row->outcome);
}

// Whether the story gives process 2 another serial number, by which a profile tells it apart.
static bool renews_serial(const char *story)
{
    OWNED(machine) struct fixture machine = machine_new();
    tell(machine.processes, "1xs 1f2");
    const uint64_t before = processes_get(machine.processes, 2)->serial;
    tell(machine.processes, story);
    return processes_get(machine.processes, 2)->serial != before;
}

static void only_an_exec_or_a_reused_pid_makes_another_process(void **state)
{
    (void)state;
    assert_true(renews_serial("2xs"));
    assert_true(renews_serial("2e2 1f2"));
    assert_false(renews_serial("2t5 2ma0 2n2w 2e5 1xt"));
}

static void the_container_survives_a_fork_and_an_exec_but_not_a_reused_pid(void **state)
{
    (void)state;
    OWNED(machine) struct fixture machine = machine_new();
    processes_get(machine.processes, 1)->container = copy_text("abc");
    tell(machine.processes, "1f2 2xt");
    assert_string_equal(processes_get(machine.processes, 2)->container, "abc");
    tell(machine.processes, "2e2 3xs 3f2");
    assert_null(processes_get(machine.processes, 2)->container);
}

static struct process *map_plugin(struct processes *processes, uint64_t inode, int page)
{
    const struct map_event map = {
        {PAGE(page), PAGE(page + 1)}, PF_R | PF_X, .path = "/plugin", .inode = inode};
    return processes_apply(processes, &(struct event){EVENT_MAP, 1, 1, .map = map});
}

static void files_of_one_path_are_told_apart_by_their_inodes(void **state)
{
    (void)state;
    OWNED(machine) struct fixture machine = machine_new();
    map_plugin(machine.processes, 7, 0);
    map_plugin(machine.processes, 8, 1);
    struct space *space = map_plugin(machine.processes, 7, 2)->space;
    assert_ptr_not_equal(space_file_at(space, PAGE(0)), space_file_at(space, PAGE(1)));
    assert_ptr_equal(space_file_at(space, PAGE(0)), space_file_at(space, PAGE(2)));
}

static void a_file_that_is_mapped_no_more_is_freed_unless_a_stack_holds_it(void **state)
{
    (void)state;
    OWNED(machine) struct fixture machine = machine_new();
    struct process *process = map_plugin(machine.processes, 1, 0);
    struct frame frame = {.file = space_file_at(process->space, PAGE(0))};
    const struct stack stack = {.frames = {&frame, 1, 1}};
    process_hold_stack(process, &stack);
    for (uint64_t inode = 2; inode <= 1000; inode++)
        map_plugin(machine.processes, inode, 0);
    const struct snapshot *snapshot = process->space->snapshot;
    assert_in_range(snapshot->files.count, 2, 20);
    assert_in_range(snapshot->files_by_key.count, 2, 20);
    assert_int_equal(frame.file->mapped->identity.inode, 1);

    process_release_stack(process, &stack);
    process_drop_files(process, 0);
    assert_int_equal(snapshot->files.count, 1);
    assert_int_equal(space_file_at(process->space, PAGE(0))->mapped->identity.inode, 1000);
}

// No pid is as high as 2^22 + 1. The events come from a future in which /proc has been read.
static void a_live_process_whose_exit_was_lost_ages_out(void **state)
{
    (void)state;
    OWNED(machine) struct fixture machine = machine_new();
    processes_free(machine.processes);
    machine.processes =
        processes_new("made up", arch_of_host(),
                      (struct processes_options){machine.finder, .clock.is_live = true});
    const uint32_t pids[] = {(uint32_t)getpid(), (1U << 22) + 1};
    uint64_t time = engine_clock();
    for (size_t i = 0; i < COUNT_OF(pids); i++)
        processes_apply(machine.processes,
                        &(struct event){EVENT_EXEC, pids[i], pids[i], time, .name = "known"});
    for (int minute = 0; minute < 3; minute++)
        processes_apply(machine.processes,
                        &(struct event){EVENT_LOST, .time = time += UINT64_C(60000000000)});
    assert_string_equal(processes_get(machine.processes, pids[0])->name, "known");
    assert_string_equal(processes_get(machine.processes, pids[1])->name, "pid 4194305");
}

// Whether a recording's process gets this kernel's vDSO, if its own is so many pages larger.
static bool gets_own_vdso(enum which_kernel kernel, const char *build_id, uint64_t more_pages)
{
    OWNED(machine) struct fixture machine = machine_new();
    processes_free(machine.processes);
    machine.processes = processes_new("made up", arch_of_host(),
                                      (struct processes_options){machine.finder, .kernel = kernel});
    OWNED(snapshot) struct snapshot *self = NULL;
    assert_ok(process_open(getpid(), &self));
    struct range range = snapshot_region_at(self, getauxval(AT_SYSINFO_EHDR))->range;
    range.end += more_pages * MEMORY_PAGE;
    const struct map_event map = {range, PF_R | PF_X, .path = "[vdso]", .build_id = build_id};
    struct space *space =
        processes_apply(machine.processes, &(struct event){EVENT_MAP, 1, 1, .map = map})->space;
    return space_code_module(space, space_file_at(space, range.start)) != NULL;
}

static void the_vdso_of_another_kernel_is_not_taken_for_this_ones(void **state)
{
    (void)state;
    OWNED(module) struct module *own = vdso_of_this_process();
    assert_non_null(own);
    assert_true(gets_own_vdso(KERNEL_THIS, NULL, 0));
    assert_true(gets_own_vdso(KERNEL_UNKNOWN, NULL, 0));
    assert_true(gets_own_vdso(KERNEL_OTHER, own->build_id, 0));
    assert_false(gets_own_vdso(KERNEL_OTHER, NULL, 0));
    assert_false(gets_own_vdso(KERNEL_UNKNOWN, NULL, 1));
    assert_false(gets_own_vdso(KERNEL_THIS, "0123456789abcdef", 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_of_one_path_are_told_apart_by_their_inodes),
        cmocka_unit_test(a_file_that_is_mapped_no_more_is_freed_unless_a_stack_holds_it),
        cmocka_unit_test(a_live_process_whose_exit_was_lost_ages_out),
        cmocka_unit_test(the_vdso_of_another_kernel_is_not_taken_for_this_ones),
        cmocka_unit_test(only_an_exec_or_a_reused_pid_makes_another_process),
        cmocka_unit_test(the_container_survives_a_fork_and_an_exec_but_not_a_reused_pid),
    };
    return run_table(rows, leaves_the_processes_as_the_kernel_does) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
