#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/faults.h"
#include "cli/survey.h"
#include "runtime/runtime.h"
#include "table/corrections.h"
#include "table/stats.h"

struct own_options {
    struct numbers addresses;
    bool infer;
    bool stats;
    bool check;
    bool faults;
};

struct job {
    char *problem; // See table_problem; may be NULL.
    const struct arch *arch;
    struct rows rows;
    struct table_stats stats;
    struct table_check check;
};

// A page at a time, as replay would, so that what the code says is shown too.
static struct error *build_at(const struct options *options, struct module *module,
                              struct table *table, struct rows *rows)
{
    OWNED(vector) struct ranges code = {0};
    OWNED(vector) struct ranges wanted = {0};
    module_code_ranges(module, &code);
    vector_each(address, &options->own->addresses) {
        if (!ranges_cover(&code, *address, 1))
            return error_new("%s: 0x%" PRIx64 " is in no executable segment; --at takes an ELF "
                             "address, as frames show it",
                             module->path, *address);
        TRY(table_rule_at(table, *address, &(struct rule){0}));
        ranges_add(&wanted, *address, *address + 1);
    }
    ranges_normalize(&wanted);
    vector_each(range, &wanted)
        TRY(table_build(table, *range, rows));
    return NULL;
}

static struct error *build(const struct options *options, struct module *module, struct job *job)
{
    job->arch = module->file->arch;

    OWNED(table) struct table *table = table_with_runtime(module);
    if (options->run.input.trusts_cfi && !options->own->check) // That allows for corrections.
        table_trust_cfi(table);
    const struct error *problem = table_problem(table);
    if (problem && options->own->check)
        return error_new("%s", problem->message);
    job->problem = problem ? copy_text(problem->message) : NULL;
    job->rows.rules = rule_set_new();
    if (options->own->addresses.count)
        return build_at(options, module, table, &job->rows);
    TRY(options->own->infer ? table_examine_all(table) : table_examine_listed(table));
    TRY(table_build_all(table, &job->rows));
    if (options->own->stats)
        job->stats = table_stats(module, &job->rows);
    return options->own->check ? table_check(table, &job->rows, &job->check) : NULL;
}

static void release_rows(struct job *job)
{
    rows_cleanup(&job->rows);
    rule_set_free(job->rows.rules);
    job->rows = (struct rows){0};
}

static bool shows_rows(const struct options *options)
{
    return !options->own->stats && !options->own->check;
}

// Rows that are not to be shown are not kept while the files before this one are finished.
static struct error *examine(const struct options *options, struct module *module, void *job)
{
    struct error *error = build(options, module, job);
    if (!shows_rows(options))
        release_rows(job);
    return error;
}

static void cleanup(void *result)
{
    struct job *job = result;
    release_rows(job);
    table_check_cleanup(&job->check);
    free(job->problem);
}

// Each show_ function prints, or else adds to `json` if that is not NULL.
static void show_span(const struct job *job, struct span span, json_t *json)
{
    const struct rule *rule = &job->rows.rules->rules.items[span.rule];
    OWNED(heap) char *text = rule_text(rule, job->arch);
    const char *source = rule_origin(rule);
    const char *correction = correction_name(rule->correction);
    if (json)
        json_array_append_new(json, json_pack("{so so ss ss ss*}", "start",
                                              json_address(span.range.start), "end",
                                              json_address(span.range.end), "source", source,
                                              "rule", text, "correction", correction));
    else
        printf("  0x%" PRIx64 "-0x%" PRIx64 "  %-12s  %s%s%s\n", span.range.start, span.range.end,
               source, text, correction ? "  corrected: " : "", correction ?: "");
}

static void show_rows(const struct options *options, const struct job *job, json_t *json)
{
    json_t *table = json ? json_array() : NULL;
    struct span span;
    vector_each(address, &options->own->addresses) {
        if (rows_find(&job->rows, *address, &span))
            show_span(job, span, table);
    }
    struct span_iterator iterator = {0};
    while (!options->own->addresses.count && rows_next_span(&job->rows, &iterator, &span))
        show_span(job, span, table);
    if (json)
        json_object_set_new(json, "table", table);
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static void show_stats(const struct table_stats *stats, json_t *json)
{
    if (json) {
        json_t *unsupported = json_object();
        for (enum reason reason = 1; reason < REASON_COUNT; reason++)
            json_set_count(unsupported, reason_name(reason), stats->unsupported[reason]);
        json_set_count(json, "rows", stats->rows);
        json_set_count(json, "bytes", stats->bytes);
        json_set_count(json, "rules", stats->rules);
        json_set_count(json, "code_bytes", stats->code_bytes);
        json_set_count(json, "covered_bytes", stats->covered_bytes);
        json_set_count(json, "inferred_bytes", stats->inferred_bytes);
        json_object_set_new(json, "unsupported", unsupported);
        return;
    }
    printf("  %" PRIu64 " rows and %" PRIu64 " rules in %" PRIu64 " bytes, %.2f a row\n",
           stats->rows, stats->rules, stats->bytes, ratio(stats->bytes, stats->rows));
    printf("  %.2f%% of %" PRIu64 " executable bytes have a rule\n",
           100 * ratio(stats->covered_bytes, stats->code_bytes), stats->code_bytes);
    for (enum reason reason = 1; reason < REASON_COUNT; reason++) {
        if (stats->unsupported[reason])
            printf("  %" PRIu64 " unsupported: %s\n", stats->unsupported[reason],
                   reason_name(reason));
    }
}

static void show_check(const struct table_check *check, json_t *json)
{
    if (json) {
        json_t *counts = json_pack("{sI sI sI sI}", "compared", (json_int_t)check->compared,
                                   "beyond_libdw", (json_int_t)check->beyond_libdw, "unsupported",
                                   (json_int_t)check->unsupported, "differences",
                                   (json_int_t)check->difference_count);
        json_set_count(counts, "sframe_compared", check->sframe);
        show_differences(check, counts);
        json_object_set_new(json, "check", counts);
        return;
    }
    show_differences(check, NULL);
    if (check->difference_count > check->differences.count)
        printf("  ... and %" PRIu64 " more\n", check->difference_count - check->differences.count);
    if (check->unsupported)
        printf("  %" PRIu64 " unsupported row%s, not compared\n", check->unsupported,
               plural(check->unsupported));
    if (check->beyond_libdw)
        printf("  %" PRIu64 " row%s that libdw cannot read, not compared\n", check->beyond_libdw,
               plural(check->beyond_libdw));
}

static bool show(const struct survey *survey, const char *path, const void *result, json_t *json)
{
    const struct options *options = survey->options;
    const struct job *job = result;
    if (job->problem)
        print_note("%s; the table lacks its rows", job->problem);
    if (job->check.unread_sframe)
        print_note("%s; it is not checked", job->check.unread_sframe);
    if (!json && (!options->own->check || options->own->stats || job->check.difference_count ||
                  job->check.unsupported || job->check.beyond_libdw))
        print_line("%s", path);
    if (shows_rows(options))
        show_rows(options, job, json);
    if (options->own->stats)
        show_stats(&job->stats, json);
    if (options->own->check)
        show_check(&job->check, json);

    struct table_check *totals = survey->totals;
    totals->compared += job->check.compared;
    totals->sframe += job->check.sframe;
    totals->unsupported += job->check.unsupported;
    totals->difference_count += job->check.difference_count;
    return job->check.difference_count > 0;
}

static const struct examiner examiner = {sizeof(struct job), examine, cleanup, show,
                                         .finds_debug_files = true};

static void print_totals(size_t files, const struct table_check *totals)
{
    printf("%zu file%s: %" PRIu64 " rows compared with libdw, ", files, plural(files),
           totals->compared);
    if (totals->sframe)
        printf("%" PRIu64 " of .sframe with .eh_frame, ", totals->sframe);
    printf("%" PRIu64 " unsupported, %" PRIu64 " different\n", totals->unsupported,
           totals->difference_count);
}

static struct error *run(const struct options *options, enum status *status)
{
    if (options->own->faults && (options->own->addresses.count || options->own->infer ||
                                 !shows_rows(options) || options->run.input.trusts_cfi))
        return usage_error(
            options, "--faults goes with none of --at, --infer, --stats, --check and --trust-cfi");
    if (options->own->faults)
        return survey_faults(options, status);
    if (options->own->addresses.count && !shows_rows(options))
        return usage_error(options, "--at goes with neither --stats nor --check");
    struct table_check totals = {0};
    struct survey survey = {options, &examiner, shows_rows(options) ? 1 : job_count(options),
                            .totals = &totals};
    TRY(survey_run(&survey, status));
    if (options->own->check && !options->json)
        print_totals(survey.shown, &totals);
    return NULL;
}

const struct command command_table = {
    .name = "table",
    .operands = "ELF | DIR | ARCHIVE ...",
    .summary = "print, measure or check the unwind table of an ELF file",
    .details =
        "Prints each row's addresses, source and rule. In a directory, files that are "
        "not\n" ARCH_NAMES " modules are passed over. With --check, exits 1 if libdw differs;\n"
        "with --faults, if there is a fault.",
    .options = OPTION_LIST(
        OPTION(addresses, "at", 0, "ADDR", "only the row at this ELF address; repeatable"),
        OPTION(infer, "infer", 0, NULL, "add rules from machine code where CFI has gaps"),
        OPTION(stats, "stats", 0, NULL, "print counts and sizes"),
        OPTION(check, "check", 0, NULL,
               "compare every row with libdw's, and .sframe with .eh_frame"),
        OPTION(faults, "faults", 0, NULL, "report where the machine code proves the CFI wrong"),
        TRUST_CFI_OPTION, JOBS_OPTION, SYSROOT_OPTION, SEARCH_OPTIONS),
    .run = run,
};
