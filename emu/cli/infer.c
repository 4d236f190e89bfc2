#include <inttypes.h>
#include <stdio.h>

#include "check/inference_check.h"
#include "cli/commands.h"
#include "cli/survey.h"

static struct error *examine(const struct options *options, struct module *module, void *check)
{
    (void)options;
    return inference_check(module, check);
}

static void cleanup(void *check)
{
    inference_check_cleanup(check);
}

static bool show(const struct survey *survey, const char *path, const void *result, json_t *json)
{
    (void)survey;
    const struct inference_check *check = result;
    const uint64_t contradicted = check->contradictions.difference_count;
    if (json) {
        json_set_count(json, "described", check->described);
        json_set_count(json, "inferred", check->inferred);
        json_set_count(json, "contradicted", contradicted);
    } else {
        print_line("%s", path);
    }
    show_differences(&check->contradictions, json);
    const double share = check->described ? (double)check->inferred / (double)check->described : 0;
    if (!json)
        printf("  %" PRIu64 " of %" PRIu64 " instructions inferred (%.2f%%); %" PRIu64
               " contradict the CFI\n",
               check->inferred, check->described, 100 * share, contradicted);
    return contradicted > 0;
}

static const struct examiner examiner = {sizeof(struct inference_check), examine, cleanup, show,
                                         .stops_at_error = true};

static struct error *run(const struct options *options, enum status *status)
{
    struct survey survey = {options, &examiner, .jobs = 1};
    return survey_run(&survey, status);
}

const struct command command_infer = {
    .name = "infer",
    .operands = "ELF | DIR | ARCHIVE ...",
    .summary = "check rules inferred from machine code against a file's CFI",
    .details =
        "Hides the file's unwind data and debug file, infers rules from its code alone, and\n"
        "compares. Shows the first contradiction in each function, and exits 1 if there is any.",
    .run = run,
};
