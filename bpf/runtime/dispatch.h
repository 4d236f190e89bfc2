// Where a walk enters and leaves each runtime of list.h.

#pragma once

#include "go_labels.h"
#include "hotspot.h"
#include "jit.h"
#include "perl.h"
#include "php.h"
#include "python.h"
#include "ruby.h"
#include "v8.h"

// Has the runtime that a rule names move the walk from the frame in hand to its caller.
INLINE enum end step_in_runtime(struct walk *walk, const struct rule *rule,
                                struct trace_frame *frame)
{
#define STEP(NAME, name, rows, has_data, steps, ...) \
    steps(if (rule->kind == RULE_##NAME) {           \
        walk->runtime = RUNTIME_##NAME;              \
        ENTER(walk, NAME, name);                     \
        return step_##name(walk, frame);             \
    })
    RUNTIMES(STEP)
#undef STEP
    return END_CORRUPT_TABLE;
}

// Adds what the host will need to finish a pending walk, but not find in a copy of its stack.
INLINE void foretell_runtime_frames(struct walk *walk)
{
    foretell_v8_frames(walk);
}

// The host finishes a pending walk from a copy that lacks the heap. So now is the time for the
// frames of any interpreter that the walk has yet to meet. Its registers are the best that there
// are.
FUNCTION int meet_all_interpreters(struct walk *walk)
{
    REQUIRE(walk, 0);
    for (uint32_t program = PROGRAM_WALK + 1; program < PROGRAM_REPORT; program++) {
        const struct interpreter_key key = {walk->trace.pid, program};
        const struct mapping *mapping = bpf_map_lookup_elem(&interpreters, &key);
        if (!mapping)
            continue;
        walk->mapping = *mapping;
        if (!(walk->programs_due & 1U << program))
            meet(walk, program);
        note_pinned(walk, mapping->first + mapping->pinning_offset);
    }
    return 0;
}

// The program that follows `done`: the next interpreter's that is due, with walk->mapping set for
// it, or else the report.
INLINE enum program next_program(struct walk *walk, enum program done)
{
    for (uint32_t program = done + 1; program < PROGRAM_REPORT; program++) {
        if (walk->programs_due & ~walk->programs_done & 1U << program) {
            walk->mapping = walk->met[program].mapping;
            walk->interpreting.pinned = walk->met[program].pinned;
            return program;
        }
    }
    return PROGRAM_REPORT;
}

// Memos last for about a second. Walks in replay have no time, and each starts afresh.
INLINE void enter_interpreter(struct walk *walk, uint32_t runtime)
{
    walk->runtime = runtime;
    struct interpreting *interpreting = &walk->interpreting;
    interpreting->first_frame = walk->interpreted_count;
    interpreting->epoch = config.replay ? interpreting->epoch + 1 : walk->trace.time >> 30;
}

// Takes the end that an interpreter's program came to, and gives the program that follows it.
// Interpreted frames are sent only if all are there. An error of the native walk takes precedence.
INLINE enum program leave_interpreter(struct walk *walk, enum program done, enum end end)
{
    if (end == END_COMPLETE) {
        walk->trace.flags |= TRACE_INTERPRETED;
        walk->programs_done |= 1U << done;
        return next_program(walk, done);
    }
    walk->interpreted_count = walk->interpreting.first_frame;
    walk->trace.flags &= (uint16_t)~TRACE_INTERPRETED;
    if (walk->trace.end == END_COMPLETE)
        walk->trace.end = end;
    return PROGRAM_REPORT;
}
