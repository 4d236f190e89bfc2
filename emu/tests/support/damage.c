#include "tests/support/damage.h"

#include <inttypes.h>

#include "symbols/frames.h"
#include "table/ends.h"

static enum presence damaged_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    struct damage *damage = (struct damage *)memory;
    damage->read_count++;
    const enum presence presence = damage->beneath->read(damage->beneath, address, out, size);
    if (damage->address - address >= size)
        return presence;
    memcpy((uint8_t *)out + (damage->address - address), &damage->value,
           smaller(sizeof damage->value, address + size - damage->address));
    return damage->is_lost ? MEMORY_LOST : presence;
}

static void damaged_free(struct memory *memory)
{
    struct damage *damage = (struct damage *)memory;
    damage->beneath->free(damage->beneath);
    free(damage);
}

void subject_cleanup(struct subject *subject)
{
    stack_cleanup(&subject->stack);
    replayer_free(subject->replayer);
    input_free(subject->input);
}

void subject_open(const char *name, struct subject *out)
{
    OWNED(heap) char *path = format(SOURCE_DIR "/testdata/%s.json", name);
    static const struct input_options options;
    assert_ok(input_open(path, &options, &out->input));
    struct space *space = out->input->space;
    out->damage = NEW(struct damage);
    *out->damage =
        (struct damage){{damaged_read, damaged_free}, space->snapshot->memory, .address = 0};
    space->snapshot->memory = &out->damage->memory;
    assert_ok(replayer_new(space, &(struct replay_options){.explain = true, .runtime_frames = true},
                           &out->replayer));
}

enum end replay_checked(struct subject *subject, size_t thread)
{
    const struct stack *stack = &subject->stack;
    assert_ok(replay_thread(subject->replayer,
                            &subject->input->space->snapshot->threads.items[thread],
                            &subject->stack));
    if (stack->end != END_COMPLETE && subject->is_compiled)
        return stack->end;
    size_t next = 0;
    vector_each(line, &subject->input->test_case->expected.items[thread].lines) {
        if (stack->end != END_COMPLETE && line_is_runtime_frame(*line))
            continue;
        OWNED(heap)
        char *text = next < stack->frames.count ? frame_text(&stack->frames.items[next++])
                                                : copy_text("nothing");
        if (strcmp(text, *line) != 0)
            fail_msg("with [%#" PRIx64 "] = %#" PRIx64 ", thread %zu has %s for %s, and ends in %s",
                     subject->damage->address, subject->damage->value, thread, text, *line,
                     end_name(stack->end));
    }
    assert_int_equal(next, stack->frames.count);
    return stack->end;
}

void list_runtime_reads(struct subject *subject, size_t thread, struct reads *out)
{
    assert_int_equal(replay_checked(subject, thread), END_COMPLETE);
    vector_each(seen, replayer_observations(subject->replayer)) {
        if (seen->type == RECORD_READ && seen->read.is_for_runtime)
            vector_push(out, seen->read);
    }
}

enum end replay_damaged(struct subject *subject, size_t thread, uint64_t address, uint64_t value,
                        bool is_lost)
{
    struct damage *damage = subject->damage;
    *damage = (struct damage){damage->memory, damage->beneath, address, value, is_lost};
    const enum end end = replay_checked(subject, thread);
    damage->address = 0;
    return end;
}
