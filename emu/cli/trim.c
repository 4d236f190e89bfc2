#include "cli/commands.h"
#include "cli/print.h"

static void report(const char *path, const struct capture_sizes *sizes, json_t *cases)
{
    if (!cases) {
        print_line("trimmed %s; its stacks are unchanged", path);
        print_sizes(sizes);
        return;
    }
    json_t *json = json_pack("{so}", "path", json_text(path));
    json_set_sizes(json, sizes);
    json_array_append_new(cases, json);
}

// The input goes on using its own copy of the case while this one changes.
static struct error *trim(const struct options *options, const char *path, json_t *cases)
{
    OWNED(test_case) struct test_case *test_case = NULL;
    OWNED(input) struct input *input = NULL;
    TRY(test_case_load(path, &test_case));
    TRY(test_case_check_writable(test_case));
    TRY(input_open(path, &options->run.input, &input));

    OWNED(store) struct store *store = store_for_new_case(&options->run.input.store, path);
    struct capture_sizes sizes = {0};
    TRY(capture_trimmed(input->snapshot, store, test_case, &sizes));
    TRY(test_case_save(test_case, IF_EXISTS_REPLACE));
    report(path, &sizes, cases);
    if (!ref_equal(&test_case->core, &input->test_case->core))
        print_note("other cases may use the old blobs, so they stay in %s; the whole core is %s",
                   store->directory, input->test_case->core.hex);
    return NULL;
}

static struct error *run(const struct options *options, enum status *status)
{
    if (options->operands.count == 0)
        return usage_error("trim", "give a case");
    OWNED(strings) struct strings paths = {0};
    TRY(select_cases(options, &paths));
    OWNED(json) json_t *cases = options->json ? json_array() : NULL;
    vector_each(path, &paths) {
        OWNED(error) struct error *error = trim(options, *path, cases);
        if (error) {
            print_note("%s", error->message);
            *status = STATUS_CANNOT_RUN;
        }
    }
    if (cases)
        print_json(json_pack("{sO}", "cases", cases));
    return NULL;
}

const struct command command_trim = {
    .name = "trim",
    .operands = "CASE | DIR ...",
    .summary = "shrink a case to what unwinding needs",
    .details = "Keeps the live stacks, unwind data and symbols, and scrubs the arguments and the\n"
               "environment. Locals on the stack, registers and paths remain. The case is\n"
               "rewritten only once the trimmed blobs have given the same stacks.",
    .options = {STORE_OPTIONS, OPTION_JSON},
    .run = run,
};
