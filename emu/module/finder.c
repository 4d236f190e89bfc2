#include "module/finder.h"

#include <inttypes.h>

#include "base/file.h"
#include "module/archive.h"
#include "module/debug_file.h"

struct finder {
    struct search search;
    bool shares;
    struct hash_map shared; // Sharing key -> module, which is not owned.
};

struct error *finder_new(const struct finder_options *options, struct finder **out)
{
    OWNED(finder) struct finder *finder = NEW(struct finder);
    finder->shared.value_size = sizeof(struct module *);
    TRY(search_init(&finder->search, options));
    *out = TAKE(finder);
    return NULL;
}

void finder_free(struct finder *finder)
{
    if (!finder)
        return;
    search_cleanup(&finder->search);
    hash_map_cleanup(&finder->shared);
    free(finder);
}

struct notifier finder_notifier(const struct finder *finder)
{
    return finder ? finder->search.options->notifier : (struct notifier){0};
}

const struct option_names *finder_option_names(const struct finder *finder)
{
    return option_names_or_flags(finder ? finder->search.options->names : NULL);
}

bool finder_is_of_stored_files(const struct finder *finder)
{
    return finder->search.options->open != NULL;
}

char *stored_name(const char *path, uint64_t namesake_address)
{
    return namesake_address ? format("%s @0x%" PRIx64, path, namesake_address) : copy_text(path);
}

// Other programs' cases list a file by its plain path, even if it is deleted or has namesakes.
static void list_stored(const struct module_query *query, bool has_build_id, struct candidates *out)
{
    if (query->namesake_address)
        candidates_add(out, stored_name(query->path, query->namesake_address), PATH_OF_PROCESS);
    candidates_add(out, copy_text(query->path), PATH_OF_PROCESS);
    if (path_is_deleted(query->path) && (has_build_id || !query->has_successor))
        candidates_add(out, path_undeleted(query->path), PATH_OF_PROCESS);
}

// What is now at a deleted file's path is another file, unless a build id says otherwise.
static void list_by_path(const struct finder_options *options, const struct module_query *query,
                         bool has_build_id, struct candidates *out)
{
    if (path_is_deleted(query->path)) {
        candidates_add(out, copy_text(query->path), PATH_OF_PROCESS);
        if (!has_build_id)
            return;
    }
    OWNED(heap) char *path = path_undeleted(query->path);
    if (query->root && !options->sysroot)
        candidates_add(out, path_in_root(query->root, path), PATH_OF_MACHINE);
    candidates_add(out, copy_text(path), PATH_OF_PROCESS);

    // qemu-user looks outside its sysroot too.
    if (options->sysroot && (query->is_spelled || path[0] != '/'))
        candidates_add(out, TAKE(path), PATH_OF_MACHINE);
}

// These links lead to the very file, even if it has no path here. To follow one in map_files takes
// CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. The process may have mapped another file there since.
static void list_links_of_process(const struct module_query *query, struct candidates *out)
{
    OWNED(heap) char *process = path_directory(query->root);
    OWNED(heap)
    char *link = query->is_executable ? path_join(process, "exe")
                                      : format("%s/map_files/%" PRIx64 "-%" PRIx64, process,
                                               query->mapping.start, query->mapping.end);
    const struct file_status status = file_status_of(link);
    if (!status.inode || identity_is_file(&query->identity, link, &status) == SAME_FILE_NO)
        return;
    candidates_add(out, TAKE(link), PATH_OF_MACHINE);
    free(archive_path(query->path, &vector_last(out)->member_start));
}

static void list_candidates(struct search *search, const struct module_query *query,
                            struct candidates *out)
{
    const struct finder_options *options = search->options;

    // A wrong --exe is the user's mistake, and should not be papered over.
    if (query->is_executable && options->exe) {
        candidates_add(out, copy_text(options->exe), PATH_OF_USER);
        return;
    }
    const struct build_id id = wanted_build_id(query);
    if (id.hex[0])
        search_by_build_id(search, id.hex, false, out);

    // A case stores a member by itself. Anywhere else, its archive is looked for.
    const size_t first_by_path = out->count;
    uint64_t member_start = 0;
    OWNED(heap) char *archive = archive_path(query->path, &member_start);
    OWNED(heap) char *path = path_undeleted(archive);
    struct module_query of_archive = *query;
    of_archive.path = archive;
    search_by_name(search, path_base(path), out);
    if (!options->open)
        list_by_path(options, &of_archive, id.hex[0], out);
    for (size_t i = first_by_path; i < out->count; i++)
        out->items[i].member_start = member_start;
    if (options->open)
        list_stored(query, id.hex[0], out);
}

static enum provenance provenance_of(const struct finder_options *options,
                                     const struct candidate *candidate)
{
    if (candidate->kind != PATH_OF_PROCESS)
        return candidate->kind == PATH_OF_USER ? FILE_IS_NAMED : FILE_IS_FOUND;
    return options->open ? FILE_IS_STORED : options->sysroot ? FILE_IS_NAMED : FILE_IS_FOUND;
}

// Opens the first candidate that will do. Until then, `nearest` is why the first that exists will
// not; but a file that was rewritten under the process matters more than any other.
static bool open_first(const struct search *search, const struct module_query *query,
                       const struct candidates *candidates, struct error **nearest,
                       struct found_module *out)
{
    vector_each(candidate, candidates) {
        OWNED(module) struct module *module = NULL;
        OWNED(error) struct error *error = search_open(search, candidate, &module);
        if (!error)
            error = judge_module(query, module, provenance_of(search->options, candidate),
                                 &out->caveat);
        if (!error) {
            out->module = TAKE(module);
            return true;
        }
        if ((*nearest)->code == ENOENT ||
            (error->code == MODULE_REWRITTEN && (*nearest)->code != MODULE_REWRITTEN)) {
            error_free(*nearest);
            *nearest = TAKE(error);
        }
    }
    return false;
}

// The caller frees it.
static char *cure_for(const struct finder *finder, const struct module_query *query, int code)
{
    const struct option_names *names = finder_option_names(finder);
    const bool is_doubt = code == MODULE_IN_DOUBT || code == MODULE_REWRITTEN;
    if (finder_is_of_stored_files(finder))
        return format("make the case again, with %s or %s", names->sysroot, names->module_dir);
    if (query->is_executable)
        return format("name the right one with %s%s", names->exe,
                      is_doubt ? ", which overrules this doubt" : "");
    return format("supply %s with %s or %s%s", is_doubt ? "the right one" : "it", names->sysroot,
                  names->module_dir, is_doubt ? ", which overrule this doubt" : "");
}

static struct error *with_cure(const struct finder *finder, const struct module_query *query,
                               const struct error *cause)
{
    const bool is_absent = cause->code == ENOENT;
    OWNED(heap) char *name = stored_name(query->path, query->namesake_address);
    OWNED(heap) char *cure = cure_for(finder, query, cause->code);
    const bool may_be_fetched = wanted_build_id(query).hex[0] && !finder->search.debuginfod;
    return error_coded(cause->code, "module %s %s%s; %s%s%s", name,
                       is_absent ? "is missing" : "is not used: ", is_absent ? "" : cause->message,
                       cure, may_be_fetched ? ", or fetch it with " : "",
                       may_be_fetched ? finder_option_names(finder)->debuginfod : "");
}

void finder_share_modules(struct finder *finder)
{
    finder->shares = true;
}

void finder_forget(struct finder *finder, const struct module *module)
{
    hash_map_remove(&finder->shared, module->sharing_key, strlen(module->sharing_key));
}

// Takes over the module, and gives the one for its file. While that one has the file mapped, no
// other file can get its inode number.
static struct module *share(struct finder *finder, struct module *module)
{
    const struct file_status *file = &module->status;
    if (!file->inode)
        return module;
    OWNED(heap)
    char *key = format("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRId64 " %s", module->build_id,
                       file->device, file->inode, file->size, file->changed, module->path);
    struct module **first = hash_map_insert(&finder->shared, key, strlen(key));
    if (*first) {
        module_free(module);
        return module_share(*first);
    }
    module_remember_content(module);
    module->is_shared = true;
    module->sharing_key = TAKE(key);
    return *first = module;
}

static bool fetch_file(const struct search *search, const struct module_query *query,
                       struct found_module *out)
{
    const struct build_id id = wanted_build_id(query);
    OWNED(module)
    struct module *module =
        debuginfod_fetch(search->debuginfod, ARTIFACT_EXECUTABLE, id.hex, query->path);
    if (!module || failed(judge_module(query, module, FILE_IS_NAMED, &out->caveat)))
        return false;
    out->module = TAKE(module);
    return true;
}

static bool find_file(struct search *search, const struct module_query *query,
                      struct error **nearest, struct found_module *out)
{
    OWNED(candidates) struct candidates by_name = {0};
    list_candidates(search, query, &by_name);
    if (open_first(search, query, &by_name, nearest, out))
        return true;
    if (query->is_executable && search->options->exe)
        return false;
    OWNED(candidates) struct candidates links = {0};
    if (query->root)
        list_links_of_process(query, &links);
    return open_first(search, query, &links, nearest, out) ||
           ((*nearest)->code != MODULE_REWRITTEN && fetch_file(search, query, out));
}

struct error *finder_find(struct finder *finder, const struct module_query *query,
                          struct found_module *out)
{
    OWNED(error) struct error *nearest = error_coded(ENOENT, "no candidate");
    if (!find_file(&finder->search, query, &nearest, out))
        return with_cure(finder, query, nearest);
    free(out->module->path);
    out->module->path = stored_name(query->path, query->namesake_address);
    out->module->finder = finder;
    if (finder->shares)
        out->module = share(finder, out->module);
    return NULL;
}

// A case has no archives, but it lists each member under a path that has its offset.
static bool locate_stored_member(const struct finder_options *options, const char *archive,
                                 uint64_t offset, struct range *out)
{
    for (uint64_t start = align_down(offset, MEMORY_PAGE); start && offset - start < MEMBER_REACH;
         start -= MEMORY_PAGE) {
        OWNED(heap) char *path = member_path(archive, start);
        OWNED(source) struct source *member = NULL;
        if (!failed(options->open(options->open_context, path, &member))) {
            *out = (struct range){start, start + member->size};
            return range_contains(*out, offset);
        }
    }
    return false;
}

bool finder_locate_member(struct finder *finder, const struct module_query *query, uint64_t offset,
                          struct range *out)
{
    if (finder_is_of_stored_files(finder))
        return locate_stored_member(finder->search.options, query->path, offset, out);
    OWNED(candidates) struct candidates candidates = {0};
    list_candidates(&finder->search, query, &candidates);
    if (query->root)
        list_links_of_process(query, &candidates);
    vector_each(candidate, &candidates) {
        OWNED(source) struct source *archive = NULL;
        if (!failed(search_open_source(&finder->search, candidate, &archive)) &&
            archive_locate(archive, offset, out))
            return true;
    }
    return false;
}

struct module *finder_find_debug_file(struct finder *finder, const struct module *module)
{
    return search_for_debug_file(&finder->search, module);
}

struct module *finder_find_supplement(struct finder *finder, const char *holder, const char *path,
                                      const char *build_id)
{
    return search_for_supplement(&finder->search, holder, path, build_id);
}
