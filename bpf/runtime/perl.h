// Perl's frames: the calls among the contexts on the interpreter's stacks.
//
// A context names the sub that is called, and has the statement that called it. So each frame takes
// its place from the context before. Loops are counted, and the program's own frame is anchored at
// the outermost of the handlers that `die` can jump to.

#pragma once

#include "perl_lines.h"

#define MAX_PERL_STEPS (8 * MAX_FRAMES) // A step takes a context, which may be any block.

// `key` may be 0.
FUNCTION enum end describe_perl_key(struct walk *walk, uint64_t key)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const uint64_t size = key ? READ_AS(uint32_t, key + PERL_KEY_LENGTH) + UINT64_C(2) : 0;
    return describe_name(walk, key + PERL_KEY_TEXT, size);
}

// The key that names a package, into walk->word; 0 if there is none.
INLINE enum end read_perl_package_name(struct walk *walk, uint64_t package)
{
    const struct perl_offsets *offsets = &walk->runtimes.perl.data.offsets;
    if (!package || !(READ_AS(uint32_t, package + offsets->value_flags) & PERL_HAS_NAMES)) {
        walk->word = 0;
        return END_NONE;
    }
    const uint64_t body = READ(package);
    const bool has_several = READ_AS(int32_t, body + offsets->package_name_count) != 0;
    const uint64_t name = READ(body + offsets->package_name);
    walk->word = name && has_several ? READ(name) : name;
    return END_NONE;
}

// A glob that was assigned another goes by that one's name.
INLINE enum end describe_perl_sub(struct walk *walk, uint64_t sub)
{
    const struct perl_offsets *offsets = &walk->runtimes.perl.data.offsets;
    const uint8_t type = READ_AS(uint8_t, sub + offsets->value_flags) & PERL_VALUE_TYPE;
    if (type != PERL_CODE_VALUE && type != PERL_FORMAT_VALUE)
        return END_RUNTIME_CORRUPT;
    const uint64_t body = READ(sub);
    const uint32_t flags = READ_AS(uint32_t, body + offsets->sub_flags);
    uint64_t name = READ(body + offsets->sub_glob);
    uint64_t package = READ(body + offsets->sub_package);
    if (name && !(flags & PERL_SUB_IS_NAMED)) {
        const uint64_t slots = READ(name + offsets->glob_slots);
        const uint64_t glob = (slots ? READ(slots + offsets->slots_glob) : 0) ?: name;
        const uint64_t glob_body = READ(glob);
        name = READ(glob_body + offsets->glob_name);
        package = READ(glob_body + offsets->glob_package);
    }
    TRY(describe_number(walk, flags & PERL_SUB_IS_LEXICAL ? PERL_IN_LEXICAL_SUB : PERL_IN_SUB));
    const uint64_t package_name = RESULT_OF(read_perl_package_name(walk, package));
    TRY(describe_perl_key(walk, package_name));
    return describe_perl_key(walk, name);
}

// With threads a statement has its file's name. Without, it has a glob that is named "_<FILE".
INLINE enum end describe_perl_file(struct walk *walk)
{
    const struct perl_walk *perl = &walk->runtimes.perl;
    const uint64_t file = READ(perl->statement + perl->data.offsets.statement_file);
    if (!file || perl->data.thread.count)
        return describe_text(walk, file, file ? UP_TO_NUL : 0);
    const uint64_t body = READ(file);
    const uint64_t key = READ(body + perl->data.offsets.glob_name);
    const uint64_t size = READ_AS(uint32_t, key + PERL_KEY_LENGTH);
    return describe_name(walk, key + PERL_KEY_TEXT + 2, size - 2);
}

// `sub` is the address of one, or else PERL_TOP_LEVEL or PERL_IN_EVAL.
FUNCTION enum end add_perl_frame(struct walk *walk, uint64_t sub)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct perl_walk *perl = &walk->runtimes.perl;
    if (sub != perl->last_sub || perl->statement != perl->last_statement) {
        begin_description(walk);
        TRY(sub > PERL_IN_EVAL ? describe_perl_sub(walk, sub) : describe_number(walk, sub));
        TRY(describe_perl_file(walk));
        perl->last_description = RESULT_OF(finish_description(walk));
        perl->last_sub = sub;
        perl->last_statement = perl->statement;
    }
    const uint32_t line = (uint32_t)RESULT_OF(find_perl_line(walk));
    return add_interpreted(walk, perl->last_description, line, 0);
}

// The root of the ops of the sub that a context calls, into walk->word; 0 if it calls none.
INLINE enum end read_perl_root(struct walk *walk, uint64_t context)
{
    const struct perl_offsets *offsets = &walk->runtimes.perl.data.offsets;
    const bool is_sub = (READ_AS(uint8_t, context) & PERL_CONTEXT_TYPE) == PERL_SUB;
    const uint64_t sub = is_sub ? READ(context + offsets->context_sub) : 0;
    const uint64_t body = sub ? READ(sub) : 0;
    walk->word = body ? READ(body + offsets->sub_root) : 0;
    return END_NONE;
}

// Into walk->word: whether the statement in hand is one of the leaf's own. Until a sub has started,
// it is still the caller's, which only a call of the same code can also be at. A goto replaces the
// sub before the statement.
FUNCTION enum end has_perl_leaf_started(struct walk *walk, uint64_t context)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_offsets *offsets = &perl->data.offsets;
    bool has_started = !perl->is_at_goto && READ(context + offsets->context_sub);
    if (has_started && READ(context + offsets->context_statement) == perl->statement) {
        const uint64_t root = RESULT_OF(read_perl_root(walk, context));
        const int64_t caller = READ_AS(int32_t, context + offsets->context_previous_call);
        has_started = caller >= 0 &&
                      RESULT_OF(read_perl_root(
                          walk, perl->contexts + (uint64_t)caller * offsets->context_size)) == root;
    }
    walk->word = has_started;
    return END_NONE;
}

// Into walk->word: whether the context below a call is a block that has a loop to itself: that of a
// sort, a pattern or a `defer`. The last call in one returns to no op, as one that C makes does.
// Should C have made it after all, a loop is left with no frames.
INLINE enum end is_in_perl_block(struct walk *walk, uint64_t context)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const uint8_t flags = context > perl->contexts
                              ? READ_AS(uint8_t, context - perl->data.offsets.context_size)
                              : PERL_SUB;
    const uint8_t type = flags & PERL_CONTEXT_TYPE;
    walk->word = type == PERL_SORT_BLOCK || type == PERL_DEFER ||
                 (type == PERL_SUB && flags & PERL_SUB_IS_OF_PATTERN);
    perl->has_no_idle_loop |= walk->word;
    return END_NONE;
}

// As `caller` does, this leaves out a `try` and a block in a pattern. The eval that C puts around a
// call has no loop but the call's.
INLINE enum end take_perl_call(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_offsets *offsets = &perl->data.offsets;
    const uint64_t context = perl->contexts + (uint64_t)perl->index * offsets->context_size;
    const uint8_t flags = READ_AS(uint8_t, context);
    const uint8_t type = flags & PERL_CONTEXT_TYPE;
    const uint64_t statement = READ(context + offsets->context_statement);
    const uint64_t next_op = READ(context + offsets->context_return);
    const int64_t previous = READ_AS(int32_t, context + offsets->context_previous_call);
    if (type < PERL_SUB || type > PERL_EVAL || previous >= perl->index)
        return END_RUNTIME_CORRUPT;
    perl->index = previous;
    const bool has_own_loop = !next_op && !(type == PERL_EVAL && flags & PERL_EVAL_IS_BLOCK) &&
                              !RESULT_OF(is_in_perl_block(walk, context));

    if (type == PERL_FORMAT || !(flags & (PERL_SUB_IS_FAKE | PERL_EVAL_IS_TRY))) {
        const uint64_t sub = type == PERL_EVAL  ? PERL_IN_EVAL
                             : type == PERL_SUB ? READ(context + offsets->context_sub)
                                                : READ(context + offsets->context_format);
        if (!perl->is_leaf || type != PERL_SUB || RESULT_OF(has_perl_leaf_started(walk, context)))
            TRY(sub ? add_perl_frame(walk, sub) : END_RUNTIME_CORRUPT);
        // The compiler has one statement, which runs no function, for whichever file it has come
        // to. A BEGIN block is called from where it stands, and an END block from line 0.
        if (READ(statement + offsets->op_function) || perl->is_leaf ||
            READ_AS(uint32_t, statement + offsets->statement_line) == 0) {
            perl->statement = statement;
            perl->op = next_op;
            perl->is_leaf = false;
        }
    }
    return has_own_loop ? add_anchor(walk, ANCHOR_COUNTED, 0) : END_NONE;
}

INLINE enum end take_perl_context(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const int64_t index = perl->next_context--;
    if (index == perl->index)
        return take_perl_call(walk);
    const uint8_t flags =
        READ_AS(uint8_t, perl->contexts + (uint64_t)index * perl->data.offsets.context_size);
    return (flags & PERL_CONTEXT_TYPE) == PERL_DEFER ? add_anchor(walk, ANCHOR_COUNTED, 0)
                                                     : END_NONE;
}

INLINE enum end enter_perl_stack(struct walk *walk, uint64_t stack)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    perl->stack = stack;
    perl->contexts = READ(stack + perl->data.offsets.stack_contexts);
    perl->index = READ_AS(int32_t, stack + perl->data.offsets.stack_top_call);
    perl->next_context = READ_AS(int32_t, stack + perl->data.offsets.stack_top);
    return perl->index <= perl->next_context ? END_NONE : END_RUNTIME_CORRUPT;
}

// The block of a sort has a stack and a loop, but is no call. A destructor may be run by a loop
// that is returning, and has no call left.
INLINE enum end leave_perl_stack(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_offsets *offsets = &perl->data.offsets;
    const int32_t type = READ_AS(int32_t, perl->stack + offsets->stack_type);
    perl->has_no_idle_loop |= type == PERL_DESTROY_STACK;
    if (type == PERL_SORT_STACK && READ_AS(int32_t, perl->stack + offsets->stack_top) >= 0 &&
        (READ_AS(uint8_t, perl->contexts) & PERL_CONTEXT_TYPE) != PERL_SUB)
        TRY(add_anchor(walk, ANCHOR_COUNTED, 0));
    const uint64_t previous = READ(perl->stack + offsets->stack_previous);
    return previous ? enter_perl_stack(walk, previous) : END_COMPLETE;
}

INLINE enum end advance_perl(struct walk *walk)
{
    return walk->runtimes.perl.next_context >= 0 ? take_perl_context(walk) : leave_perl_stack(walk);
}

DEFINE_LOOP(take_perl_calls, advance_perl, MAX_PERL_STEPS)

// The list ends with one that is not on the C stack. perl->cursor becomes the one before that.
INLINE enum end leave_perl_handler(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    if (!READ(perl->handler))
        return END_COMPLETE;
    perl->cursor = perl->handler;
    perl->handler = walk->word;
    return END_NONE;
}

DEFINE_LOOP(find_outermost_perl_handler, leave_perl_handler, MAX_PERL_STEPS)

// A call may have been taken off the list while the statement in hand is still one of its own.
// Where C does that, nothing tells it from an old context that is about to be filled in.
INLINE enum end go_back_to_perl_caller(struct walk *walk, bool is_leaving)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_offsets *offsets = &perl->data.offsets;
    const int64_t top = perl->next_context;
    const uint64_t context = perl->contexts + (uint64_t)top * offsets->context_size;
    const uint8_t flags = top > perl->index ? READ_AS(uint8_t, context) : 0;
    if ((flags & PERL_CONTEXT_TYPE) < PERL_SUB || (flags & PERL_CONTEXT_TYPE) > PERL_EVAL)
        return END_NONE;
    const uint64_t statement = READ(context + offsets->context_statement);
    if (!is_leaving)
        return flags & PERL_SUB_IS_OF_C && statement != perl->statement ? END_RUNTIME_CORRUPT
                                                                        : END_NONE;
    perl->statement = statement;
    perl->op = READ(context + offsets->context_return);
    perl->is_leaf = false;
    return END_NONE;
}

// There is no op in hand once a loop has ended. There may also be one that was freed, or one that
// is just about to note its statement.
INLINE enum end settle_perl_leaf(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_offsets *offsets = &perl->data.offsets;
    if (!perl->op)
        return go_back_to_perl_caller(walk, true);
    if (!read_word(walk, perl->op + offsets->op_bits))
        return END_NONE;
    const uint16_t type = walk->word & PERL_OP_TYPE;
    perl->is_at_goto = type == offsets->go_to;
    if (type == offsets->next_statement)
        perl->statement = perl->op;
    const bool is_leaving = type == offsets->leaving[0] || type == offsets->leaving[1] ||
                            type == offsets->leaving[2] || type == offsets->leaving[3];
    return go_back_to_perl_caller(walk, is_leaving);
}

// It is complete if the thread has no interpreter, or that has no stack yet.
INLINE enum end start_perl(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_data *data = &perl->data;
    uint64_t interpreter = 0;
    if (data->thread.count) {
        if (READ_AS(uint32_t, data->key_address) != data->key)
            return request(walk, REQUEST_RUNTIME, walk->mapping.first);
        interpreter = RESULT_OF(follow_thread_path(walk, &data->thread));
        if (!interpreter)
            return END_COMPLETE;
    }
    const uint64_t stack = READ(interpreter + data->variables[PERL_STACK]);
    perl->op = READ(interpreter + data->variables[PERL_OP]);
    perl->statement = READ(interpreter + data->variables[PERL_STATEMENT]);
    perl->handler = READ(interpreter + data->variables[PERL_HANDLER]);
    perl->is_leaf = true;
    if (!stack || !perl->statement || !perl->handler)
        return END_COMPLETE;
    TRY(enter_perl_stack(walk, stack));
    return settle_perl_leaf(walk);
}

// With no handler, no program is running: C has called the subs, if there are any.
INLINE enum end gather_perl(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct runtime_data *data = find_runtime(walk);
    REQUIRE(data, END_RUNTIME_PENDING);
    perl->data = data->perl;
    TRY(start_perl(walk));
    TRY(take_perl_calls(walk));
    perl->cursor = 0;
    TRY(find_outermost_perl_handler(walk));
    const uint64_t handler = perl->cursor;
    if (handler)
        TRY(add_perl_frame(walk, PERL_TOP_LEVEL));
    TRY(add_anchor(walk, handler ? ANCHOR_ANY_ADDRESS : ANCHOR_BOTTOM, handler));
    return (perl->has_no_idle_loop ? add_anchor(walk, ANCHOR_NO_IDLE_LOOP, 0) : END_NONE)
               ?: END_COMPLETE;
}
