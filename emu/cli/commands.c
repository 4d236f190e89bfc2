#include "cli/commands.h"

#include <sys/resource.h>

#include "base/parallel.h"

// The address space that a job reserves: 98 MiB for the replay's tables, the unpacked size of its
// core and modules, and 72 MiB for its thread's stack and malloc arena.
#define ADDRESS_SPACE_OF_JOB (UINT64_C(320) << 20)

struct error *open_operand(const struct options *options, struct input **out)
{
    if (options->operands.count != (options->pid ? 0 : 1))
        return usage_error(options, "give one input");
    // A minidump has only what our own unwinder reads.
    if (options->pid)
        return input_open_process((pid_t)options->pid, options->run.adapter != NULL,
                                  &options->run.input, out);
    return input_open(options->operands.items[0], &options->run.input, out);
}

void print_result(const struct options *options, json_t *json, const char *pattern, ...)
{
    OWNED(json) json_t *result = json;
    OWNED(heap) char *line = FORMATTED(pattern);
    if (options->json)
        print_json(TAKE(result));
    else
        print_line("%s", line);
}

struct error *check_replaceable(const struct options *options, const char *path)
{
    if (!options->force && path_exists(path))
        return error_new("%s: it exists already; --force replaces it", path);
    return NULL;
}

// CI shows whatever report it finds, so an earlier one must not outlive a run that fails.
struct error *run_with_junit(const struct options *options, junit_work *work, enum status *status)
{
    const char *report = options->junit;
    const char *baseline =
        options->baseline.read ? options->baseline.read : options->baseline.write;
    if (report && baseline && is_same_file(report, baseline))
        return usage_error(options, "--junit would replace the baseline, %s", baseline);
    OWNED(junit) struct junit junit = {0};
    OWNED(error) struct error *error = work(options, &junit, status);
    if (error)
        junit_add_error(&junit, options->command, error);
    OWNED(error) struct error *unwritten = report ? junit_write(&junit, report) : NULL;
    return error ? TAKE(error) : TAKE(unwritten);
}

// By default, no more than the limits on memory have room for; but one is always tried.
size_t job_count(const struct options *options)
{
    struct rlimit address_space = {.rlim_cur = RLIM_INFINITY};
    struct rlimit data = address_space;
    getrlimit(RLIMIT_AS, &address_space);
    getrlimit(RLIMIT_DATA, &data);
    const uint64_t room = smaller(address_space.rlim_cur, data.rlim_cur) / ADDRESS_SPACE_OF_JOB;
    return options->jobs ?: smaller(processor_count(), larger(room, 1));
}
