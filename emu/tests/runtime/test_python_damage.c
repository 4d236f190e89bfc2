// The corpus's Python cases, with one thing damaged at a time. The interpreter vouched for their
// stacks, so each result must be that stack, or else its native frames and a runtime error.

#include "tests/support/test.h"

#include "module/dynamic.h"
#include "symbols/frames.h"
#include "table/ends.h"
#include "tests/support/damage.h"

#define MOST_FRAMES 60 // The deep recursion would only take time.

// In 3.11 only its bytecode tells a generator that passes a throw() on from a loop's first frame,
// and a trimmed core has none. cli/test_python.sh cuts that list in a process.
static bool needs_bytecode(const char *name, const struct stack *stack)
{
    bool has_throw = false;
    vector_each(frame, &stack->frames)
        has_throw |=
            frame->kind == FRAME_INTERPRETED && strcmp(frame_name(frame), "cancellation") == 0;
    return has_throw && strstr(name, "debian");
}

static void damage_to_what_the_unwinder_reads_gives_no_wrong_frame(void **state)
{
    OWNED(subject) struct subject subject = {0};
    const char *name = *(const char *const *)*state;
    subject_open(name, &subject);
    struct space *space = subject.input->space;
    size_t ends[END_COUNT] = {0};
    for (size_t thread = 0; thread < space->snapshot->threads.count; thread++) {
        OWNED(vector) struct reads reads = {0};
        list_runtime_reads(&subject, thread, &reads);
        if (subject.stack.frames.count > MOST_FRAMES)
            continue;
        const size_t first_value = needs_bytecode(name, &subject.stack) ? 1 : 0;
        vector_each(read, &reads) {
            assert_int_equal(replay_damaged(&subject, thread, read->address, 0, true),
                             END_RUNTIME_UNREADABLE);
            // A number that is changed can be as good as the right one, so only pointers are.
            if (read->value % 2 || !read->value ||
                !snapshot_region_at(space->snapshot, read->value))
                continue;
            const uint64_t values[] = {0, UNMAPPED, read->value - 4096, read->address};
            for (size_t i = first_value; i < COUNT_OF(values); i++)
                ends[replay_damaged(&subject, thread, read->address, values[i], false)]++;
        }
    }
    assert_true(ends[END_RUNTIME_CORRUPT] > 20 && ends[END_RUNTIME_UNREADABLE] > 20);
}

// The unwinder's first word says whether the interpreter has made its key for threads, and has the
// key in its upper half.
static void a_loop_in_a_thread_with_no_state_is_an_error(void **state)
{
    OWNED(subject) struct subject subject = {0};
    OWNED(vector) struct reads reads = {0};
    subject_open(*(const char *const *)*state, &subject);
    list_runtime_reads(&subject, 0, &reads);
    const uint64_t word = reads.items ? reads.items[0].address : 0;
    const uint64_t unused_key = UINT64_C(7) << 32;
    assert_int_equal(replay_damaged(&subject, 0, word, 0, false), END_RUNTIME_CORRUPT);
    assert_int_not_equal(replay_damaged(&subject, 0, word, unused_key | 1, false), END_COMPLETE);
    assert_in_range(subject.damage->read_count, 1, MAX_FRAMES); // The key is asked for only once.
}

#define LOOP "_PyEval_EvalFrameDefault"
#define LONGEST_OPENING 512

// Takes the thread back to its innermost evaluation loop. Gives that frame, and the address of the
// first word that the unwinder reads in it for the runtime, which is the cframe's Python frame.
static struct frame return_to_loop(struct subject *subject, struct thread *thread, uint64_t *word)
{
    const struct arch *arch = subject->input->space->arch;
    const struct observations *observations = replayer_observations(subject->replayer);
    const struct observation *seen = observations->items;
    for (; seen->type != RECORD_RULE || strcmp(frame_name(&seen->frame) ?: "", LOOP) != 0; seen++) {
        for (uint8_t i = 0; seen->type == RECORD_STEP && i <= arch->pc; i++)
            thread->regset[arch->registers[i].regset_word] = seen->step.registers.value[i];
    }
    const struct frame loop = seen->frame;
    for (seen = observations->items;
         seen->type != RECORD_READ || !seen->read.is_for_runtime ||
         seen->read.address - thread_register(thread, arch, arch->sp) >= MEMORY_PAGE;
         seen++) {
    }
    *word = seen->read.address;
    return loop;
}

// Whether the frames after the first are those that the case has after the frame `below`.
static bool goes_on_as_after(const struct stack *stack, const struct strings *lines,
                             const struct frame *below)
{
    OWNED(heap) char *last = frame_text(below);
    size_t next = 0;
    while (strcmp(lines->items[next++], last) != 0) {
    }
    bool is_same = stack->frames.count == 1 + lines->count - next;
    for (size_t i = 1; is_same && i < stack->frames.count; i++) {
        OWNED(heap) char *text = frame_text(&stack->frames.items[i]);
        is_same = strcmp(text, lines->items[next++]) == 0;
    }
    return is_same;
}

// A loop lists its cframe some instructions before it fills it in. There, and only there, rubbish
// in it means that the loop runs no frame yet.
static void a_loop_that_is_starting_has_the_frames_of_those_outside_it(void **state)
{
    (void)state;
    OWNED(subject) struct subject subject = {0};
    subject_open("arm64/python-debian", &subject);
    const struct space *space = subject.input->space;
    const size_t index = 2;
    assert_int_equal(replay_checked(&subject, index), END_COMPLETE);
    struct thread thread = space->snapshot->threads.items[index];
    const struct frame loop = return_to_loop(&subject, &thread, &subject.damage->address);
    subject.damage->value = UNMAPPED;
    assert_ok(replay_thread(subject.replayer, &thread, &subject.stack));
    assert_int_equal(subject.stack.end, END_RUNTIME_UNREADABLE);

    struct range code;
    assert_true(module_export(loop.file->module, LOOP, &code));
    size_t complete = 0;
    for (uint64_t at = code.start; at < code.start + LONGEST_OPENING; at += sizeof(uint32_t)) {
        thread.regset[space->arch->registers[space->arch->pc].regset_word] =
            at + (loop.address - loop.elf_address);
        assert_ok(replay_thread(subject.replayer, &thread, &subject.stack));
        if (subject.stack.end != END_COMPLETE)
            continue;
        complete++;
        assert_true(goes_on_as_after(
            &subject.stack, &subject.input->test_case->expected.items[index].lines, &loop));
    }
    assert_in_range(complete, 1, LONGEST_OPENING / sizeof(uint32_t) / 2);
}

int main(void)
{
    static const char *const cases[] = {"amd64/python-3.10", "arm64/python-debian",
                                        "amd64/python-3.12", "arm64/python-3.13"};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_that_is_starting_has_the_frames_of_those_outside_it)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_table(cases, damage_to_what_the_unwinder_reads_gives_no_wrong_frame) +
           run_table(cases, a_loop_in_a_thread_with_no_state_is_an_error);
}
