#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/profile_output.h"
#include "output/sysprof_filter.h"
#include "samples/backlog.h"
#include "samples/perf_directory.h"

// A recording has no process waiting on it, and ends, so it can do with more than `record`.
#define PROFILE_MEMORY (UINT64_C(64) << 20)

struct own_options {
    const char *input;
    const char *mode;
};

static struct error *choose_mode(const struct options *options, bool is_filter,
                                 enum filter_mode *out)
{
    if (is_filter && options->json)
        return usage_error(options, "--json and a sysprof capture contradict each other");
    if (is_filter && options->profile.save_failures)
        return usage_error(options, "--save-failures does not go with --format sysprof");
    if (options->own->mode && !is_filter)
        return usage_error(options, "--mode goes with --format sysprof");
    if (options->own->mode && !filter_mode_named(options->own->mode, out))
        return usage_error(options, "--mode takes none, passthru or naive, not '%s'",
                           options->own->mode);
    return NULL;
}

// Ctrl-C goes to the whole pipeline, and the recorder still has its last samples to write.
static void wait_for_the_end(int number)
{
    static const char note[] = "corewind: reading on to the end; Ctrl-C again gives up\n";
    const int saved = errno;
    (void)number;
    (void)!write(STDERR_FILENO, note, sizeof note - 1);
    errno = saved;
}

static void outlast_first_interrupt(void)
{
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = wait_for_the_end,
                                .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
}

// Whether `output` is the input's file, or another of its directory's.
static bool would_replace(const char *output, const struct stat *input, const char *directory)
{
    struct stat existing;
    if (!output || stat(output, &existing) != 0 || !S_ISREG(existing.st_mode))
        return false;
    OWNED(heap) char *parent = path_directory(output);
    return (existing.st_dev == input->st_dev && existing.st_ino == input->st_ino) ||
           (directory && is_same_file(parent, directory) &&
            text_starts_with(path_base(output), PERF_DIRECTORY_DATA "."));
}

static struct error *open_input(const struct options *options, bool is_filter,
                                struct recording *out, struct backlog **backlog)
{
    const size_t count = options->operands.count + (options->own->input != NULL);
    if (count > 1 || (count == 0 && !is_filter))
        return usage_error(options, "give one recording, or - for stdin");
    const char *path = options->operands.count ? options->operands.items[0] : options->own->input;
    const bool is_stdin = !path || strcmp(path, "-") == 0;
    out->name = is_stdin ? "stdin" : path;
    out->directory = !is_stdin && is_directory(path) ? path : NULL;
    OWNED(heap)
    char *file = out->directory ? path_join(path, PERF_DIRECTORY_DATA) : copy_text(out->name);
    out->stream->descriptor = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(file, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat input;
    if (out->stream->descriptor < 0 || fstat(out->stream->descriptor, &input) != 0)
        return error_from_errno("%s", file);
    if (would_replace(options->output, &input, out->directory))
        return error_new("%s: the output would replace the input", options->output);
    if (!S_ISFIFO(input.st_mode) && !S_ISSOCK(input.st_mode))
        return NULL;
    outlast_first_interrupt();
    return backlog_start(&out->stream->descriptor, backlog);
}

static struct error *write_profile(const struct options *options, const struct recording *recording,
                                   struct profile_losses *losses)
{
    OWNED(profile_output)
    struct profile_output output = {.profile = {.title = path_base(recording->name),
                                                .unit = "samples",
                                                .memory = PROFILE_MEMORY}};
    TRY(profile_output_open(options, "sysprof", &output));
    struct error *error = recording_read(
        recording, &(struct recording_sink){profile_output_add, .context = &output}, losses);
    return profile_output_finish(&output, losses, error);
}

static struct error *run(const struct options *options, enum status *status)
{
    const bool is_filter = options->profile.format ? strcmp(options->profile.format, "sysprof") == 0
                                                   : options->own->mode != NULL;
    enum filter_mode mode = FILTER_NAIVE;
    TRY(choose_mode(options, is_filter, &mode));
    OWNED(finder) struct finder *finder = NULL;
    TRY(finder_new(&options->run.input.finder, &finder));
    OWNED(backlog) struct backlog *backlog = NULL;
    OWNED(byte_stream) struct byte_stream stream = {.descriptor = -1};
    struct recording recording = {.stream = &stream,
                                  finder,
                                  options->run.engine,
                                  stderr_notifier,
                                  .may_ask_live_processes = true,
                                  .trusts_cfi = options->run.input.trusts_cfi};
    TRY(open_input(options, is_filter, &recording, &backlog));

    struct profile_losses losses = {0};
    TRY(is_filter ? sysprof_filter(&recording, mode, options->output, &losses)
                  : write_profile(options, &recording, &losses));
    *status = losses.is_cut_off ? STATUS_FOUND : STATUS_GOOD;
    return backlog ? error_wrap(backlog_check(backlog), "%s", recording.name) : NULL;
}

const struct command command_samples = {
    .name = "samples",
    .operands = "FILE | DIRECTORY | -",
    .summary = "unwind the samples of a perf recording or a sysprof capture",
    .details =
        "Reads what `perf record --call-graph dwarf` wrote, or a sysprof capture with copies of\n"
        "the stack. Writes the stacks, and a summary on stderr. With --format sysprof it is a\n"
        "filter that writes a capture with call chains. Exits 1 if the input is cut off.",
    .options = OPTION_LIST(
        OPTION(input, "input", 'i', "FILE", "what to read, in place of the operand"),
        OPTION(mode, "mode", 'm', "NAME", "for a sysprof filter: none, passthru or naive"),
        OUTPUT_OPTION, NAMING_OPTIONS, SAVE_FAILURES_OPTIONS, SYSROOT_OPTION, SEARCH_OPTIONS,
        STORE_OPTION, TRUST_CFI_OPTION, ENGINE_OPTIONS, FORMAT_OPTIONS),
    .run = run,
};
