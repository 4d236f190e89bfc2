// V8's frames are stepped as any generated code is. On the way, each is noted for the host to name.
// The collector moves functions at any time, so what lasts is read now. No note fails a walk.

#pragma once

#include "interpreted.h"
#include "jit.h"

// As read_word, but leaves the window on the stack.
FUNCTION int read_heap(struct walk *walk, uint64_t address)
{
    REQUIRE(walk, false);
    const bool succeeded = read_process(walk, &walk->word, sizeof walk->word, address);
    explain_read(walk, address, succeeded);
    return succeeded;
}

// Sets walk->word; to 0 unless the frame in hand has its own record, and has pushed that slot.
FUNCTION int read_slot(struct walk *walk, int32_t offset)
{
    REQUIRE(walk, false);
    const bool is_own = load_register(walk, FP) == END_NONE && walk->word < walk->cfa;
    const uint64_t slot = displace(walk->word, offset);
    if (!is_own || slot < walk->registers.value[SP] || !read_word(walk, slot))
        walk->word = 0;
    return true;
}

// Sets the `code` of walk->runtimes.v8, and its `check` too if that is the shared info.
FUNCTION int identify_function(struct walk *walk, uint64_t function)
{
    REQUIRE(walk, false);
    struct v8_walk *note = &walk->runtimes.v8;
    const uint16_t offsets = note->offsets;
    note->code = function;
    if (!read_heap(walk, function - 1 + offsets % 256) || !v8_is_object(walk->word))
        return false;
    const uint64_t shared = walk->word - 1;
    if (!read_heap(walk, shared + offsets / 256 + V8_FUNCTION_NUMBER))
        return false;
    const uint64_t number = walk->word;
    if (!read_heap(walk, shared + offsets / 256) ||
        !read_heap(walk, walk->word - 1 + V8_SCRIPT_NUMBER))
        return false;
    note->code = shared;
    note->check = v8_identity(number, walk->word);
    return true;
}

// Sets walk->runtimes.v8 from the slots of the frame in hand.
FUNCTION int read_v8_frame(struct walk *walk)
{
    REQUIRE(walk, false);
    struct v8_walk *note = &walk->runtimes.v8;
    read_slot(walk, V8_MARKER);
    note->code = !v8_is_object(walk->word) && walk->word < V8_MARKERS ? walk->word : 0;
    note->position = note->check = 0;
    if (!v8_is_object(walk->word))
        return true;
    read_slot(walk, V8_BYTECODE_OFFSET);
    note->position = (uint32_t)walk->word ? 0 : (uint32_t)(walk->word >> 32);
    read_slot(walk, V8_BYTECODE);
    note->check = (uint32_t)walk->word;
    read_slot(walk, V8_FUNCTION);
    if (v8_is_object(walk->word))
        identify_function(walk, walk->word);
    return true;
}

// Other code may have the same 8 bytes at the address of a site, and is then asked about anew.
FUNCTION enum end check_stamp(struct walk *walk, uint64_t address)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct rule *rule = array_element(&rules, walk->rule);
    REQUIRE(rule, END_CORRUPT_TABLE);
    if (rule->runtime.action != V8_COMPILED)
        return END_NONE;
    const uint64_t header = displace(walk->registers.value[PC], walk->runtimes.jit.offset);
    const uint16_t offsets = rule->runtime.argument;
    const bool has_number =
        read_heap(walk, header) &&
        (offsets % 256 == 0 || read_heap(walk, walk->word - 1 + offsets % 256)) &&
        read_heap(walk, walk->word - 1 + offsets / 256);
    // A sample's copy lacks the heap.
    if (has_number ? v8_stamp(header, walk->word) == walk->runtimes.jit.stamp : config.replay)
        return END_NONE;
    read_heap(walk, walk->registers.value[PC]);
    return request(walk, REQUEST_SITE, address);
}

// Does what walk->rule asks for, once walk->cfa is set.
FUNCTION enum end note_v8_frame(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct rule *rule = array_element(&rules, walk->rule);
    REQUIRE(rule, END_CORRUPT_TABLE);
    if (rule->runtime.action == V8_PLAIN)
        return END_NONE;
    read_v8_frame(walk);
    struct v8_walk *note = &walk->runtimes.v8;
    if (rule->runtime.action != V8_BUILTIN) {
        const uint64_t function = note->code < V8_MARKERS ? 0 : note->code;
        note->position = walk->runtimes.jit.stamp;
        note->code = function || note->position ? V8_IS_COMPILED | function : 0;
    }
    if (!note->code)
        return END_NONE;
    walk->trace.flags |= TRACE_INTERPRETED;
    TRY(add_interpreted(walk, note->code, note->position, note->check));
    const uint64_t sp = walk->registers.value[SP];
    return add_anchor(walk, ANCHOR_ADDRESS, walk->cfa > sp ? walk->cfa - 8 : sp);
}

INLINE enum end step_v8(struct walk *walk, const struct trace_frame *frame)
{
    ENTER(walk, JIT, jit);
    const struct rule *by_site = array_element(&rules, walk->rule);
    REQUIRE(by_site, END_CORRUPT_TABLE);
    if (!walk->runtimes.v8.first_fp && load_register(walk, FP) == END_NONE)
        walk->runtimes.v8.first_fp = walk->word;
    walk->runtimes.v8.offsets = by_site->runtime.argument;
    TRY(choose_generated_rule(walk, frame->address));
    TRY(check_stamp(walk, frame->address));
    explain_rule(walk, frame);
    TRY(check_frame(walk));
    TRY(note_v8_frame(walk));
    TRY(step_by_rule(walk));
    return check_caller(walk);
}

// Notes the function of the frame whose record is at walk->cfa, and moves that to the next record.
FUNCTION int foretell_function(struct walk *walk)
{
    REQUIRE(walk, false);
    const uint64_t fp = walk->cfa;
    const uint64_t bytecode_at = displace(fp, V8_BYTECODE);
    const uint32_t bytecode =
        bytecode_at >= walk->first_sp && read_word(walk, bytecode_at) ? (uint32_t)walk->word : 0;
    const uint64_t function = read_word(walk, displace(fp, V8_FUNCTION)) ? walk->word : 0;
    const struct v8_walk *note = &walk->runtimes.v8;
    if (v8_is_object(function) && identify_function(walk, function) &&
        add_interpreted(walk, note->code, v8_foretold_for(function, bytecode), note->check) !=
            END_NONE)
        return false;
    walk->cfa = read_word(walk, fp) ? walk->word : 0;
    return walk->cfa > fp;
}

// The body of bpf_loop, which stops at 1.
static long foretell_next_function(uint32_t index, void *argument)
{
    (void)index;
    return !foretell_function(*(struct walk **)argument);
}

// A pending walk is finished from a copy of its stack, when the collector may have moved the
// functions that it points to. So they are identified now. It does no harm if the frame pointers
// mislead.
INLINE void foretell_v8_frames(struct walk *walk)
{
    if (!(walk->runtimes.entered & bit(RUNTIME_V8)) || !walk->runtimes.v8.offsets)
        return;
    walk->trace.flags |= TRACE_INTERPRETED;
    walk->runtime = RUNTIME_V8;
    walk->cfa = walk->runtimes.v8.first_fp;
    struct walk *argument = walk;
    bpf_loop(MAX_FRAMES, foretell_next_function, &argument, 0);
}
