#include "cli/module_paths.h"

#include <sys/stat.h>

struct error *list_module_paths(const char *command, const struct options *options,
                                struct module_paths *out)
{
    if (options->operands.count == 0)
        return usage_error(command, "give a file or a directory");
    vector_each(operand, &options->operands) {
        if (!is_directory(*operand)) {
            vector_push(out, (struct module_path){copy_text(*operand), true});
            continue;
        }
        OWNED(strings) struct strings files = {0};
        TRY(list_files(*operand, &files));
        vector_each(file, &files) {
            struct stat status;
            if (lstat(*file, &status) == 0 && S_ISREG(status.st_mode))
                vector_push(out, (struct module_path){TAKE(*file), false});
        }
    }
    return NULL;
}

void module_paths_cleanup(struct module_paths *paths)
{
    vector_each(path, paths)
        free(path->path);
    free(paths->items);
}

struct error *open_module_path(const struct module_path *path, struct module **out)
{
    OWNED(module) struct module *module = NULL;
    OWNED(error) struct error *error = module_open_path(path->path, &module);
    if (!error && module_is_debug_file(module))
        error = error_coded(ENOTSUP, "%s: a debug file; give the file that it was split from",
                            path->path);
    if (!error)
        *out = TAKE(module);
    else if (path->is_named || (error->code != ENOEXEC && error->code != ENOTSUP))
        return TAKE(error);
    return NULL;
}
