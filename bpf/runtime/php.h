// PHP's frames: along the list that executor_globals starts.
//
// The frame that a call of the loop starts with is marked, but nothing in it leads to the C stack,
// so loops are counted. The loop pins its frame and its opcode in two registers, and stores the
// opcode only before it does something that can tell.

#pragma once

#include "describe.h"

#define MAX_PHP_STEPS (2 * MAX_FRAMES)

enum {
    PHP_PINNED_FRAME,
    PHP_PINNED_OPCODE,
};

// `string` may be 0.
FUNCTION enum end describe_php_string(struct walk *walk, uint64_t string)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct php_offsets *offsets = &walk->runtimes.php.data.offsets;
    const uint64_t length = string ? READ(string + offsets->string_length) : 0;
    return describe_name(walk, string + offsets->string_text, length);
}

INLINE enum end describe_php_function(struct walk *walk, uint64_t function, uint8_t type)
{
    const struct php_offsets *offsets = &walk->runtimes.php.data.offsets;
    const bool is_internal = type == PHP_INTERNAL_FUNCTION;
    const uint64_t name = READ(function + offsets->function_name);
    const uint64_t class = name ? READ(function + offsets->function_class) : 0;
    const uint64_t file = is_internal ? 0 : READ(function + offsets->function_file);
    const uint32_t first_line =
        is_internal ? 0 : READ_AS(uint32_t, function + offsets->function_first_line);
    const uint64_t class_name = class ? READ(class + offsets->class_name) : 0;
    begin_description(walk);
    TRY(describe_number(walk, type));
    TRY(describe_php_string(walk, class_name));
    TRY(describe_php_string(walk, name));
    TRY(describe_php_string(walk, file));
    TRY(describe_number(walk, first_line));
    return finish_description(walk);
}

// The opcode that a frame is at, into walk->word; 0 if that is not known. The leaf's is in memory
// only while the loop is still taking down the frame of a call that it made.
INLINE enum end find_php_opcode(struct walk *walk, uint64_t frame)
{
    const struct php_walk *php = &walk->runtimes.php;
    const uint64_t *pinned = walk->interpreting.pinned.values;
    if (!php->has_frames && pinned[PHP_PINNED_FRAME] == frame) {
        walk->word = pinned[PHP_PINNED_OPCODE];
        return END_NONE;
    }
    const bool is_stored =
        php->has_frames ||
        (pinned[PHP_PINNED_FRAME] &&
         read_word(walk, pinned[PHP_PINNED_FRAME] + php->data.offsets.frame_previous) &&
         walk->word == frame);
    walk->word = is_stored ? READ(frame + php->data.offsets.frame_opcode) : 0;
    return END_NONE;
}

// Into walk->word. A trampoline, which stands for a call of __call, has one opcode and counts none.
INLINE enum end find_php_line(struct walk *walk, uint64_t frame, uint64_t function)
{
    const struct php_walk *php = &walk->runtimes.php;
    const struct php_offsets *offsets = &php->data.offsets;
    uint64_t opcode = RESULT_OF(find_php_opcode(walk, frame));
    const bool is_throwing = opcode - php->data.globals - offsets->globals_throwing <
                             (uint64_t)PHP_THROWING_OPCODES * offsets->opcode_size;
    if (is_throwing)
        opcode = READ(php->data.globals + offsets->globals_thrower);
    const uint64_t offset = opcode - READ(function + offsets->function_opcodes);
    const uint64_t count = READ_AS(uint32_t, function + offsets->function_opcode_count);
    const bool is_own = offset < count * offsets->opcode_size && offset % offsets->opcode_size == 0;
    walk->word = is_own ? READ_AS(uint32_t, opcode + offsets->opcode_line) : 0;
    return is_own || offset == 0 || is_throwing || !php->has_frames ? END_NONE
                                                                    : END_RUNTIME_CORRUPT;
}

// Leaves walk->word 1 if the frame runs PHP code. Internal functions with no name are the engine's.
FUNCTION enum end add_php_frame(struct walk *walk, uint64_t frame)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct php_walk *php = &walk->runtimes.php;
    const uint64_t function = READ(frame + php->data.offsets.frame_function);
    const uint8_t type = READ_AS(uint8_t, function);
    const bool is_code = type == PHP_USER_FUNCTION || type == PHP_EVAL_CODE;
    if (!is_code && type != PHP_INTERNAL_FUNCTION)
        return END_RUNTIME_CORRUPT;
    if (is_code || READ(function + php->data.offsets.function_name)) {
        const uint64_t line = is_code ? RESULT_OF(find_php_line(walk, frame, function)) : 0;
        if (function != php->last_function)
            php->last_description = RESULT_OF(describe_php_function(walk, function, type));
        php->last_function = function;
        TRY(add_interpreted(walk, php->last_description, (uint32_t)line, 0));
    }
    php->has_frames = true;
    walk->word = is_code;
    return END_NONE;
}

INLINE enum end count_php_generator(struct walk *walk)
{
    struct php_walk *php = &walk->runtimes.php;
    php->generator = READ(php->generator + php->data.offsets.generator_delegate);
    php->generator_count += php->generator != 0;
    return php->generator ? END_NONE : END_COMPLETE;
}

DEFINE_LOOP(count_php_generators, count_php_generator, MAX_PHP_STEPS)

// A placeholder stands for the generators that yield from the one that runs. They are listed from
// the outermost, so their frames are filled in backwards, one each time that it is taken.
INLINE enum end take_php_placeholder(struct walk *walk, uint64_t placeholder)
{
    struct php_walk *php = &walk->runtimes.php;
    const struct php_offsets *offsets = &php->data.offsets;
    if (php->generator_count == 0) {
        php->generator = READ(placeholder + offsets->frame_object);
        TRY(count_php_generators(walk));
        php->generator = READ(placeholder + offsets->frame_object);
        php->next_generator_at = walk->interpreted_count += php->generator_count;
        if (php->generator_count == 0)
            return END_RUNTIME_CORRUPT;
    }
    const uint32_t count = walk->interpreted_count;
    walk->interpreted_count = --php->next_generator_at;
    php->has_frames = true;
    const uint64_t frame = READ(php->generator + offsets->generator_frame);
    if (!RESULT_OF(add_php_frame(walk, frame)))
        return END_RUNTIME_CORRUPT;
    walk->interpreted_count = count;
    php->generator = READ(php->generator + offsets->generator_delegate);
    if (--php->generator_count > 0)
        php->frame = placeholder;
    return END_NONE;
}

// A generator becomes the leaf before it is linked to its caller, and is marked as running after.
INLINE enum end check_php_generator(struct walk *walk, uint64_t frame)
{
    const struct php_offsets *offsets = &walk->runtimes.php.data.offsets;
    const uint64_t generator = READ(frame + offsets->frame_generator);
    return READ_AS(uint8_t, generator + offsets->generator_flags) & PHP_IS_RUNNING
               ? END_NONE
               : END_RUNTIME_CORRUPT;
}

// A fiber's frames go on in those that resumed it, as PHP's own traces do.
INLINE enum end take_php_frame(struct walk *walk)
{
    struct php_walk *php = &walk->runtimes.php;
    const struct php_offsets *offsets = &php->data.offsets;
    const uint64_t frame = php->frame;
    if (!frame)
        return END_COMPLETE;
    php->frame = READ(frame + offsets->frame_previous);
    const uint32_t flags = READ_AS(uint32_t, frame + offsets->frame_flags);
    php->is_outside_fiber |= frame == php->fiber_bottom;
    const uint64_t function = READ(frame + offsets->frame_function);
    if (!function)
        return (uint8_t)flags == PHP_IS_OBJECT ? take_php_placeholder(walk, frame) : END_NONE;
    if (!php->has_frames && flags & PHP_CALL_GENERATOR)
        TRY(check_php_generator(walk, frame));
    const bool is_code = RESULT_OF(add_php_frame(walk, frame));
    return is_code && flags & PHP_CALL_TOP && !php->is_outside_fiber
               ? add_anchor(walk, ANCHOR_COUNTED, 0)
               : END_NONE;
}

DEFINE_LOOP(take_php_frames, take_php_frame, MAX_PHP_STEPS)

// A loop that is returning has taken its last frame off the list, but still pins it. Freeing that
// frame's variables can run any code, in further loops.
INLINE bool is_innermost_php_loop_returning(struct walk *walk)
{
    const struct php_walk *php = &walk->runtimes.php;
    const uint64_t pinned = walk->interpreting.pinned.values[PHP_PINNED_FRAME];
    return pinned && read_word(walk, pinned + php->data.offsets.frame_previous) &&
           walk->word == php->frame && read_word(walk, pinned + php->data.offsets.frame_flags) &&
           walk->word & PHP_CALL_TOP;
}

INLINE enum end gather_php(struct walk *walk)
{
    struct php_walk *php = &walk->runtimes.php;
    const struct php_offsets *offsets = &php->data.offsets;
    const struct runtime_data *data = find_runtime(walk);
    REQUIRE(data, END_RUNTIME_PENDING);
    php->data = data->php;
    php->frame = READ(php->data.globals + offsets->globals_frame);
    const uint64_t fiber = READ(php->data.globals + offsets->globals_fiber);
    if (fiber)
        php->fiber_bottom = READ(fiber + offsets->fiber_bottom);
    const bool may_have_idle_loop = !php->frame || is_innermost_php_loop_returning(walk);
    TRY(take_php_frames(walk));
    TRY(add_anchor(walk, ANCHOR_BOTTOM, 0));
    return (may_have_idle_loop ? END_NONE : add_anchor(walk, ANCHOR_NO_IDLE_LOOP, 0))
               ?: END_COMPLETE;
}
