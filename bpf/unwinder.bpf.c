// The unwinder's programs. TARGET_HEADER names the architecture whose stacks they walk.
//
//     on_sample or on_switch  ->  walk_native  ->  [each interpreter met]  ->  report_trace
//
// Each arrow is a tail call.

#include "start.h"
#include "step.h"

#include "runtime/dispatch.h"

// A return address of 0 is a bottom only where code is seen to leave one: beneath the first
// function of a coroutine, or at the initial stack pointer. walk->mapping is still that of the last
// frame.
FUNCTION enum end end_at_zero(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    uint64_t last = walk->trace.frame_count - 1;
    OPAQUE(last);
    if (last >= MAX_FRAMES)
        return END_ZERO_RETURN_ADDRESS;
    const struct site_key key = {walk->trace.pid, .returns_to_zero = true,
                                 walk->trace.frames[last].address, walk->mapping.table};
    const struct site *site = bpf_map_lookup_elem(&sites, &key);
    const struct rule *rule = site ? array_element(&rules, site->rule) : NULL;
    if (rule && rule->end == END_COMPLETE)
        return END_COMPLETE;

    TRY(find_mapping(walk, walk->registers.value[SP]));
    if (walk->mapping.is_stack_start)
        return END_COMPLETE;
    walk->word = key.code;
    return site || !key.code ? END_ZERO_RETURN_ADDRESS : request(walk, REQUEST_ZERO, key.address);
}

// Adds the frame in hand to the trace, and moves to its caller.
FUNCTION enum end unwind_frame(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);

    // A call can be a function's last instruction, so a return address is looked up one byte back.
    const uint64_t pc = walk->registers.value[PC];
    const uint64_t address = walk->exact ? pc : pc - 1;
    if (!walk->exact && pc == 0)
        return end_at_zero(walk);
    TRY(find_mapping(walk, address));
    if (!walk->mapping.is_code && !walk->exact)
        return END_BAD_RETURN_ADDRESS;

    uint64_t index = walk->trace.frame_count;
    OPAQUE(index);
    if (index >= MAX_FRAMES)
        return END_TRUNCATED;
    struct trace_frame *frame = &walk->trace.frames[index];
    *frame = (struct trace_frame){address, walk->mapping.id, walk->exact ? FRAME_EXACT : 0,
                                  walk->registers.value[SP] % (1U << FRAME_SP_BITS)};
    walk->trace.frame_count++;
    walk->counts[COUNTER_FRAMES]++;

    if (walk->mapping.pinning_size)
        note_pinned(walk, address);
    TRY(find_rule(walk, address));
    const struct rule *rule = array_element(&rules, walk->rule);
    REQUIRE(rule, END_CORRUPT_TABLE);
    if (rule_is_for_runtime(rule))
        return step_in_runtime(walk, rule, frame);
    if (rule->flags & RULE_SIGCONTEXT)
        frame->flags |= FRAME_TRAMPOLINE;
    explain_rule(walk, frame);
    if (!walk->mapping.is_code && !arrived_by_call(walk))
        return END_NO_MAPPING;
    if (HAS_VG && rule->flags & RULE_SCALABLE)
        TRY(load_vg(walk));
    if (rule->kind == RULE_STEP)
        return apply_rule(walk, rule);
    return rule->end != END_NONE && rule->end < END_COUNT ? rule->end : END_CORRUPT_TABLE;
}

// The body of bpf_loop, which stops at 1.
INLINE long unwind_next_frame(uint32_t iteration, void *argument)
{
    (void)iteration;
    struct walk *walk = *(struct walk **)argument;
    walk->trace.end = unwind_frame(walk);
    return walk->trace.end != END_NONE;
}

// Does not return unless the program is missing; then the frames so far are still reported.
INLINE int continue_in(void *context, struct walk *walk, enum program program)
{
    bpf_tail_call(context, &programs, program);
    walk->trace.end = END_TAIL_CALL_FAILED;
    report(walk);
    return 0;
}

INLINE int begin(void *context, enum trace_flag flags)
{
    if (config.cgroup && !is_in_cgroup())
        return 0;
    struct walk *walk = array_element(&walks, 0);
    REQUIRE(walk, 0);
    walk->trace.time = config.replay ? 0 : bpf_ktime_get_ns();
    walk->trace.flags = (uint16_t)flags;
    reset(walk);
    walk->trace.end = config.replay ? start_from_replay(walk) : start_from_sample(walk, context);
    if (config.pid_namespace && !walk->trace.pid) // The host cannot see this task.
        return 0;
    return continue_in(context, walk, walk->trace.end ? PROGRAM_REPORT : PROGRAM_WALK);
}

PROGRAM(on_sample)
{
    return !config.ticks_a_sample || is_chosen_tick() ? begin(context, 0) : 0;
}

// Runs as a thread leaves its processor. One that is only preempted, or is dead, is not blocked.
PROGRAM(on_switch)
{
    if (!config.off_cpu_limit)
        return 0;
    const struct task_struct *task = bpf_get_current_task_btf();
    if (task->__state == 0 || task->__state == TASK_DEAD ||
        bpf_get_prandom_u32() > config.off_cpu_limit)
        return 0;
    return begin(context, TRACE_OFF_CPU);
}

PROGRAM(walk_native)
{
    struct walk *walk = array_element(&walks, 0);
    REQUIRE(walk, 0);
    walk->first_sp = walk->stack_entered_at = walk->registers.value[SP];
    walk->known_when_exact = walk->registers.known;
    // One turn more than there is room for frames, to tell a full trace from a truncated one.
    struct walk *argument = walk;
    bpf_loop(MAX_FRAMES + 1, unwind_next_frame, &argument, 0);
    if (is_pending(walk) && config.replay)
        return continue_in(context, walk, PROGRAM_REPORT);
    if (is_pending(walk))
        meet_all_interpreters(walk);
    return continue_in(context, walk, next_program(walk, PROGRAM_WALK));
}

#define INTERPRETER(NAME, name, rows, has_data, steps, interprets, ...)                  \
    interprets(PROGRAM(walk_##name) {                                                    \
        struct walk *walk = array_element(&walks, 0);                                    \
        REQUIRE(walk, 0);                                                                \
        enter_interpreter(walk, RUNTIME_##NAME);                                         \
        ENTER(walk, NAME, name);                                                         \
        const enum end end = gather_##name(walk);                                        \
        return continue_in(context, walk, leave_interpreter(walk, PROGRAM_##NAME, end)); \
    })
RUNTIMES(INTERPRETER)

// Appends the kernel's frames. A sample taken in user code has none.
INLINE void add_kernel_frames(void *context, struct walk *walk)
{
    uint64_t index = walk->trace.frame_count;
    OPAQUE(index);
    if (index > MAX_FRAMES)
        return;
    const int64_t size =
        bpf_get_stack(context, &walk->trace.frames[index], MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);
    walk->trace.kernel_count = size > 0 ? (uint16_t)((uint64_t)size / sizeof(uint64_t)) : 0;
}

PROGRAM(report_trace)
{
    struct walk *walk = array_element(&walks, 0);
    REQUIRE(walk, 0);
    if (wants_copy(walk) && start_from_sample(walk, context) == END_NONE) {
        copy_start(walk, walk->registers.value[SP]);
        if (!config.copies_failures)
            copy_for_replay(walk, walk->registers.value[SP], top_of_own_stack(walk));
        if (is_pending(walk)) {
            copy_page(walk, walk->trace.fault);
            foretell_runtime_frames(walk);
        }
        if (config.copies_failures && !is_pending(walk)) {
            reset(walk);
            walk->trace.flags &= (uint16_t)~TRACE_INTERPRETED;
            return continue_in(context, walk, PROGRAM_WALK);
        }
    }
    if (is_copying(walk))
        copy_stacks(walk, walk->registers.value[SP], top_of_own_stack(walk));
    if (!config.replay)
        add_kernel_frames(context, walk);
    report(walk);
    return 0;
}
