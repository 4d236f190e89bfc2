// Prints the places of a module's addresses, which it reads in hex from stdin: a line for each
// address, with a tab after every function, file and line.
//
// usage: print_lines FILE

#include <stdio.h>

#include "runtime/runtime.h"
#include "symbols/frames.h"

static void print_note(void *context, const char *note)
{
    (void)context;
    fprintf(stderr, "%s\n", note);
}

static struct error *print_lines(const char *path)
{
    const struct finder_options options = {.notifier = {print_note}};
    OWNED(finder) struct finder *finder = NULL;
    TRY(finder_new(&options, &finder));
    OWNED(module) struct module *module = NULL;
    TRY(module_open_path(path, &module));
    module->finder = finder;
    const struct space_options space_options = {finder, all_runtimes, .notifier = options.notifier};
    OWNED(space)
    struct space *space = space_new(snapshot_new(path, module->file->arch), &space_options);
    struct space_file file = {
        .mapped = &(struct mapped_file){0}, .state = FILE_FOUND, .module = module};
    struct frame frame = {
        .file = &file, .is_exact = true, .runtime = runtime_of(space, &file, false)};

    OWNED(vector) struct places places = {0};
    for (char line[32]; fgets(line, sizeof line, stdin); putchar('\n')) {
        frame.elf_address = strtoull(line, NULL, 16);
        TRY(frame_places(&frame, NAMING_LINES, &places));
        vector_each(place, &places)
            printf("%s\t%s\t%u\t", place->function ?: "", place->file ?: "", place->line);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    OWNED(error)
    struct error *error = argc == 2 ? print_lines(argv[1]) : error_new("give one file");
    if (error)
        print_note(NULL, error->message);
    return error != NULL;
}
