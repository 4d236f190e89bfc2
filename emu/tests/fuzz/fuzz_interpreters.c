// An interpreter's structures, and the descriptions that are made of them. A byte picks a case of
// the corpus, and another a thread. Two pick one of the words that the unwinder reads for the
// runtime, and eight are bits to flip in it. The rest is a description, and its last four a
// position in that.

#include "base/hash_map.h"
#include "symbols/frames.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/damage.h"

static const char *const names[] = {
    "amd64/python-3.10", "arm64/python-debian", "amd64/python-3.15",    "amd64/ruby",
    "arm64/php",         "arm64/perl",          "amd64/perl-unthreaded"};

static void require_printable(const struct source_place *place)
{
    require(!strchr(place->function, '\033') && !strchr(place->file, '\033'));
}

static void describe(struct runtime *runtime, struct reader input)
{
    static uint64_t id;
    const struct reader description = read_part(&input, align_down(reader_left(&input), 8));
    const struct interpreted_frame frame = {id += 2, read_u32(&input)};
    const struct source_place *place = NULL;
    if (runtime->ops->learn(runtime, frame.code, description) == END_NONE &&
        runtime->ops->interpret(runtime, &frame, &place) == END_NONE)
        require_printable(place);
}

static const struct reads *reads_of(struct subject *subject, size_t thread)
{
    static struct hash_map known = {.value_size = sizeof(struct reads)};
    const uint64_t key[] = {(uintptr_t)subject, thread};
    struct reads *reads = hash_map_find(&known, key, sizeof key);
    if (!reads) {
        reads = hash_map_insert(&known, key, sizeof key);
        list_runtime_reads(subject, thread, reads);
    }
    return reads;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct subject subjects[COUNT_OF(names)];
    struct reader input = reader_of(data, size, 0);
    const size_t which = read_u8(&input) % COUNT_OF(names);
    struct subject *subject = &subjects[which];
    if (!subject->input)
        subject_open(names[which], subject);
    const __auto_type threads = &subject->input->space->snapshot->threads;
    const size_t thread = read_u8(&input) % threads->count;
    const struct reads *reads = reads_of(subject, thread);
    const size_t index = read_u16(&input);
    const uint64_t bits = read_u64(&input);
    if (!reads->count)
        return 0;

    subject->damage->address = reads->items[index % reads->count].address;
    subject->damage->value = reads->items[index % reads->count].value ^ bits;
    require(!failed(replay_thread(subject->replayer, &threads->items[thread], &subject->stack)));
    subject->damage->address = 0;
    vector_each(frame, &subject->stack.frames)
        require(!strchr(frame_name(frame) ?: "", '\033'));
    vector_each(runtime, &subject->input->space->runtimes) {
        if ((*runtime)->ops->learn)
            describe(*runtime, input);
    }
    return 0;
}
