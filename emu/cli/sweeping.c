#include "cli/sweeping.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/interruption.h"
#include "cli/print.h"

static void print_ending(const char *program, const struct sweep_result *result)
{
    if (result->reached_limit || result->wait_status == 0)
        return;
    if (WIFSIGNALED(result->wait_status))
        print_note("%s was killed: %s", program, strsignal(WTERMSIG(result->wait_status)));
    else
        print_note("%s exited with status %d", program, WEXITSTATUS(result->wait_status));
}

// Most programs have no unknown step, and then that count is left out.
char *step_counts_text(uint64_t total, const struct findings *findings)
{
    struct buffer text = {0};
    buffer_print(&text, "%" PRIu64 " steps", total);
    for (enum judgement each = 0; each < JUDGEMENTS; each++) {
        if (each != STEP_UNKNOWN || findings->steps[each])
            buffer_print(&text, "%s %" PRIu64 " %s", each ? "," : ":", findings->steps[each],
                         judgement_name(each));
    }
    return (char *)text.items;
}

static void show_progress(uint64_t followed, const struct findings *findings)
{
    OWNED(heap) char *counts = step_counts_text(followed, findings);
    print_progress("%s", counts);
}

static void show_note(void *context, const char *note)
{
    (void)context;
    clear_progress();
    print_note("%s", note);
}

struct error *check_saving(const struct options *options, const char *directory, bool keeps_whole)
{
    if (!directory)
        return keeps_whole ? usage_error(options, "--no-trim goes with --save") : NULL;
    if (path_exists(directory) && !is_directory(directory))
        return error_new("--save: %s: not a directory", directory);
    return check_can_make_case(options->run.adapter, keeps_whole);
}

// Whether stdin is a pipe or a socket that has input. Its writer may only just have started.
static bool has_fleeting_input(void)
{
    const int patience_ms = 100;
    struct stat status;
    int waiting = 0;
    return fstat(STDIN_FILENO, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) &&
           poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, patience_ms) == 1 &&
           ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

// Running to the function may take a second run, which would not get such input again.
static bool must_step(const struct options *options)
{
    if (options->sweep.step_all || !options->sweep.from || !has_fleeting_input())
        return options->sweep.step_all;
    print_note("stdin has input that cannot be read twice, so the program is stepped to '%s'; "
               "for full speed, redirect stdin from a file or /dev/null",
               options->sweep.from);
    return true;
}

struct sweep_options sweep_options_of(const struct options *options)
{
    return (struct sweep_options){
        .launch = {options->operands.items, options->run.input.finder.sysroot,
                   .output_to_stderr = options->json},
        .engine = options->run.engine,
        .trusts_cfi = options->run.input.trusts_cfi,
        .from = options->sweep.from,
        .steps_to_from = must_step(options),
        .limit = options->sweep.limit,
        .notifier = {.take = show_note},
        .show_progress = show_progress,
    };
}

struct error *run_sweep(const struct options *options, const struct sweep_options *how,
                        struct finished_sweep *out)
{
    // The sysroot is for starting the program: the paths that come back are this machine's.
    out->where = (struct finder_options){.module_dirs = options->run.input.finder.module_dirs};
    TRY(finder_new(&out->where, &out->finder));

    struct sweep_options interruptible = *how;
    interruptible.interruption = catch_interruption();
    struct error *error = sweep(&interruptible, out->finder, &out->result);
    out->interruption = release_interruption();
    clear_progress();
    TRY(error);
    print_ending(how->launch.argv[0], &out->result);
    return NULL;
}

struct error *interruption_error(const struct finished_sweep *swept)
{
    return error_new("the sweep was interrupted by %s", swept->interruption);
}

void finished_sweep_cleanup(struct finished_sweep *swept)
{
    sweep_result_cleanup(&swept->result);
    finder_free(swept->finder);
}
