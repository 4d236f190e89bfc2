#include <signal.h>
#include <stdio.h>

#include "api/corewind.h"
#include "cli/commands.h"
#include "cli/mishaps.h"

#define ADDRESS_OF(name) &command_##name,
static const struct command *const commands[] = {COMMANDS(ADDRESS_OF)};
#undef ADDRESS_OF

static void print_help(FILE *stream)
{
    fputs("usage: corewind COMMAND [OPTION]... [ARGUMENT]...\n\n"
          "Replays stopped processes through a BPF stack unwinder, and checks the stacks.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nEvery command has --help. The exit status is 0 if all is good, 1 if it ran and found\n"
          "something, and 2 if it could not run.\n",
          stream);
}

static const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    }
    return NULL;
}

// argv[0] is the command's name.
static struct error *dispatch(int argc, char **argv, enum status *status)
{
    if (strcmp(argv[0], "--version") == 0) {
        printf("corewind %s\n", corewind_version());
        return NULL;
    }
    const bool wants_help =
        !strcmp(argv[0], "help") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h");
    if (wants_help && argc == 1) {
        print_help(stdout);
        return NULL;
    }
    const char *name = argv[wants_help];
    const struct command *command = command_named(name);
    if (!command)
        return error_new("unknown command '%s'; see corewind --help", name);
    if (!wants_help)
        return command_main(command, argc, argv, status);
    print_command_help(command);
    return NULL;
}

static void *allocate_json(size_t size)
{
    return reallocate(NULL, size, 1);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_CANNOT_RUN;
    }
    json_set_alloc_funcs(allocate_json, free);
    signal(SIGXFSZ, SIG_IGN); // Past a file size limit, a write should fail with an error.
    catch_lost_pages();

    enum status status = STATUS_GOOD;
    OWNED(error) struct error *error = dispatch(argc - 1, argv + 1, &status);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error = error_from_errno("cannot write the output");
    if (!error)
        return (int)status;
    print_note("%s", error->message);
    print_details(error->details);
    return STATUS_CANNOT_RUN;
}
