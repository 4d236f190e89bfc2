#include "module/search.h"

#include "base/file.h"
#include "module/archive.h"

struct error *search_init(struct search *search, const struct finder_options *options)
{
    *search = (struct search){options, .by_build_id.value_size = sizeof(char *)};
    const struct option_names *names = option_names_or_flags(options->names);
    OWNED(module) struct module *exe = NULL;
    if (options->exe)
        TRY(error_wrap(module_open_path(options->exe, &exe), "%s", names->exe));
    if (options->sysroot && !is_directory(options->sysroot))
        return error_coded(ENOENT, "%s: %s: not a directory", names->sysroot, options->sysroot);
    vector_each(directory, &options->module_dirs) {
        if (!is_directory(*directory))
            return error_coded(ENOENT, "%s: %s: not a directory", names->module_dir, *directory);
        TRY(error_wrap(list_files(*directory, &search->files), "%s", names->module_dir));
    }
    return options->debuginfod ? error_wrap(debuginfod_new(options->notifier, options->on_progress,
                                                           &search->debuginfod),
                                            "%s", names->debuginfod)
                               : NULL;
}

void search_cleanup(struct search *search)
{
    debuginfod_free(search->debuginfod);
    strings_cleanup(&search->files);
    hash_map_cleanup(&search->by_build_id);
}

static char *index_key(const char *build_id, bool is_debug_file)
{
    return format("%c%s", is_debug_file ? 'd' : 'm', build_id);
}

static void index_module_dirs(struct search *search)
{
    vector_each(path, &search->files) {
        OWNED(module) struct module *module = NULL;
        if (failed(module_open_path(*path, &module)) || !module->build_id[0])
            continue;
        OWNED(heap) char *key = index_key(module->build_id, module_is_debug_file(module));
        const char **first = hash_map_insert(&search->by_build_id, key, strlen(key));
        if (!*first)
            *first = *path;
    }
    search->indexed = true;
}

void candidates_cleanup(struct candidates *candidates)
{
    vector_each(candidate, candidates)
        free(candidate->path);
    free(candidates->items);
}

void candidates_add(struct candidates *candidates, char *path, enum path_kind kind)
{
    vector_push(candidates, (struct candidate){.kind = kind});
    vector_last(candidates)->path = path;
}

void search_by_build_id(struct search *search, const char *build_id, bool is_debug_file,
                        struct candidates *out)
{
    if (!search->indexed)
        index_module_dirs(search);
    OWNED(heap) char *key = index_key(build_id, is_debug_file);
    const char *const *path = hash_map_find(&search->by_build_id, key, strlen(key));
    if (path)
        candidates_add(out, copy_text(*path), PATH_OF_USER);
}

void search_by_name(const struct search *search, const char *name, struct candidates *out)
{
    vector_each(path, &search->files) {
        if (strcmp(path_base(*path), name) == 0)
            candidates_add(out, copy_text(*path), PATH_OF_USER);
    }
}

struct error *search_open_source(const struct search *search, const struct candidate *candidate,
                                 struct source **out)
{
    const struct finder_options *options = search->options;
    if (candidate->kind == PATH_OF_PROCESS && options->open)
        return options->open(options->open_context, candidate->path, out);
    if (candidate->kind != PATH_OF_PROCESS || !options->sysroot)
        return source_open(candidate->path, out);
    OWNED(heap) char *path = path_in_root(options->sysroot, candidate->path);
    return source_open(path, out);
}

struct error *search_open(const struct search *search, const struct candidate *candidate,
                          struct module **out)
{
    struct source *source = NULL;
    TRY(search_open_source(search, candidate, &source));
    if (candidate->member_start)
        TRY(archive_open_member(source, candidate->member_start, &source));
    return module_open(source, out);
}
