// The corpus's cases of Ruby, PHP and Perl, with one word damaged at a time. The runtime
// vouched for their stacks, so each result must be that stack, or else its native frames and an
// error.

#include "tests/support/damage.h"

#include "symbols/frames.h"

#define PHP_FRAME_PREVIOUS 48

#define MOST_READS 250 // Of one thread. The rest of a deep recursion would only take time.

static void damage_to_what_the_unwinder_reads_gives_no_wrong_frame(void **state)
{
    OWNED(subject) struct subject subject = {0};
    subject_open(*(const char *const *)*state, &subject);
    const struct snapshot *snapshot = subject.input->space->snapshot;
    size_t errors = 0;
    for (size_t thread = 0; thread < snapshot->threads.count; thread++) {
        OWNED(vector) struct reads reads = {0};
        list_runtime_reads(&subject, thread, &reads);
        const size_t stride = 1 + reads.count / MOST_READS;
        for (size_t i = 0; i < reads.count; i += stride) {
            const struct read_record *read = &reads.items[i];
            errors += replay_damaged(&subject, thread, read->address, 0, true) != END_COMPLETE;
        }
    }
    assert_true(errors > 100);
}

// A word that is changed may be as good as the right one, so only the native frames are sure.
static void changed_words_leave_the_native_stack(void **state)
{
    OWNED(subject) struct subject subject = {0};
    OWNED(vector) struct reads reads = {0};
    OWNED(stack) struct stack native = {0};
    subject_open(*(const char *const *)*state, &subject);
    list_runtime_reads(&subject, 0, &reads);
    stack_copy_native(&native, &subject.stack);
    OWNED(hash_map) struct hash_map seen = {0};
    size_t errors = 0;
    vector_each(read, &reads) {
        if (seen.count == MOST_READS || !hash_map_add(&seen, &read->address, sizeof read->address))
            continue;
        const uint64_t values[] = {0, UINT64_MAX, read->value - 1, read->address};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            subject.damage->address = read->address;
            subject.damage->value = values[i];
            assert_ok(replay_thread(subject.replayer, subject.input->space->snapshot->threads.items,
                                    &subject.stack));
            errors += subject.stack.end != END_COMPLETE;
            stack_keep_native(&subject.stack);
            subject.stack.end = END_COMPLETE;
            assert_true(stack_equals(&subject.stack, &native));
        }
    }
    assert_true(errors > 50);
}

// Between two frames, the list may start with any of them. The loop's registers then match none.
static void a_php_list_that_starts_further_out_has_the_frames_from_there(void **state)
{
    (void)state;
    OWNED(subject) struct subject subject = {0};
    OWNED(vector) struct reads reads = {0};
    subject_open("arm64/php", &subject);
    list_runtime_reads(&subject, 0, &reads);
    const uint64_t head = reads.items ? reads.items[0].address : 0;
    const uint64_t leaf = reads.items ? reads.items[0].value : 0;
    uint64_t frame = leaf;
    for (size_t i = 0; i < 3; i++) // Past posix_kill, park and one recurse.
        assert_true(
            space_read(subject.input->space, frame + PHP_FRAME_PREVIOUS, &frame, sizeof frame));
    subject.damage->address = head;
    subject.damage->value = frame;
    assert_ok(replay_thread(subject.replayer, subject.input->space->snapshot->threads.items,
                            &subject.stack));
    assert_int_equal(subject.stack.end, END_COMPLETE);
    assert_text(frame_text(&subject.stack.frames.items[2]), "Données\\recurse+0 in /corpus/php:0");
}

int main(void)
{
    static const char *const cases[] = {"amd64/ruby", "amd64/ruby-4.0", "arm64/php", "arm64/perl",
                                        "amd64/perl-unthreaded"};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_php_list_that_starts_further_out_has_the_frames_from_there)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_table(cases, damage_to_what_the_unwinder_reads_gives_no_wrong_frame) +
           run_table(cases, changed_words_leave_the_native_stack);
}
