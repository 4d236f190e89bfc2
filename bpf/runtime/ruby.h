// Ruby's frames: from the thread's execution context, along the array of its control frames.
//
// The frame that a call of the loop starts with is marked, but nothing in it leads to the C stack,
// so loops are counted. The context's tag, which is on a C stack, shows that it runs on this one.

#pragma once

#include "ruby_objects.h"

#define MAX_RUBY_STEPS (4 * MAX_FRAMES)

// The index of lines gives, for a position, how many entries start at or before it. It has that in
// 7 bits for each of the first few. Blocks follow: a count of the entries before the block, 9 bits
// each for the counts before its words but the first, and then a bit for each position.
#define RUBY_DIRECT_POSITIONS 54
#define RUBY_DIRECT_A_WORD 9
#define RUBY_BLOCK_POSITIONS 512
#define RUBY_BLOCK_SIZE 80

INLINE uint64_t count_bits(uint64_t word)
{
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

// Into walk->word.
INLINE enum end rank_ruby_position(struct walk *walk, uint64_t index, uint64_t position)
{
    if (position < RUBY_DIRECT_POSITIONS) {
        const uint64_t ranks = READ(index + position / RUBY_DIRECT_A_WORD * sizeof(uint64_t));
        walk->word = ranks >> position % RUBY_DIRECT_A_WORD * 7 & 0x7f;
        return END_NONE;
    }
    position -= RUBY_DIRECT_POSITIONS;
    const uint64_t block = index + RUBY_DIRECT_POSITIONS / RUBY_DIRECT_A_WORD * sizeof(uint64_t) +
                           position / RUBY_BLOCK_POSITIONS * RUBY_BLOCK_SIZE;
    const uint64_t word = position % RUBY_BLOCK_POSITIONS / 64;
    const uint64_t before_block = READ_AS(uint32_t, block);
    const uint64_t before_word = word ? READ(block + 8) >> (word - 1) * 9 & 0x1ff : 0;
    const uint64_t bits = READ(block + 16 + word * sizeof(uint64_t));
    walk->word = before_block + before_word + count_bits(bits << (63 - position % 64));
    return END_NONE;
}

// Into walk->word. Compiled code stores its program counter only before it calls, so the leaf's may
// be any earlier frame's.
FUNCTION enum end find_ruby_line(struct walk *walk, uint64_t iseq, uint64_t pc)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct ruby_walk *ruby = &walk->runtimes.ruby;
    const struct ruby_offsets *offsets = &ruby->data.offsets;
    const uint64_t body = RESULT_OF(read_ruby_body(walk, iseq));
    const uint64_t next = (pc - READ(body + offsets->body_instructions)) / sizeof(uint64_t);
    const uint64_t size = READ_AS(uint32_t, body + offsets->body_size);
    const uint64_t count = READ_AS(uint32_t, body + offsets->body_line_count);
    const uint64_t lines = READ(body + offsets->body_lines);
    const uint64_t index = READ(body + offsets->body_line_index);
    if (next > size || count == 0) {
        walk->word = 0;
        return count && ruby->has_frames ? END_RUNTIME_CORRUPT : END_NONE;
    }
    const uint64_t rank =
        count == 1 ? 1 : RESULT_OF(rank_ruby_position(walk, index, next ? next - 1 : 0));
    if (rank - 1 >= count)
        return END_RUNTIME_CORRUPT;
    const int32_t line = READ_AS(int32_t, lines + (rank - 1) * offsets->line_size);
    walk->word = line > 0 ? (uint64_t)line : 0;
    return END_NONE;
}

// `iseq` is 0 for a method in C.
INLINE enum end add_ruby_frame(struct walk *walk, uint64_t iseq, uint64_t environment,
                               uint32_t line)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const uint64_t method = RESULT_OF(find_ruby_method(walk, environment));
    if (!iseq && !method)
        return END_RUNTIME_CORRUPT;
    if (iseq != ruby->last_iseq || method != ruby->last_method) {
        begin_description(walk);
        TRY(iseq ? describe_ruby_iseq(walk, iseq, method) : describe_ruby_c_method(walk, method));
        ruby->last_description = RESULT_OF(finish_description(walk));
        ruby->last_iseq = iseq;
        ruby->last_method = method;
    }
    return add_interpreted(walk, ruby->last_description, line, 0);
}

INLINE bool runs_ruby_code(uint64_t kind)
{
    return kind == RUBY_FRAME_METHOD || kind == RUBY_FRAME_BLOCK || kind == RUBY_FRAME_CLASS ||
           kind == RUBY_FRAME_TOP || kind == RUBY_FRAME_EVAL || kind == RUBY_FRAME_RESCUE;
}

INLINE enum end take_ruby_frame(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const struct ruby_offsets *offsets = &ruby->data.offsets;
    const uint64_t frame = ruby->frame;
    if (frame >= ruby->end)
        return frame == ruby->end ? END_COMPLETE : END_RUNTIME_CORRUPT;
    ruby->frame += offsets->frame_size;
    const uint64_t pc = READ(frame + offsets->frame_pc);
    const uint64_t iseq = READ(frame + offsets->frame_iseq);
    const uint64_t environment = READ(frame + offsets->frame_environment);
    const uint64_t flags = READ(environment);
    const uint64_t kind = flags & RUBY_FRAME_KIND;
    if (kind == RUBY_FRAME_DUMMY || kind == RUBY_FRAME_C_BLOCK)
        return END_NONE;
    if (kind == RUBY_FRAME_C_METHOD ? iseq != 0 : !runs_ruby_code(kind) || !iseq)
        return END_RUNTIME_CORRUPT;

    if (iseq && !ruby->is_in_rescue)
        ruby->line = (uint32_t)RESULT_OF(find_ruby_line(walk, iseq, pc));
    ruby->has_frames = true;
    ruby->is_in_rescue = kind == RUBY_FRAME_RESCUE && ruby->data.merges_clauses;
    if (!ruby->is_in_rescue)
        TRY(add_ruby_frame(walk, iseq, environment, iseq ? ruby->line : 0));
    return iseq && flags & RUBY_FRAME_FINISH ? add_anchor(walk, ANCHOR_COUNTED, 0) : END_NONE;
}

DEFINE_LOOP(take_ruby_frames, take_ruby_frame, MAX_RUBY_STEPS)

// The YJIT of 3.1, which is for x86-64, lists a frame and then fills it in. These are the last
// bytes of the two ways in which it lists one, and the most that follow before the frame is whole.
#define RUBY_LISTS_METHOD 0xed404d896c2410
#define RUBY_LISTS_C_METHOD 0x49836c241040
#define RUBY_FILLING_SIZE 44

INLINE enum end look_at_ruby_code(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    if (ruby->left-- == 0)
        return END_COMPLETE;
    const uint64_t address = ruby->cursor++;
    const uint8_t byte =
        read_word(walk, address - address % 8) ? (uint8_t)(walk->word >> address % 8 * 8) : 0;
    ruby->sought = ruby->sought << 8 | byte;
    if (ruby->sought << 8 >> 8 != RUBY_LISTS_METHOD &&
        ruby->sought << 16 >> 16 != RUBY_LISTS_C_METHOD)
        return END_NONE;
    ruby->frame += ruby->data.offsets.frame_size;
    return END_COMPLETE;
}

DEFINE_LOOP(look_behind_ruby_leaf, look_at_ruby_code, RUBY_FILLING_SIZE + 8)

INLINE enum end pass_over_unfilled_frame(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const uint64_t pc =
        walk->trace.frame_count ? walk->trace.frames[0].address : walk->registers.value[PC];
    const struct mapping *mapping = look_up_mapping(walk, pc);
    if (mapping && mapping->table)
        return END_NONE;
    ruby->left = RUBY_FILLING_SIZE + 7;
    ruby->cursor = pc - ruby->left;
    return look_behind_ruby_leaf(walk);
}

// The last frames have no loop if they are of C methods, as in the fiber of an enumerator.
INLINE enum end gather_ruby(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const struct ruby_offsets *offsets = &ruby->data.offsets;
    const struct runtime_data *data = find_runtime(walk);
    REQUIRE(data, END_RUNTIME_PENDING);
    ruby->data = data->ruby;
    const uint64_t context = RESULT_OF(follow_thread_path(walk, &ruby->data.thread));
    if (!context)
        return END_COMPLETE;
    const uint64_t stack = READ(context + offsets->context_stack);
    ruby->end = stack + READ(context + offsets->context_stack_size) * sizeof(uint64_t);
    ruby->frame = READ(context + offsets->context_frame);
    const uint64_t tag = READ(context + offsets->context_tag);
    if (!stack || !ruby->frame || !tag) // The thread is starting or ending.
        return END_COMPLETE;
    if (ON_TARGET(ruby->data.fills_frames_late, false))
        TRY(pass_over_unfilled_frame(walk));
    TRY(take_ruby_frames(walk));
    TRY(add_anchor(walk, ANCHOR_BOTTOM, 0));
    return add_anchor(walk, ANCHOR_ANY_ADDRESS, tag) ?: END_COMPLETE;
}
