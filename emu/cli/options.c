#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/print.h"
#include "engine/engine.h"

// getopt returns a long option's id plus this, clear of all characters.
#define LONG_OPTION 256

enum option_kind {
    KIND_FLAG,    // bool
    KIND_TEXT,    // const char *
    KIND_TEXTS,   // struct strings
    KIND_NUMBER,  // uint64_t
    KIND_NUMBERS, // struct numbers
};

static const struct option_spec {
    const char *name;
    char letter;
    enum option_kind kind;
    size_t offset;
    const char *argument;
    const char *help;
} specs[OPTION_COUNT] = {
#define SPEC(constant, name, letter, kind, member, argument, help) \
    [OPTION_##                                                     \
        constant] = {name, letter, KIND_##kind, offsetof(struct options, member), argument, help},
    OPTIONS(SPEC)
#undef SPEC
};

static bool takes(const struct command *command, enum option_id id)
{
    for (size_t i = 0; command->options[i]; i++) {
        if (command->options[i] == id)
            return true;
    }
    return id == OPTION_HELP;
}

char *usage_message(const char *command, const char *pattern, ...)
{
    OWNED(heap) char *problem = FORMATTED(pattern);
    return format("%s: %s; see corewind %s --help", command, problem, command);
}

static bool append_numbers(struct numbers *numbers, const char *list)
{
    OWNED(heap) char *copy = copy_text(list);
    char *rest = copy;
    for (const char *item; (item = strsep(&rest, ","));) {
        uint64_t number = 0;
        if (!text_to_number(item + strspn(item, " "), &number))
            return false;
        vector_push(numbers, number);
    }
    return true;
}

// Returns what the value should have been, or NULL.
static const char *set_option(struct options *options, const struct option_spec *spec,
                              const char *value)
{
    void *member = (uint8_t *)options + spec->offset;
    switch (spec->kind) {
    case KIND_FLAG:
        *(bool *)member = true;
        return NULL;
    case KIND_TEXT:
        *(const char **)member = value;
        return value[0] ? NULL : "a value";
    case KIND_TEXTS:
        vector_push((struct strings *)member, copy_text(value));
        return NULL;
    case KIND_NUMBER:
        return text_to_number(value, member) && *(uint64_t *)member > 0 ? NULL : "a number above 0";
    case KIND_NUMBERS:
        return append_numbers(member, value) ? NULL : "numbers, in decimal or after 0x in hex";
    }
    return NULL;
}

struct getopt_tables {
    struct option longs[OPTION_COUNT + 1];
    char letters[2 * OPTION_COUNT + 3];
};

static void fill_tables(const struct command *command, struct getopt_tables *tables)
{
    struct option *next = tables->longs;
    char *letter = stpcpy(tables->letters, command->runs_a_program ? "+:" : ":");
    for (enum option_id id = 1; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &specs[id];
        if (!takes(command, id))
            continue;
        *next++ = (struct option){spec->name, spec->argument ? required_argument : no_argument,
                                  NULL, LONG_OPTION + (int)id};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->argument)
            *letter++ = ':';
    }
}

static const struct option_spec *spec_for(int code)
{
    for (int id = 1; id < OPTION_COUNT; id++) {
        if (code == LONG_OPTION + id || (code && code == specs[id].letter))
            return &specs[id];
    }
    return NULL;
}

// getopt takes any unambiguous prefix, which a later option could make ambiguous under a script.
static bool is_spelled_out(const struct option_spec *spec, char **argv)
{
    const char *word = argv[optind - (optarg && optarg == argv[optind - 1] ? 2 : 1)];
    return strcspn(word + 2, "=") == strlen(spec->name);
}

static void default_from_environment(const char **option, const char *variable)
{
    const char *value = getenv(variable);
    if (!*option && value && value[0])
        *option = value;
}

struct error *options_parse(const struct command *command, int argc, char **argv,
                            struct options *out)
{
    struct getopt_tables tables = {0};
    fill_tables(command, &tables);
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.longs, NULL)) != -1;) {
        const struct option_spec *spec = spec_for(code);
        if (code == ':')
            return usage_error(command->name, "%s needs a value", argv[optind - 1]);
        if (!spec && optopt > 0 && optopt < LONG_OPTION)
            return usage_error(command->name, "unknown option -%c", optopt);
        if (!spec)
            return usage_error(command->name, "unknown option %s", argv[optind - 1]);
        if (code >= LONG_OPTION && !is_spelled_out(spec, argv))
            return usage_error(command->name, "write --%s in full", spec->name);
        const char *wanted = set_option(out, spec, optarg);
        if (wanted)
            return usage_error(command->name, "--%s takes %s, not '%s'", spec->name, wanted,
                               optarg);
    }
    for (int i = optind; i < argc; i++)
        vector_push(&out->operands, copy_text(argv[i]));

    default_from_environment(&out->run.input.store.directory, "COREWIND_STORE");
    default_from_environment(&out->run.input.store.remote, "COREWIND_REMOTE");
    out->run.input.store.on_progress = print_store_progress;
    if (out->pid > INT32_MAX)
        return usage_error(command->name, "--pid is out of range");
    struct engine_choice *engine = &out->run.engine;
    out->run.compares_engines =
        command->compares_engines && engine->kind && strcmp(engine->kind, "all") == 0;
    if (!out->run.compares_engines)
        return out->help ? NULL : engine_check_choice(*engine);
    engine->kind = NULL;
    return engine_check_choice((struct engine_choice){"kernel", engine->object});
}

void options_cleanup(struct options *options)
{
    for (enum option_id id = 1; id < OPTION_COUNT; id++) {
        void *member = (uint8_t *)options + specs[id].offset;
        if (specs[id].kind == KIND_TEXTS)
            strings_cleanup(member);
        if (specs[id].kind == KIND_NUMBERS)
            vector_cleanup(member);
    }
    strings_cleanup(&options->operands);
}

void print_command_help(const struct command *command)
{
    printf("usage: corewind %s [OPTION]... %s\n\n%s\n\n", command->name, command->operands,
           command->details);
    for (enum option_id id = 1; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &specs[id];
        if (!takes(command, id))
            continue;
        OWNED(heap) char *letter = spec->letter ? format("-%c,", spec->letter) : copy_text("");
        const char *argument = spec->argument ? spec->argument : "";
        OWNED(heap) char *name = format("--%s %s", spec->name, argument);
        printf("  %-3s %-20s %s\n", letter, name, spec->help);
    }
}
