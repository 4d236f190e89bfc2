// Generated code has no tables, so the host gives a rule for each address that a walk meets in it.
// Such rules rest on less than unwind data does, and each step is checked.

#pragma once

#include "../step.h"

// No frame is larger; no thread's whole stack is, by default.
#define LARGEST_FRAME (8U << 20)

// Whether the word at an address on the stack points into code, just after a call.
INLINE bool holds_return_address(struct walk *walk, uint64_t address)
{
    if (!read_word(walk, address))
        return false;
    const uint64_t candidate = walk->word & ~walk->pac_mask;
    const struct mapping *mapping = look_up_mapping(walk, candidate);
    // In a profile the host describes code as it is mapped, and is asked only if a call suggests
    // that it is late. Most words that point into no code are data.
    if (!mapping && candidate &&
        (config.replay ||
         (read_word(walk, candidate - 8) && call_at_end_of(walk->word) != CALL_NONE)))
        walk->trace.end = request(walk, REQUEST_MAPPING, candidate);
    if (!mapping || !mapping->is_code)
        return false;
    // Code that cannot be read may well be a call.
    return !read_word(walk, candidate - 8) || call_at_end_of(walk->word) != CALL_NONE;
}

// Sets walk->rule, and what walk->runtimes.jit has of the frame in hand.
FUNCTION enum end choose_generated_rule(struct walk *walk, uint64_t address)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct site *site = find_site(walk, address);
    REQUIRE(site, END_RULE_PENDING);

    bool holds = true;
    if (site->condition == SITE_IF_SP_IS_EXACT)
        holds = walk->runtimes.jit.inexact_sp_at != walk->trace.frame_count;
    walk->trace.end = END_NONE;
    if (site->condition == SITE_IF_FRAMELESS ||
        (site->condition == SITE_IF_IN_LOOP && site->top >= 0))
        holds = holds_return_address(walk, displace(walk->registers.value[SP], site->top));
    walk->rule = holds ? site->rule : site->chain_rule;
    walk->runtimes.jit.gives_exact_sp = holds && site->gives_exact_sp;
    walk->runtimes.jit.is_in_loop = holds && site->condition == SITE_IF_IN_LOOP;
    walk->runtimes.jit.offset = site->offset;
    walk->runtimes.jit.stamp = site->stamp;
    return walk->trace.end;
}

// Whether walk->rule, as choose_generated_rule left it, gives a plausible frame.
FUNCTION enum end check_frame(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct rule *rule = array_element(&rules, walk->rule);
    REQUIRE(rule, END_CORRUPT_TABLE);
    if (rule->kind < RULE_STEP)
        return END_ANONYMOUS_CODE;

    const uint64_t sp = walk->registers.value[SP];
    if (find_cfa(walk, &rule->cfa) != END_NONE || walk->cfa % 8 != 0 ||
        walk->cfa - sp > LARGEST_FRAME)
        return END_BAD_FRAME_POINTER;
    if (!walk->runtimes.jit.gives_exact_sp)
        walk->runtimes.jit.inexact_sp_at = (uint32_t)walk->trace.frame_count + 1;
    return END_NONE;
}

// Native code reaches generated code only by a call through a pointer. A record that was left by
// anything else is that of a native frame further out, and following it would skip the ones
// between.
FUNCTION enum end check_caller(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const uint64_t pc = walk->registers.value[PC];
    TRY(pc ? find_mapping(walk, pc - 1) : END_BAD_FRAME_POINTER);
    if (!walk->mapping.is_code)
        return END_BAD_FRAME_POINTER;
    TRY(find_rule(walk, pc - 1));
    const struct rule *rule = array_element(&rules, walk->rule);
    REQUIRE(rule, END_CORRUPT_TABLE);
    if (rule->kind == RULE_JIT || rule->kind == RULE_V8 || walk->runtimes.jit.gives_exact_sp)
        return END_NONE;
    if (read_word(walk, pc - 8) && call_at_end_of(walk->word) != CALL_INDIRECT)
        return END_BAD_FRAME_POINTER;
    return RECORD_IS_AT_TOP ? END_NONE : END_ANONYMOUS_CODE;
}

INLINE enum end step_jit(struct walk *walk, struct trace_frame *frame)
{
    TRY(choose_generated_rule(walk, frame->address));
    if (walk->runtimes.jit.is_in_loop)
        frame->flags |= FRAME_AS_LOOP;
    explain_rule(walk, frame);
    TRY(check_frame(walk));
    TRY(step_by_rule(walk));
    return check_caller(walk);
}
