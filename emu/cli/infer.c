#include <inttypes.h>
#include <stdio.h>

#include "check/inference_check.h"
#include "cli/commands.h"
#include "cli/module_paths.h"
#include "cli/print.h"

static void print_check(const char *path, const struct inference_check *check)
{
    print_line("%s", path);
    vector_each(difference, &check->contradictions.differences)
        printf("  0x%" PRIx64 "  %s\n", difference->address, difference->text);
    const double share = check->described ? (double)check->inferred / (double)check->described : 0;
    printf("  %" PRIu64 " of %" PRIu64 " instructions inferred (%.2f%%); %" PRIu64
           " contradict the CFI\n",
           check->inferred, check->described, 100 * share, check->contradictions.difference_count);
}

static json_t *check_to_json(const char *path, const struct inference_check *check)
{
    json_t *examples = json_array();
    vector_each(difference, &check->contradictions.differences)
        json_array_append_new(examples,
                              json_pack("{so ss}", "address", json_address(difference->address),
                                        "text", difference->text));
    json_t *json = json_pack("{so}", "path", json_text(path));
    json_set_count(json, "described", check->described);
    json_set_count(json, "inferred", check->inferred);
    json_set_count(json, "contradicted", check->contradictions.difference_count);
    json_object_set_new(json, "examples", examples);
    return json;
}

static struct error *run(const struct options *options, enum status *status)
{
    OWNED(module_paths) struct module_paths paths = {0};
    TRY(list_module_paths("infer", options, &paths));
    OWNED(json) json_t *files = json_array();
    size_t checked = 0;
    vector_each(path, &paths) {
        OWNED(module) struct module *module = NULL;
        OWNED(inference_check) struct inference_check check = {0};
        TRY(open_module_path(path, &module));
        if (!module)
            continue;
        TRY(inference_check(module, &check));
        checked++;
        if (check.contradictions.difference_count)
            *status = STATUS_FOUND;
        if (options->json)
            json_array_append_new(files, check_to_json(path->path, &check));
        else
            print_check(path->path, &check);
    }
    if (checked == 0)
        return error_new("%s: no x86-64 or arm64 ELF file found", options->operands.items[0]);
    if (options->json)
        print_json(json_pack("{sO}", "files", files));
    return NULL;
}

const struct command command_infer = {
    .name = "infer",
    .operands = "ELF | DIR ...",
    .summary = "check rules inferred from machine code against a file's CFI",
    .details =
        "Hides the file's unwind data and debug file, infers rules from its code alone, and\n"
        "compares. Shows the first contradiction in each function, and exits 1 if there is any.",
    .options = {OPTION_JSON},
    .run = run,
};
