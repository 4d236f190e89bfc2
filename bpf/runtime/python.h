// CPython's frames: from the thread pointer to the thread's state, and along its list of frames.
//
// Each call of the evaluation loop leaves a record on the C stack, whose address is the anchor of
// the frames that it runs. To 3.12 that is a cframe, and they make a list of their own. From 3.13
// it is an entry frame, in the list of frames.

#pragma once

#include "describe.h"

// A step takes a frame or an anchor, or passes over a frame that has not started.
#define MAX_PYTHON_STEPS (3 * MAX_FRAMES)

// The length of a str or of bytes, into walk->word. `known_type` is one that has had the flag.
INLINE enum end read_python_length(struct walk *walk, uint64_t object, uint64_t flag,
                                   uint64_t *known_type)
{
    const struct python_offsets *offsets = &walk->runtimes.python.data.offsets;
    const uint64_t type = READ(object + offsets->object_type);
    if (!type || (type != *known_type && !(READ(type + offsets->type_flags) & flag)))
        return END_RUNTIME_CORRUPT;
    *known_type = type;
    return READ(object + offsets->object_length) <= INT32_MAX ? END_NONE : END_RUNTIME_CORRUPT;
}

FUNCTION enum end describe_python_string(struct walk *walk, uint64_t string)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct python_walk *python = &walk->runtimes.python;
    const struct python_offsets *offsets = &python->data.offsets;
    const uint64_t length =
        RESULT_OF(read_python_length(walk, string, PYTHON_TYPE_STRING, &python->string_type));
    const uint32_t state =
        READ_AS(uint32_t, string + offsets->string_state) >> offsets->string_kind_bit % 32;
    uint64_t data = string + offsets->string_data;
    if (!(state & PYTHON_STRING_COMPACT))
        data = READ(data);
    else if (state & PYTHON_STRING_ASCII)
        data = string + offsets->ascii_data;
    TRY(describe_number(walk, state & PYTHON_STRING_KIND));
    return describe_name(walk, data, length * (state & PYTHON_STRING_KIND));
}

INLINE enum end describe_python_lines(struct walk *walk, uint64_t table)
{
    struct python_walk *python = &walk->runtimes.python;
    const uint64_t size =
        RESULT_OF(read_python_length(walk, table, PYTHON_TYPE_BYTES, &python->bytes_type));
    const uint64_t data = table + python->data.offsets.bytes_data;
    if (size <= PYTHON_DESCRIBED_LINES)
        return describe_text(walk, data, size);
    TRY(describe_text(walk, data, PYTHON_DESCRIBED_LINES));
    TRY(describe_number(walk, size));
    return describe_number(walk, data);
}

INLINE enum end describe_python_code(struct walk *walk, uint64_t code)
{
    struct python_walk *python = &walk->runtimes.python;
    const struct python_offsets *offsets = &python->data.offsets;
    // All of the code object first, while the window is on it.
    const uint64_t type = READ(code + offsets->object_type);
    const uint32_t first_line = READ_AS(uint32_t, code + offsets->code_first_line);
    const uint64_t name = READ(code + offsets->code_name);
    const uint64_t file = READ(code + offsets->code_file);
    const uint64_t lines = READ(code + offsets->code_lines);
    if (!type ||
        (type != python->code_type && READ(type + offsets->type_size) != offsets->code_size))
        return END_RUNTIME_CORRUPT;
    python->code_type = type;

    begin_description(walk);
    TRY(describe_number(walk, python->data.minor_version));
    TRY(describe_number(walk, first_line));
    TRY(describe_python_string(walk, name));
    TRY(describe_python_string(walk, file));
    TRY(describe_python_lines(walk, lines));
    return finish_description(walk);
}

FUNCTION enum end add_python_frame(struct walk *walk, uint64_t code, int64_t position)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct python_walk *python = &walk->runtimes.python;
    if (code == 0)
        return END_RUNTIME_CORRUPT;
    if (code != python->last_code)
        python->last_description = RESULT_OF(describe_python_code(walk, code));
    python->last_code = code;
    return add_interpreted(walk, python->last_description, (uint32_t)position, 0);
}

// Makes `cframe` the one whose frames come next.
INLINE enum end enter_cframe(struct walk *walk, uint64_t cframe)
{
    struct python_walk *python = &walk->runtimes.python;
    python->cframe = cframe;
    python->is_past_entry = false;
    if (cframe == python->root_cframe)
        return END_NONE;
    python->outer_cframe = READ(cframe + python->data.offsets.cframe_previous);
    if (python->data.minor_version > 10)
        python->outer_frame = READ(python->outer_cframe + python->data.offsets.cframe_frame);
    return END_NONE;
}

INLINE enum end leave_cframe(struct walk *walk)
{
    struct python_walk *python = &walk->runtimes.python;
    TRY(add_anchor(walk, ANCHOR_ADDRESS, python->cframe));
    python->may_pass_throw = true;
    return enter_cframe(walk, python->outer_cframe);
}

// 3.10 runs each frame in a loop of its own. The exception is a generator that is passing a throw()
// on to another: it is listed and marked as running, but its values are still stored. A trace
// function sees any frame in that state, so under one the two lists just fail to match.
INLINE enum end take_frame_object(struct walk *walk)
{
    struct python_walk *python = &walk->runtimes.python;
    const struct python_offsets *offsets = &python->data.offsets;
    const uint64_t frame = python->frame;
    python->frame = READ(frame + offsets->frame_previous);
    const uint64_t code = READ(frame + offsets->frame_code);
    const uint64_t generator = READ(frame + offsets->frame_generator);
    const int32_t depth = READ_AS(int32_t, frame + offsets->frame_depth);
    const int32_t instruction = READ_AS(int32_t, frame + offsets->frame_instruction);
    const uint8_t state = READ_AS(uint8_t, frame + offsets->frame_state);
    TRY(add_python_frame(walk, code, (int64_t)instruction * PYTHON_CODE_UNIT));
    const bool has_no_loop =
        generator && state == PYTHON_EXECUTING && depth >= 0 && !python->is_tracing;
    return has_no_loop ? END_NONE : leave_cframe(walk);
}

// 3.11 leaves such a generator marked as the entry of the loop that last ran it. Were it taken for
// one, a list that is cut after it would look whole.
INLINE enum end note_python_entry(struct walk *walk, uint64_t frame, uint8_t owner)
{
    struct python_walk *python = &walk->runtimes.python;
    const struct python_offsets *offsets = &python->data.offsets;
    python->may_pass_throw = python->may_pass_throw && owner == PYTHON_OWNED_BY_GENERATOR &&
                             READ_AS(int32_t, frame + offsets->frame_depth) >= 0 &&
                             !python->is_tracing;
    python->is_past_entry = READ_AS(uint8_t, frame + offsets->frame_is_entry);
    if (python->may_pass_throw && python->is_past_entry && python->frame == python->outer_frame) {
        const uint64_t instruction = READ(frame + offsets->frame_instruction);
        python->is_past_entry = READ_AS(uint8_t, instruction) != PYTHON_YIELD_VALUE;
    }
    return END_NONE;
}

// Where the bytecode that a frame runs starts, into walk->word.
INLINE enum end find_python_bytecode(struct walk *walk, uint64_t frame, uint64_t code)
{
    const struct python_offsets *offsets = &walk->runtimes.python.data.offsets;
    const uint64_t copy = offsets->frame_copy ? READ_AS(uint32_t, frame + offsets->frame_copy) : 0;
    if (copy == 0) {
        walk->word = code + offsets->code_instructions;
        return END_NONE;
    }
    const uint64_t copies = READ(code + offsets->code_copies); // Their count, then each.
    walk->word = READ(copies + (1 + copy) * sizeof(uint64_t));
    return END_NONE;
}

// From 3.11 on, a loop runs any number of frames.
INLINE enum end take_frame(struct walk *walk)
{
    struct python_walk *python = &walk->runtimes.python;
    const struct python_offsets *offsets = &python->data.offsets;
    const uint64_t frame = python->frame;
    python->frame = READ(frame + offsets->frame_previous);
    const uint8_t owner = READ_AS(uint8_t, frame + offsets->frame_owner);
    python->is_past_entry = owner >= PYTHON_OWNED_BY_C_STACK;
    if (python->is_past_entry && !offsets->thread_cframe)
        return add_anchor(walk, ANCHOR_ADDRESS, frame);
    if (python->is_past_entry)
        return python->frame == python->outer_frame ? END_NONE : END_RUNTIME_CORRUPT;
    if (offsets->frame_is_entry)
        TRY(note_python_entry(walk, frame, owner));
    // A cframe is listed before it is filled in, and may still name the frame that last returned.
    if (frame == python->stack_top)
        return END_RUNTIME_CORRUPT;

    const uint64_t code = READ(frame + offsets->frame_code) & ~(uint64_t)PYTHON_REFERENCE_TAG;
    const uint64_t instruction = READ(frame + offsets->frame_instruction);
    const int64_t position =
        (int64_t)(instruction - RESULT_OF(find_python_bytecode(walk, frame, code)));
    const int64_t length = READ_AS(int64_t, code + offsets->object_length);
    const int32_t first_traceable = READ_AS(int32_t, code + offsets->code_first_traceable);
    if (position < -PYTHON_CODE_UNIT || position > INT32_MAX || position >> 1 >= length)
        return END_RUNTIME_CORRUPT;
    // Tracebacks leave out a frame that is still setting up its cells.
    if (owner != PYTHON_OWNED_BY_GENERATOR && position >> 1 < first_traceable)
        return END_NONE;
    return add_python_frame(walk, code, position);
}

INLINE enum end advance_python(struct walk *walk)
{
    struct python_walk *python = &walk->runtimes.python;
    const bool is_at_end = !python->frame || python->frame == python->base_frame;
    if (!python->data.offsets.thread_cframe)
        return is_at_end ? END_COMPLETE : take_frame(walk);
    // The two lists must end together, but a greenlet starts with a cframe that no loop has.
    if (python->cframe == python->root_cframe)
        return is_at_end ? END_COMPLETE : END_RUNTIME_CORRUPT;
    if (is_at_end && !python->is_past_entry)
        return python->outer_cframe == python->root_cframe ? END_COMPLETE : END_RUNTIME_CORRUPT;
    if (python->data.minor_version == 10)
        return take_frame_object(walk);
    if (python->frame == python->outer_frame)
        return python->is_past_entry ? leave_cframe(walk) : END_RUNTIME_CORRUPT;
    return is_at_end ? END_RUNTIME_CORRUPT : take_frame(walk);
}

DEFINE_LOOP(take_python_frames, advance_python, MAX_PYTHON_STEPS)

// Puts the address of the thread's state into walk->word. It is complete if there is none.
INLINE enum end find_python_thread(struct walk *walk)
{
    const struct python_data *data = &walk->runtimes.python.data;
    if (data->key_address) {
        const uint32_t is_made = READ_AS(uint32_t, data->key_address - sizeof is_made);
        const uint32_t key = READ_AS(uint32_t, data->key_address);
        if (!is_made)
            return END_COMPLETE;
        if (key != data->key)
            return request(walk, REQUEST_RUNTIME, walk->mapping.first);
    }
    return RESULT_OF(follow_thread_path(walk, &data->thread)) ? END_NONE : END_COMPLETE;
}

// To 3.11 the key keeps the first of a thread's states, whichever interpreter it is running now.
// The one that holds the GIL tells. It may be another thread's, and be freed at any time.
INLINE bool is_in_subinterpreter(struct walk *walk, uint64_t thread)
{
    const struct python_data *data = &walk->runtimes.python.data;
    if (!data->offsets.holder_below_key ||
        !read_unexplained(walk, data->key_address - data->offsets.holder_below_key))
        return false;
    const uint64_t holder = walk->word;
    if (!holder || holder == thread || !read_unexplained(walk, holder + data->offsets.thread_id))
        return false;
    const uint64_t id = walk->word;
    if (!read_unexplained(walk, thread + data->offsets.thread_id) || walk->word != id)
        return false;
    // So that a trimmed core keeps them.
    return read_word(walk, data->key_address - data->offsets.holder_below_key) &&
           read_word(walk, holder + data->offsets.thread_id) &&
           read_word(walk, thread + data->offsets.thread_id);
}

INLINE enum end start_python(struct walk *walk)
{
    struct python_walk *python = &walk->runtimes.python;
    const struct python_offsets *offsets = &python->data.offsets;
    const uint64_t thread = RESULT_OF(find_python_thread(walk));
    if (offsets->thread_stack_top)
        python->stack_top = READ(thread + offsets->thread_stack_top);
    if (offsets->thread_tracing)
        python->is_tracing = READ_AS(uint32_t, thread + offsets->thread_tracing);
    if (offsets->thread_base)
        python->base_frame = READ(thread + offsets->thread_base);
    if (offsets->thread_frame)
        python->frame = READ(thread + offsets->thread_frame);
    if (!offsets->thread_cframe)
        return END_NONE;
    python->root_cframe = thread + offsets->thread_root;
    python->cframe = READ(thread + offsets->thread_cframe);
    if (is_in_subinterpreter(walk, thread))
        return END_RUNTIME_CORRUPT;
    if (!offsets->thread_frame)
        python->frame = READ(python->cframe + offsets->cframe_frame);
    TRY(enter_cframe(walk, python->cframe));
    if (walk->trace.frames[0].address - python->data.opening < python->data.opening_size)
        python->fallback = python->outer_cframe;
    return END_NONE;
}

// A loop that is starting runs no frame yet, so its half-built cframe can be passed over.
INLINE enum end fall_back(struct walk *walk)
{
    struct python_walk *python = &walk->runtimes.python;
    walk->interpreted_count = walk->interpreting.first_frame;
    python->frame = READ(python->fallback + python->data.offsets.cframe_frame);
    TRY(enter_cframe(walk, python->fallback));
    return take_python_frames(walk);
}

INLINE enum end gather_python(struct walk *walk)
{
    struct python_walk *python = &walk->runtimes.python;
    const struct runtime_data *data = find_runtime(walk);
    REQUIRE(data, END_RUNTIME_PENDING);
    python->data = data->python;
    TRY(start_python(walk));
    const enum end end = take_python_frames(walk);
    return (end != END_NONE && python->fallback ? fall_back(walk) : end) ?: END_COMPLETE;
}
