// HotSpot's code has no tables. The host reads the JVM's own records of it, and gives a rule for
// each address that a walk meets.

#pragma once

#include "interpreted.h"

// Sets walk->rule.
FUNCTION enum end choose_java_rule(struct walk *walk, uint64_t address)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct site *site = find_site(walk, address);
    REQUIRE(site, END_RULE_PENDING);
    walk->rule = site->rule;
    walk->runtimes.hotspot.offset = site->offset;
    walk->trace.flags |= TRACE_INTERPRETED;
    return END_NONE;
}

INLINE enum end note_interpreted(struct walk *walk, uint64_t bytecode_register)
{
    uint32_t live = 0;
    if (walk->exact && load_register(walk, bytecode_register) == END_NONE)
        live = (uint32_t)walk->word;
    TRY(load_register(walk, FP));
    const uint64_t fp = walk->word;
    const uint32_t saved = (uint32_t)READ(displace(fp, walk->runtimes.hotspot.offset));
    const uint64_t method = READ(displace(fp, HOTSPOT_METHOD));
    return method ? add_interpreted(walk, method, saved, live) : END_RUNTIME_CORRUPT;
}

// Does what walk->rule asks for before its step.
FUNCTION enum end note_java_frame(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct rule *rule = array_element(&rules, walk->rule);
    REQUIRE(rule, END_CORRUPT_TABLE);
    if (rule->end != END_NONE)
        return rule->end < END_COUNT ? rule->end : END_CORRUPT_TABLE;
    if (rule->runtime.action == HOTSPOT_PLAIN)
        return END_NONE;
    const uint64_t sp = walk->registers.value[SP];
    if (rule->runtime.action == HOTSPOT_INTERPRETED)
        TRY(note_interpreted(walk, rule->runtime.argument));
    else
        TRY(add_interpreted(walk, READ(displace(sp, walk->runtimes.hotspot.offset)), 0, 0));
    return add_anchor(walk, ANCHOR_ADDRESS, sp + 8);
}

INLINE enum end step_hotspot(struct walk *walk, const struct trace_frame *frame)
{
    TRY(choose_java_rule(walk, frame->address));
    explain_rule(walk, frame);
    TRY(note_java_frame(walk));
    return step_by_rule(walk);
}
