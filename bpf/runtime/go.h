// Following Go from one stack to another.
//
// A thread (m) runs a goroutine (m.curg) on that one's stack, and the runtime and C code on a
// system stack, which belongs to a pseudo-goroutine (m.g0). Whichever is left has its stack pointer
// saved in its g.sched. Each function here only moves the stack pointer; the rule then goes on as
// any does.

#pragma once

#include "../step.h"

#define GO_G ON_TARGET(14, 28)                // The register that has the running goroutine.
#define GO_G_IS_A_COPY ON_TARGET(true, false) // Of a thread-local variable.
#define GO_FIRST_ARGUMENT \
    ON_TARGET(0, 8) // Of an assembly function, from its caller's stack pointer.
#define GO_OUTER_SYSTEM_SP ON_TARGET(0, 16) // In cgocallback's frame.

// Reads a word into walk->word, and leaves the window on the stack.
FUNCTION enum end read_go_field(struct walk *walk, uint64_t address)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    walk->counts[COUNTER_SMALL_READS]++;
    const bool succeeded = read_process(walk, &walk->word, sizeof walk->word, address);
    explain_read(walk, address, succeeded);
    if (succeeded)
        return END_NONE;
    walk->trace.fault = address;
    return END_RUNTIME_UNREADABLE;
}

// The same as an expression. If the word cannot be read, the calling function returns an error.
#define GO_FIELD(address)                  \
    ({                                     \
        TRY(read_go_field(walk, address)); \
        walk->word;                        \
    })

// Sets m and g0 from any of the thread's goroutines. An m counts only if its g0 points back to it.
FUNCTION enum end find_m_of(struct walk *walk, uint64_t g)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct go_walk *go = &walk->runtimes.go;
    go->m = GO_FIELD(g + GO_G_M);
    go->g0 = GO_FIELD(go->m + GO_M_G0);
    return GO_FIELD(go->g0 + GO_G_M) == go->m ? END_NONE : END_RUNTIME_CORRUPT;
}

// `g` is what the register has, or 0 if that is lost. x86-64 assembly is free to use it for
// anything, and then only thread-local storage has the goroutine.
INLINE enum end find_m(struct walk *walk, uint64_t g)
{
    const enum end end = find_m_of(walk, g);
    if (end == END_NONE || !GO_G_IS_A_COPY)
        return end;
    const struct runtime_data *data = find_runtime(walk);
    REQUIRE(data, END_RUNTIME_PENDING);
    walk->word = (uint64_t)data->go.g_offset;
    if (data->go.g_offset_address)
        TRY(read_go_field(walk, data->go.g_offset_address));
    if (!walk->word || !walk->tls_base)
        return end;
    return find_m_of(walk, GO_FIELD(walk->tls_base + walk->word));
}

// Puts the goroutine's saved stack pointer into walk->word. While its stack is being moved, that
// and the stack's bounds disagree for a moment.
INLINE enum end find_goroutine_sp(struct walk *walk)
{
    const uint64_t curg = walk->runtimes.go.curg;
    if (!curg)
        return END_RUNTIME_CORRUPT;
    const uint64_t low = GO_FIELD(curg + GO_G_STACK_LO);
    const uint64_t high = GO_FIELD(curg + GO_G_STACK_HI);
    TRY(read_go_field(walk, curg + GO_G_SCHED + GO_GOBUF_SP));
    return low < walk->word && walk->word <= high ? END_NONE : END_RUNTIME_CORRUPT;
}

// mcall and morestack start the system stack afresh and never return. Once the thread has let the
// goroutine go, that may be running elsewhere, and they are the bottom. dropg clears curg.m first.
INLINE enum end go_to_saved(struct walk *walk)
{
    const struct go_walk *go = &walk->runtimes.go;
    if (!go->curg)
        return END_COMPLETE;
    const uint64_t its_m = GO_FIELD(go->curg + GO_G_M);
    TRY(find_goroutine_sp(walk)); // Zeros are no goroutine that has been let go.
    if (its_m != go->m)
        return its_m ? END_RUNTIME_CORRUPT : END_COMPLETE;
    walk->registers.value[SP] = go->curg + GO_G_SCHED;
    return END_NONE;
}

// cgocallback has a frame on each stack. The one on the goroutine's leads past the C frames, so the
// walk takes the other. Callbacks nest, and each keeps the system stack pointer of the one before.
INLINE enum end go_to_system(struct walk *walk, const struct rule *rule)
{
    struct go_walk *go = &walk->runtimes.go;
    if (!(go->progress & GO_SAW_CALLBACK))
        go->system_sp = GO_FIELD(go->g0 + GO_G_SCHED + GO_GOBUF_SP);
    const uint64_t here = walk->registers.value[SP];
    const uint64_t there = go->system_sp;
    const uint64_t frame_size = (uint32_t)rule->cfa.offset;

    // Its second argument points into the C caller's frame, and it passes that on. If the two
    // differ, a callback is just starting or ending, or a panic has dropped the C frames.
    const uint64_t second_argument = GO_FIRST_ARGUMENT + sizeof(uint64_t);
    const uint64_t passed_on = GO_FIELD(here + second_argument);
    if (GO_FIELD(there + frame_size + second_argument) != passed_on)
        return END_STACK_SWITCH;

    go->system_sp = GO_FIELD(there + GO_OUTER_SYSTEM_SP);
    go->goroutine_sp = here + frame_size;
    go->progress = GO_SAW_CALLBACK;
    walk->registers.value[SP] = there;
    return END_NONE;
}

FUNCTION enum end follow_go_switch(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct rule *rule = array_element(&rules, walk->rule);
    REQUIRE(rule, END_CORRUPT_TABLE);
    struct go_walk *go = &walk->runtimes.go;
    if (rule->runtime.action == GO_SCHEDULE) {
        go->progress |= GO_SAW_SCHEDULER;
        return END_NONE;
    }
    if (rule->runtime.action == GO_TO_SAVED && go->progress & GO_SAW_SCHEDULER)
        return END_COMPLETE;

    // The first switch finds the thread.
    if (!(go->progress & (GO_ON_GOROUTINE | GO_SAW_CALLBACK))) {
        const enum end lost = load_register(walk, GO_G);
        const enum end end = find_m(walk, lost ? 0 : walk->word);
        if (end != END_NONE)
            return end == END_RUNTIME_PENDING ? end : lost ?: end;
        go->curg = GO_FIELD(go->m + rule->runtime.argument);
    }
    if (rule->runtime.action == GO_TO_SYSTEM)
        return go_to_system(walk, rule);

    if (go->progress & GO_ON_GOROUTINE)
        return END_RUNTIME_CORRUPT;
    go->progress |= GO_ON_GOROUTINE;
    if (rule->runtime.action == GO_TO_SAVED)
        return go_to_saved(walk);
    if (!(go->progress & GO_SAW_CALLBACK)) {
        TRY(find_goroutine_sp(walk));
        go->goroutine_sp = walk->word;
    }
    walk->registers.value[SP] = go->goroutine_sp;
    return END_NONE;
}

INLINE enum end step_go(struct walk *walk, const struct trace_frame *frame)
{
    explain_rule(walk, frame);
    TRY(follow_go_switch(walk));
    return step_by_rule(walk);
}
