// The ELF files that a command's operands name, one by one or as whole trees.

#pragma once

#include "cli/options.h"

struct module_path {
    char *path;
    bool is_named; // By the user, and not just found in a directory.
};

struct module_paths VECTOR_OF(struct module_path);

// Within a directory, no symbolic link is followed.
MUST_CHECK struct error *list_module_paths(const char *command, const struct options *options,
                                           struct module_paths *out);

void module_paths_cleanup(struct module_paths *paths);

// `out` stays NULL for a file that was only found, and is no module of ours.
MUST_CHECK struct error *open_module_path(const struct module_path *path, struct module **out);
