// Prints the stacks of a core, a case or a running process, with names and lines.
//
//     cc stacks.c -o stacks $(pkg-config --cflags --libs corewind)
//     ./stacks core.1234
//     ./stacks --pid 1234

#include <corewind.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_note(void *context, const char *note)
{
    (void)context;
    fprintf(stderr, "stacks: %s\n", note);
}

static void check(struct corewind_error *error)
{
    if (!error)
        return;
    print_note(NULL, corewind_error_message(error));
    corewind_error_free(error);
    exit(2);
}

static void print_stack(struct corewind_stack *stack)
{
    printf("thread %" PRIu32 "\n", corewind_stack_thread(stack));
    for (size_t i = 0; i < corewind_stack_depth(stack); i++) {
        const struct corewind_frame *frame = NULL;
        check(corewind_stack_frame(stack, i, COREWIND_LINES, &frame));
        printf("%6zu  %s  %s\n", i, frame->text, frame->function ? frame->function : "?");
        for (const struct corewind_place *at = frame->place; at; at = at->inlined_into) {
            if (at->file && at->line)
                printf("          %s at %s:%" PRIu32 "\n", at->function ? at->function : "?",
                       at->file, at->line);
        }
    }
    if (!corewind_stack_is_complete(stack))
        printf("        stopped: %s\n", corewind_stack_end(stack));
}

int main(int argc, char **argv)
{
    const struct corewind_options options = {.size = sizeof options, .on_note = print_note};
    struct corewind_snapshot *snapshot = NULL;
    if (argc == 2) {
        check(corewind_snapshot_open(argv[1], &options, &snapshot));
    } else if (argc == 3 && strcmp(argv[1], "--pid") == 0) {
        check(corewind_snapshot_open_process((int32_t)strtol(argv[2], NULL, 10), &options,
                                             &snapshot));
    } else {
        fputs("usage: stacks CORE | CASE | --pid N\n", stderr);
        return 2;
    }

    bool is_complete = true;
    for (size_t i = 0; i < corewind_snapshot_thread_count(snapshot); i++) {
        struct corewind_stack *stack = NULL;
        check(corewind_snapshot_unwind(snapshot, i, &stack));
        print_stack(stack);
        is_complete = is_complete && corewind_stack_is_complete(stack);
    }
    corewind_snapshot_close(snapshot);
    return is_complete ? 0 : 1;
}
