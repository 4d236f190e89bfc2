// replays CASE...: unwinds them through libcorewind on several threads, and prints their frames as
// a case has them.

#include <corewind.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define THREADS 4

static char **paths;
static char **texts;
static size_t count;

static void check(struct corewind_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", corewind_error_message(error));
        exit(2);
    }
}

static void print_stack(struct corewind_stack *stack, FILE *out)
{
    for (size_t i = 0; i < corewind_stack_depth(stack); i++) {
        const struct corewind_frame *frame;
        check(corewind_stack_frame(stack, i, COREWIND_LINES, &frame));
        fprintf(out, "%s\n", frame->text);
    }
    if (!corewind_stack_is_complete(stack))
        fprintf(out, "<unwinding aborted due to error %s>\n", corewind_stack_end(stack));
}

static void *replay_some(void *first)
{
    for (size_t i = (size_t)first; i < count; i += THREADS) {
        size_t size;
        FILE *out = open_memstream(&texts[i], &size);
        struct corewind_snapshot *snapshot;
        check(corewind_snapshot_open(paths[i], NULL, &snapshot));
        for (size_t thread = 0; thread < corewind_snapshot_thread_count(snapshot); thread++) {
            struct corewind_stack *stack;
            check(corewind_snapshot_unwind(snapshot, thread, &stack));
            print_stack(stack, out);
        }
        corewind_snapshot_close(snapshot);
        fclose(out);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    paths = argv + 1;
    count = (size_t)argc - 1;
    texts = calloc(count, sizeof *texts);
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, replay_some, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < count; i++) {
        fputs(texts[i], stdout);
        free(texts[i]);
    }
    free(texts);
    return 0;
}
