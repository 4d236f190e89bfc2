// The stack of a first thread that comes without an auxiliary vector, as a sample's may.

#include "tests/support/test.h"

#include <elf.h>

#include "replay/stack_extent.h"
#include "snapshot/excerpt.h"

#define PID 7

static const struct range heap = {0x10000000, 0x10100000};
static const struct range stack = {0x7ffe00000000, 0x7ffe00100000};

// What is kept of a walk that stopped in its first frame.
static struct ranges extent_from(uint64_t sp, uint64_t frame_pointer)
{
    const struct arch *arch = &arch_amd64;
    OWNED(snapshot) struct snapshot *snapshot = snapshot_new("made up", arch);
    excerpt_new(snapshot);
    snapshot->pid = PID;
    snapshot_map_region(snapshot, (struct region){heap, .access = PF_R | PF_W});
    snapshot_map_region(snapshot, (struct region){stack, .access = PF_R | PF_W});
    struct thread thread = {PID};
    thread.regset[arch->registers[arch->sp].regset_word] = sp;
    thread.regset[arch->registers[arch->calls.frame_pointer].regset_word] = frame_pointer;

    struct ranges extent = {0};
    stack_extent_of_walk(snapshot, &thread, &(struct observations){0}, true, &extent);
    ranges_normalize(&extent);
    return extent;
}

static void a_walk_that_stopped_keeps_all_of_the_stack_above_it(void **state)
{
    (void)state;
    OWNED(vector) struct ranges extent = extent_from(stack.start, 0);
    assert_true(ranges_cover(&extent, stack.start, stack.end - stack.start));
}

static void one_that_stopped_in_the_heap_keeps_the_stack_that_it_left(void **state)
{
    (void)state;
    OWNED(vector) struct ranges extent = extent_from(heap.start, stack.start);
    assert_true(ranges_cover(&extent, stack.start, stack.end - stack.start));
    assert_false(ranges_cover(&extent, heap.end - 1, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_that_stopped_keeps_all_of_the_stack_above_it),
        cmocka_unit_test(one_that_stopped_in_the_heap_keeps_the_stack_that_it_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
