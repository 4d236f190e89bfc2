// Merging, on made-up traces of two made-up interpreters, a and b, that call each other.

#include "replay/merge.h"
#include "table/ends.h"
#include "tests/support/test.h"

#define TID 7
#define FREED '!' // Code that its interpreter cannot name.

// Each native frame takes 0x100 bytes, and the stack crosses a multiple of 2^32 in the third.
#define SP_OF(index) (UINT64_C(0x7ffdfffffd80) + 0x100 * (index))
#define IN(index) (uint32_t)(SP_OF(index) + 0x80), ANCHOR_ADDRESS
#define ANYWHERE_IN(index) (uint32_t)(SP_OF(index) + 0x80), ANCHOR_ANY_ADDRESS
#define COUNTED 0, ANCHOR_COUNTED
#define NO_IDLE_LOOP 0, ANCHOR_NO_IDLE_LOOP
#define BOTTOM 0, ANCHOR_BOTTOM

// A frame's code is a capital letter.
#define OF(letter, code, ...)                                                               \
    {                                                                                       \
        code, 0, 0, __VA_ARGS__, .runtime = (letter) == 'a' ? RUNTIME_PYTHON : RUNTIME_PERL \
    }

struct row {
    const char *name;
    // A letter for each frame, leaf first: a or b for an interpreter's loop, h for a helper in a's
    // module, c for a loop of a's that is counted, i for one within that, and n for other code.
    const char *native;
    struct interpreted_frame interpreted[6];
    const char *expected;
    enum end end; // That of the native walk, unless it is complete.
};

// clang-format off
static const struct row rows[] = {
    {"each interpreter's frames go before its own loops", "nanbnan",
     {OF('a', 'P', 0), OF('a', 'Q', IN(1)), OF('a', 'R', IN(5)), OF('b', 'X', 0), OF('b', 'Y', IN(3))},
     "nPQanXYbnRan complete"},
    {"the order of the interpreters in the record does not matter", "nanbnan",
     {OF('b', 'X', IN(3)), OF('a', 'P', IN(1)), OF('a', 'R', IN(5))}, "nPanXbnRan complete"},
    {"an anchor at a multiple of 2^32 is an anchor", "nnan", {OF('a', 'P', IN(2))}, "nnPan complete"},
    {"a bare anchor stands for a loop with no frames", "nnabn",
     {OF('a', 0, IN(2)), OF('b', 'X', IN(3))}, "nnaXbn complete"},
    {"an interpreter that only helps needs no frames", "nnhbn", {OF('b', 'X', IN(3))},
     "nnhXbn complete"},
    {"a stack that stops gains the frames within its reach", "nabn",
     {OF('a', 'P', IN(1)), OF('a', 'R', IN(9)), OF('b', 'X', IN(2))}, "nPaXbn read_failed",
     END_READ_FAILED},

    {"a loop of the second interpreter with no frames is an error", "nnabn", {OF('a', 'P', IN(2))},
     "nnabn runtime_corrupt"},
    {"an anchor in another interpreter's frame is an error", "nabn",
     {OF('a', 'P', IN(2)), OF('b', 'X', IN(2))}, "nabn runtime_corrupt"},
    {"frames with no anchor do not join the next interpreter's", "nhbn",
     {OF('a', 'P', 0), OF('b', 'X', IN(2))}, "nhbn runtime_corrupt"},
    {"frames of an interpreter that is not on the stack are an error", "nbn",
     {OF('a', 'P', IN(1)), OF('b', 'X', IN(1))}, "nbn runtime_corrupt"},
    {"a frame with no name leaves out every interpreter's", "nabn",
     {OF('a', 'P', IN(1)), OF('b', FREED, IN(2))}, "nabn runtime_unreadable"},

    {"loops are counted from the bottom", "nchcn", {OF('a', 'P', COUNTED), OF('a', 'Q', COUNTED)},
     "nPchQcn complete"},
    {"so the last loop may have no frames", "nchcn", {OF('a', 'Q', COUNTED)}, "nchQcn complete"},
    {"or the last frames no loop", "hcn", {OF('a', 'P', COUNTED), OF('a', 'Q', COUNTED)}, "hPQcn complete"},
    {"frames go before the last inner loop", "nihicn", {OF('a', 'P', COUNTED)}, "nPihicn complete"},
    {"and so do those at an address in any frame", "ncinn", {OF('a', 'P', COUNTED), OF('a', 'Q', ANYWHERE_IN(3))},
     "nPcQinn complete"},
    {"frames of another stack go at the bottom", "ncnn", {OF('a', 'P', COUNTED), OF('a', 'Q', BOTTOM)},
     "nPcnQn complete"},
    {"a thread with no loop does not get another's frames", "nhn",
     {OF('a', 'P', COUNTED), OF('a', 0, ANYWHERE_IN(9))}, "nhn complete"},
    {"one with a loop ends in an error", "ncn", {OF('a', 'P', COUNTED), OF('a', 0, ANYWHERE_IN(9))},
     "ncn runtime_corrupt"},
    {"two loops too many are an error", "ncccn", {OF('a', 'P', COUNTED)}, "ncccn runtime_corrupt"},
    {"one loop too many is an error if it is not the innermost", "nccn",
     {OF('a', 'P', COUNTED), OF('a', 0, NO_IDLE_LOOP)}, "nccn runtime_corrupt"},
    {"two loops too few are an error", "hcn", {OF('a', 'P', COUNTED), OF('a', 'Q', COUNTED), OF('a', 'R', COUNTED)},
     "hcn runtime_corrupt"},
    {"an inner loop with no frames is an error", "nnicn", {{0}}, "nnicn runtime_corrupt"},
    {"nothing can be counted on a stack that stops", "ncn", {OF('a', 'P', COUNTED)}, "ncn read_failed",
     END_READ_FAILED},
};
// clang-format on

static enum end interpret(struct runtime *runtime, const struct interpreted_frame *frame,
                          const struct source_place **out)
{
    static const struct source_place place = {"function", "file"};
    (void)runtime;
    *out = &place;
    return frame->code == FREED ? END_RUNTIME_UNREADABLE : END_NONE;
}

static enum loop_role role(const struct runtime *runtime, struct seen_frame frame,
                           struct seen_frame caller)
{
    (void)runtime;
    (void)caller;
    return frame.address == 'h'   ? LOOP_NONE
           : frame.address == 'c' ? LOOP_COUNTED
           : frame.address == 'i' ? LOOP_INNER
                                  : LOOP_ANCHORED;
}

static void merges_as_expected(void **state)
{
    static const struct runtime_ops ops[] = {
        {"a", RUNTIME_PYTHON, .interpret = interpret, .role = role},
        {"b", RUNTIME_PERL, .interpret = interpret, .role = role}};
    const struct row *row = *state;
    struct runtime a = {&ops[0]};
    struct runtime b = {&ops[1]};
    OWNED(heap) struct trace *trace = NEW(struct trace);
    OWNED(stack) struct stack stack = {TID, row->end ?: END_COMPLETE};
    trace->tid = TID;
    trace->flags = TRACE_INTERPRETED;
    for (size_t i = 0; row->native[i]; i++) {
        const uint8_t letter = (uint8_t)row->native[i];
        const uint32_t mapping = strchr("hci", letter) ? 'a' : letter;
        trace->frames[i] =
            (struct trace_frame){letter, mapping, .sp = SP_OF(i) % (1U << FRAME_SP_BITS)};
        vector_push(&stack.frames, (struct frame){letter, letter, .is_exact = i == 0,
                                                  .runtime = mapping == 'a'   ? &a
                                                             : mapping == 'b' ? &b
                                                                              : NULL});
    }
    OWNED(interpreted) struct interpreted interpreted = {TID};
    for (const struct interpreted_frame *frame = row->interpreted; frame->runtime; frame++)
        vector_push(&interpreted.frames, *frame);

    merge_interpreted(trace, &interpreted, &stack);
    OWNED(vector) struct buffer text = {0};
    vector_each(frame, &stack.frames) {
        buffer_print(&text, "%c", (char)frame->address);
        if (frame->address >= 'P' && frame->address <= 'Y')
            assert_ptr_equal(frame->runtime, frame->address < 'X' ? &a : &b);
    }
    buffer_print(&text, " %s", end_name(stack.end));
    assert_string_equal((char *)text.items, row->expected);
}

int main(void)
{
    return run_table(rows, merges_as_expected);
}
