// Where one thread's stack differs from another account of it, in lines fit to show.

#pragma once

#include "check/findings.h"
#include "suite/text_stack.h"

enum diff_mark {
    DIFF_SAME = ' ',
    DIFF_EXPECTED = '-',
    DIFF_ACTUAL = '+',
    DIFF_MORE = '.', // `index` further lines of the kind before it are left out.
};

struct diff_line {
    enum diff_mark mark;
    size_t index; // Of the frame, from 0 at the leaf.
    char *text;
    char *name; // May be NULL.
};

struct diff {
    uint32_t lwp;
    size_t first_difference;
    bool is_absent;     // Only the expected side has the thread.
    bool is_stop;       // The actual stack ends in an error, and its frames are all as expected.
    bool is_past_error; // The expected stack ends in an error, and the actual one has its frames.
    struct VECTOR_OF(struct diff_line) lines;
};

struct diffs VECTOR_OF(struct diff);

void diffs_cleanup(struct diffs *diffs);

// Removes those of a thread.
void diffs_drop(struct diffs *diffs, uint32_t lwp);

// The worst of them; STEP_RIGHT if there are none.
enum judgement judge_diffs(const struct diffs *diffs);

// Appends a diff for each thread whose lines do not match, or that only one side has. `stacks` are
// those that `actual` spells; they and the snapshot give the names.
void diff_text_stacks(const struct text_stacks *expected, const struct text_stacks *actual,
                      const struct stacks *stacks, struct space *space, struct diffs *out);

// The same for two stacks of one thread.
void diff_stacks(const struct stack *expected, const struct stack *actual, struct space *space,
                 struct diffs *out);
