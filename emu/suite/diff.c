#include "suite/diff.h"

#include "symbols/frames.h"

#define CONTEXT_LINES 2
#define MAX_CHANGED_LINES 12

static void diff_cleanup(struct diff *diff)
{
    vector_each(line, &diff->lines) {
        free(line->text);
        free(line->name);
    }
    free(diff->lines.items);
}

void diffs_drop(struct diffs *diffs, uint32_t lwp)
{
    size_t kept = 0;
    vector_each(diff, diffs) {
        if (diff->lwp == lwp)
            diff_cleanup(diff);
        else
            diffs->items[kept++] = *diff;
    }
    diffs->count = kept;
}

void diffs_cleanup(struct diffs *diffs)
{
    vector_each(diff, diffs)
        diff_cleanup(diff);
    free(diffs->items);
    *diffs = (struct diffs){0};
}

enum judgement judge_diffs(const struct diffs *diffs)
{
    vector_each(diff, diffs) {
        if (!diff->is_stop)
            return STEP_WRONG;
    }
    return diffs->count ? STEP_STOPPED : STEP_RIGHT;
}

struct comparison {
    const struct strings *expected;
    const struct strings *actual;
    const struct stack *stack; // That `actual` spells.
    struct space *space;
    struct diff diff;
};

static const char *name_of_text(const struct comparison *comparison, const char *text)
{
    struct frame frame;
    return line_to_frame(text, comparison->space, &frame) ? frame_name(&frame) : NULL;
}

static void add_lines(struct comparison *comparison, enum diff_mark mark, size_t start, size_t end)
{
    const struct strings *side = mark == DIFF_EXPECTED ? comparison->expected : comparison->actual;
    const size_t shown_end = smaller(end, start + MAX_CHANGED_LINES);
    for (size_t i = start; i < shown_end; i++) {
        const char *name = mark != DIFF_EXPECTED && i < comparison->stack->frames.count
                               ? frame_name(&comparison->stack->frames.items[i])
                               : name_of_text(comparison, side->items[i]);
        vector_push(&comparison->diff.lines, (struct diff_line){mark, i, copy_text(side->items[i]),
                                                                name ? copy_text(name) : NULL});
    }
    if (shown_end < end)
        vector_push(&comparison->diff.lines,
                    (struct diff_line){DIFF_MORE, .index = end - shown_end});
}

// The lines that an unwinder is held to: those that are expected, as far as an adapter's
// conventions and its own words for errors allow. The result borrows them.
static struct strings due_lines(const struct text_stack *wanted, const struct strings *actual,
                                const struct stack *stack)
{
    const struct strings *lines = &wanted->lines;
    const bool is_complete = lines_are_complete(lines);
    const size_t depth = lines->count - (lines->count && !is_complete);
    const bool has_stopped = actual->count && !lines_are_complete(actual);
    const bool is_covered = (is_complete || stack->is_at_limit) && stack_covers(stack, depth);
    const bool takes_any_error = depth < lines->count && has_stopped &&
                                 (stack->end == END_OF_ADAPTER || wanted->is_of_adapter);

    struct strings due = {.items = allocate(lines->count + 1, sizeof *due.items)};
    const size_t count = is_covered ? stack->frames.count : takes_any_error ? depth : lines->count;
    for (; due.count < count && due.count < lines->count; due.count++)
        due.items[due.count] = lines->items[due.count];
    if (has_stopped && (is_covered || takes_any_error))
        due.items[due.count++] = *vector_last(actual);
    return due;
}

// A stack goes wrong at one frame, and may come right again nearer the bottom. So the difference
// is what lies between the common start and the common end.
// One of the two threads may be NULL.
static void compare(const struct text_stack *wanted, const struct text_stack *found,
                    const struct stack *stack, struct space *space, struct diffs *out)
{
    const struct strings none = {0};
    const struct strings *actual = found ? &found->lines : &none;
    OWNED(vector) struct strings due = wanted ? due_lines(wanted, actual, stack) : none;
    const struct strings *expected = &due;
    const struct diff diff = {.lwp = stack->lwp, .is_absent = !found};
    struct comparison comparison = {expected, actual, stack, space, diff};
    const size_t shorter = smaller(expected->count, actual->count);
    size_t head = 0;
    while (head < shorter && line_matches(expected->items[head], actual->items[head]))
        head++;
    if (wanted && found && head == expected->count && head == actual->count)
        return;
    size_t tail = 0;
    while (head + tail < shorter && line_matches(expected->items[expected->count - 1 - tail],
                                                 actual->items[actual->count - 1 - tail]))
        tail++;

    comparison.diff.first_difference = head;
    comparison.diff.is_stop = wanted && head + 1 == actual->count && !lines_are_complete(actual);
    comparison.diff.is_past_error =
        found && head + 1 == expected->count && !lines_are_complete(expected);
    const size_t actual_end = actual->count - tail;
    add_lines(&comparison, DIFF_SAME, head - smaller(head, CONTEXT_LINES), head);
    add_lines(&comparison, DIFF_EXPECTED, head, expected->count - tail);
    add_lines(&comparison, DIFF_ACTUAL, head, actual_end);
    add_lines(&comparison, DIFF_SAME, actual_end, actual_end + smaller(tail, CONTEXT_LINES));
    vector_push(out, comparison.diff);
}

void diff_text_stacks(const struct text_stacks *expected, const struct text_stacks *actual,
                      const struct stacks *stacks, struct space *space, struct diffs *out)
{
    OWNED(heap) bool *is_compared = allocate(expected->count, sizeof(bool));
    OWNED(heap) const struct text_stack **matches = text_stacks_match(expected, actual);

    for (size_t i = 0; i < actual->count; i++) {
        if (matches[i])
            is_compared[matches[i] - expected->items] = true;
        compare(matches[i], &actual->items[i], &stacks->items[i], space, out);
    }
    for (size_t i = 0; i < expected->count; i++) {
        if (!is_compared[i])
            compare(&expected->items[i], NULL, &(struct stack){.lwp = expected->items[i].lwp},
                    space, out);
    }
}

void diff_stacks(const struct stack *expected, const struct stack *actual, struct space *space,
                 struct diffs *out)
{
    OWNED(text_stacks) struct text_stacks both = {0};
    text_stacks_add(&both, expected);
    text_stacks_add(&both, actual);
    compare(&both.items[0], &both.items[1], actual, space, out);
}
