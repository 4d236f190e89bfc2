#include "store/store.h"

#include <sys/file.h>

#include "base/file.h"
#include "base/text.h"
#include "store/blob.h"
#include "store/trash.h"

// Readers take no lock, so a blob may move while one looks for it. It is somewhere at every moment.
#define LOOKS 3

static const char *const store_names[] = {PROJECT_STORE, "modulecache"};

// The absolute path of the deepest existing directory above the case.
static char *existing_directory_of(const char *case_path)
{
    char *directory = path_directory(case_path);
    for (;;) {
        char *absolute = realpath(directory, NULL);
        char *parent = path_directory(directory);
        const bool at_top = strcmp(parent, directory) == 0;
        free(directory);
        if (absolute || at_top) {
            free(parent);
            return absolute ? absolute : copy_text("/");
        }
        directory = parent;
    }
}

// Git removes a store's directory with its last file, and leaves the trash.
static bool is_store(const char *directory)
{
    if (is_directory(directory))
        return true;
    OWNED(heap) char *trash = trash_directory(directory, TRASH_BESIDE);
    return trash && is_directory(trash);
}

static char *store_above(const char *case_path)
{
    OWNED(heap) char *directory = existing_directory_of(case_path);
    for (char *end = strchr(directory, '\0'); end; end = strrchr(directory, '/')) {
        *end = '\0';
        for (size_t i = 0; i < COUNT_OF(store_names); i++) {
            OWNED(heap) char *candidate = path_join(directory, store_names[i]);
            if (is_store(candidate))
                return TAKE(candidate);
        }
    }
    return NULL;
}

// A case that is reached through a link may have no store above where it really is. Then the
// directories that lead to the link count, and last those above a linked file's target.
static char *nearest_store(const char *case_path)
{
    OWNED(heap) char *path = copy_text(case_path);
    char *found = store_above(path);
    for (char *slash; !found && (slash = strrchr(path, '/')) && slash > path;) {
        *slash = '\0';
        if (strcmp(path_base(path), "..") == 0)
            break;
        found = store_above(path);
    }
    OWNED(heap) char *target = found ? NULL : realpath(case_path, NULL);
    return target ? store_above(target) : found;
}

struct store *store_for_case(const struct store_options *options, const char *case_path)
{
    struct store *store = NEW(struct store);
    store->directory =
        options->directory ? copy_text(options->directory) : nearest_store(case_path);
    store->options = *options;
    store->cache = path_in_cache("blobs");
    store->lock = -1;
    return store;
}

struct store *store_for_new_case(const struct store_options *options, const char *case_path)
{
    struct store *store = store_for_case(options, case_path);
    if (store->directory)
        return store;

    // A case belongs in PROJECT/testdata/ARCH/.
    OWNED(heap) char *directory = path_directory(case_path);
    OWNED(heap) char *testdata = path_directory(directory);
    OWNED(heap) char *project = path_directory(testdata);
    const bool in_project = strcmp(path_base(testdata), "testdata") == 0;
    store->directory = path_join(in_project ? project : directory, PROJECT_STORE);
    return store;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_unlock(store);
    free(store->directory);
    free(store->cache);
    free(store);
}

char *store_project(const struct store *store)
{
    OWNED(heap) char *directory = store->directory ? realpath(store->directory, NULL) : NULL;
    for (size_t i = 0; directory && i < COUNT_OF(store_names); i++) {
        OWNED(heap) char *suffix = format("/%s", store_names[i]);
        if (text_ends_with(directory, suffix))
            return format("%.*s/", (int)(strlen(directory) - strlen(suffix)), directory);
    }
    return NULL;
}

char *store_testdata(const struct store *store)
{
    OWNED(heap) char *project = store_project(store);
    OWNED(heap) char *testdata = project ? path_join(project, "testdata") : NULL;
    return testdata && is_directory(testdata) ? TAKE(testdata) : NULL;
}

static char *find_in(const char *directory, const struct ref *ref)
{
    OWNED(heap) char *path = directory ? path_join(directory, ref->hex) : NULL;
    return path && path_exists(path) ? TAKE(path) : NULL;
}

static char *find_outside_trash(const struct store *store, const struct ref *ref)
{
    return find_in(store->directory, ref) ?: find_in(store->cache, ref);
}

char *store_find(const struct store *store, const struct ref *ref)
{
    char *path = NULL;
    for (uint32_t look = 0; !path && look < LOOKS; look++) {
        path = find_outside_trash(store, ref);
        for (enum trash trash = 0; !path && trash < TRASH_COUNT; trash++)
            path = trash_find(store->directory, trash, ref);
    }
    return path;
}

bool store_is_in_trash(const struct store *store, const struct ref *ref)
{
    OWNED(heap) char *outside = find_outside_trash(store, ref);
    OWNED(heap) char *anywhere = store_find(store, ref);
    return anywhere && !outside;
}

struct error *store_get(struct store *store, const struct ref *ref, struct source **out)
{
    for (uint32_t look = 0; look < LOOKS; look++) {
        OWNED(heap) char *path = store_find(store, ref);
        if (!path)
            break;
        OWNED(error) struct error *error = blob_open(path, ref, out);
        if (!error || error->code != ENOENT)
            return TAKE(error);
    }
    if (store->directory)
        return error_coded(ENOENT, "blob %s is missing from %s", ref->hex, store->directory);
    return error_coded(ENOENT,
                       "blob %s is missing: there is no " PROJECT_STORE
                       " or modulecache at or above the case; name one with %s",
                       ref->hex, option_names_or_flags(store->options.names)->store);
}

void store_unlock(struct store *store)
{
    descriptor_cleanup(&store->lock);
    store->lock = -1;
}

struct error *store_exclude_writers(struct store *store, bool may_wait)
{
    // Two writers that each kept a shared lock while they waited would wait for ever.
    store_unlock(store);
    return lock_directory(store->directory, LOCK_EX | (may_wait ? 0 : LOCK_NB), &store->lock);
}

// Where the directory cannot be locked, nobody can remove blobs either, so a writer goes on.
static void join_writers(struct store *store)
{
    if (store->lock < 0)
        error_free(lock_directory(store->directory, LOCK_SH, &store->lock));
}

static struct error *open_for_writing(struct store *store)
{
    TRY(make_directories(store->directory));
    join_writers(store);
    return NULL;
}

struct error *store_put(struct store *store, struct source *content, bool is_private,
                        struct ref *out)
{
    TRY(ref_of_source(content, out));
    TRY(open_for_writing(store));
    OWNED(heap) char *path = path_join(store->directory, out->hex);
    OWNED(source) struct source *existing = NULL;
    OWNED(error) struct error *error = blob_open(path, out, &existing);
    if (!error)
        return is_private ? make_file_private(path) : NULL;
    // Replacing another user's private copy would take it from that user's cases.
    if (is_private && error->code == EACCES)
        return TAKE(error);
    OWNED(draft) struct draft *draft = NULL;
    TRY(draft_open(path, is_private, &draft));
    return blob_write(draft, out, content);
}

// The user's trash serves other stores too, so it keeps its copy. It gives none for a blob that is
// cached, which the project leaves to its remote.
static struct error *restore(struct store *store, const struct ref *ref, size_t *restored)
{
    OWNED(heap) char *path = path_join(store->directory, ref->hex);
    OWNED(heap) char *cached = find_in(store->cache, ref);
    for (enum trash trash = 0; trash < TRASH_COUNT && !path_exists(path); trash++) {
        OWNED(heap) char *blob = trash_find(store->directory, trash, ref);
        if (!blob || (trash == TRASH_USER && cached))
            continue;
        TRY(open_for_writing(store));
        OWNED(error)
        struct error *error = trash == TRASH_USER ? copy_file(blob, path) : trash_take(blob, path);
        // Another writer may have been first.
        if (error && !path_exists(path))
            return TAKE(error);
        *restored += !error;
    }
    return NULL;
}

struct error *store_restore(struct store *store, const struct refs *refs, size_t *restored)
{
    if (!store->directory)
        return NULL;
    join_writers(store);
    vector_each(ref, refs)
        TRY(restore(store, ref, restored));
    return NULL;
}
