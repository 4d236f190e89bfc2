#include "store/sync.h"

#include "base/text.h"
#include "store/blob.h"

#define REMOTE_FILE "remote"
#define MAX_REMOTE_FILE_SIZE 4096
#define DEFAULT_RENEW_SECONDS 3600

static struct error *read_remote_file(const char *path, const char *directory, char **out)
{
    OWNED(source) struct source *file = NULL;
    TRY(source_open(path, &file));
    char text[MAX_REMOTE_FILE_SIZE + 1] = "";
    if (file->size > MAX_REMOTE_FILE_SIZE)
        return error_new("%s: too long for the location of a remote", path);
    TRY(source_read(file, 0, text, file->size));
    const char *line = text_trim(text);
    if (strchr(line, '\n'))
        return error_new("%s: it must be one line, the location of the remote", path);

    // The file is checked in, so it must mean the same from any working directory.
    const bool is_relative = line[0] != '/' && !strstr(line, "://");
    if (line[0])
        *out = is_relative ? path_join(directory, line) : copy_text(line);
    return NULL;
}

struct error *store_remote(const struct store *store, char **out)
{
    *out = store->options.remote ? copy_text(store->options.remote) : NULL;
    if (*out || !store->directory)
        return NULL;
    OWNED(heap) char *path = path_join(store->directory, REMOTE_FILE);
    return path_exists(path) ? read_remote_file(path, store->directory, out) : NULL;
}

struct error *store_need_remote(const struct store *store, char **out)
{
    if (store->options.offline)
        return error_new("this needs the remote, and --offline forbids it");
    TRY(store_remote(store, out));
    if (!*out)
        return error_new("there is no remote: name one with --remote, COREWIND_REMOTE, or a file "
                         "'" REMOTE_FILE "' in the store");
    return NULL;
}

// The cache is ours to mend, so a damaged copy there counts as none. The store's directory is not.
static bool is_at_hand(const struct store *store, const struct ref *ref)
{
    OWNED(heap) char *path = store_find(store, ref);
    OWNED(heap) char *cached = store->cache ? path_join(store->cache, ref->hex) : NULL;
    OWNED(source) struct source *plain = NULL;
    return path && (!cached || strcmp(path, cached) != 0 || !failed(blob_open(path, ref, &plain)));
}

static struct error *fetch_blob(const struct transfer *transfer, struct remote *remote,
                                const struct ref *ref)
{
    const struct store *store = transfer->store;
    // Another process may have fetched it by now.
    if (is_at_hand(store, ref))
        return NULL;
    if (!store->cache)
        return error_new("there is no cache to put it in: set XDG_CACHE_HOME or HOME");
    OWNED(heap) char *path = path_join(store->cache, ref->hex);
    OWNED(download) struct download download = {0};
    TRY(download_open(path, &download));
    TRY(remote->ops->get(remote, ref, &download));
    OWNED(error) struct error *error = download_finish(&download, ref);
    if (!error || error->code != EBADMSG)
        return TAKE(error);

    // The damage may have been done on the way, or by resuming an object that was since repacked.
    TRY(download_restart(&download));
    TRY(remote->ops->get(remote, ref, &download));
    return download_finish(&download, ref);
}

struct error *store_pull(const struct store *store, const struct refs *refs, size_t *fetched,
                         struct setbacks *setbacks)
{
    OWNED(vector) struct refs wanted = {0};
    vector_each(ref, refs) {
        if (!setbacks_find(setbacks, ref) && !is_at_hand(store, ref))
            vector_push(&wanted, *ref);
    }
    OWNED(heap) char *location = NULL;
    if (wanted.count && !store->options.offline)
        TRY(store_remote(store, &location));
    if (!location) {
        const char *why = store->options.offline ? "--offline is given" : "there is no remote";
        vector_each(ref, &wanted) {
            struct error *error = error_coded(ENOENT, "blob %s is missing, and %s", ref->hex, why);
            vector_push(setbacks, (struct setback){*ref, error});
        }
        return NULL;
    }
    const size_t before = setbacks->count;
    OWNED(remote) struct remote *remote = NULL;
    TRY(remote_open(location, &remote));
    TRY(transfer_run(&(struct transfer){store, remote, "fetching", .job = fetch_blob}, &wanted,
                     setbacks));
    *fetched += wanted.count - (setbacks->count - before);
    return NULL;
}

static struct error *list_missing(const struct store *store, const struct refs *refs)
{
    OWNED(vector) struct buffer names = {0};
    vector_each(ref, refs) {
        OWNED(heap) char *path = store_find(store, ref);
        if (!path)
            buffer_print(&names, " %s", ref->hex);
    }
    if (names.count)
        return error_coded(ENOENT, "--offline, and these blobs are missing:%s",
                           (char *)names.items);
    return NULL;
}

static struct error *first_setback(const struct store *store, const struct refs *refs,
                                   const struct setbacks *setbacks)
{
    vector_each(ref, refs) {
        const struct error *error = setbacks_find(setbacks, ref);
        if (error && !is_at_hand(store, ref))
            return error_copy(error);
    }
    return NULL;
}

struct error *store_fetch(const struct store *store, const struct refs *refs)
{
    if (store->options.offline)
        return list_missing(store, refs);
    if (store->options.prefetched)
        return first_setback(store, refs, store->options.prefetched);
    OWNED(heap) char *location = NULL;
    TRY(store_remote(store, &location));
    OWNED(setbacks) struct setbacks setbacks = {0};
    size_t fetched = 0;
    if (location)
        TRY(store_pull(store, refs, &fetched, &setbacks));
    return first_setback(store, refs, &setbacks);
}

static struct error *push_blob(const struct transfer *transfer, struct remote *remote,
                               const struct ref *ref)
{
    const struct listing *there = transfer->context;
    OWNED(heap) char *path = store_find(transfer->store, ref);
    if (!path)
        return error_coded(ENOENT, vector_has_ref(there, ref)
                                       ? "it could not be renewed there, and is missing here"
                                       : "it is missing there, and here too");
    // A bad copy under a good name would keep every later push from mending it.
    OWNED(source) struct source *plain = NULL;
    OWNED(error) struct error *damage = blob_open(path, ref, &plain);
    if (damage)
        return error_coded(damage->code == ELIBACC ? ELIBACC : EBADMSG, "%s", damage->message);
    OWNED(source) struct source *packed = NULL;
    TRY(source_open(path, &packed));
    return remote->ops->put(remote, ref, packed);
}

// A blob that is gone, or that has to be sent again to be renewed, is left to push_blob.
static struct error *renew_blob(const struct transfer *transfer, struct remote *remote,
                                const struct ref *ref)
{
    const struct listing *there = transfer->context;
    OWNED(error) struct error *error = remote->ops->renew(remote, vector_find_ref(there, ref));
    OWNED(heap) char *path = store_find(transfer->store, ref);
    if (!error || error->code == ENOENT ||
        (path && (error->code == EACCES || error->code == ENOTSUP)))
        return NULL;
    return error_wrap(TAKE(error), "cannot renew it");
}

// Renews those that the remote has from before `recent`, and then lists what it holds. The new
// listing shows any that a gc took meanwhile.
static struct error *renew_and_list(const struct store *store, struct remote *remote,
                                    const struct refs *refs, time_t recent, struct listing *there)
{
    TRY(remote_list(remote, there));
    OWNED(vector) struct refs old = {0};
    vector_each(ref, refs) {
        const struct listed_blob *blob = vector_find_ref(there, ref);
        if (blob && blob->modified < recent)
            vector_push(&old, *ref);
    }
    if (old.count == 0)
        return NULL;
    OWNED(setbacks) struct setbacks none = {0};
    TRY(transfer_run(&(struct transfer){store, remote, "renewing", renew_blob, there}, &old,
                     &none));
    there->count = 0;
    return remote_list(remote, there);
}

struct error *store_push(const struct store *store, const struct refs *refs, struct refs *sent,
                         struct setbacks *setbacks)
{
    OWNED(heap) char *location = NULL;
    OWNED(remote) struct remote *remote = NULL;
    TRY(store_need_remote(store, &location));
    TRY(remote_open(location, &remote));
    const uint64_t seconds =
        number_from_environment("COREWIND_RENEW_SECONDS", DEFAULT_RENEW_SECONDS);
    const time_t recent = time(NULL) - (time_t)smaller(seconds, INT32_MAX);
    OWNED(vector) struct listing there = {0};
    TRY(renew_and_list(store, remote, refs, recent, &there));

    OWNED(vector) struct refs lacking = {0};
    vector_each(ref, refs) {
        const struct listed_blob *blob = vector_find_ref(&there, ref);
        if (!blob || blob->modified < recent)
            vector_push(&lacking, *ref);
    }
    TRY(transfer_run(&(struct transfer){store, remote, "pushing", push_blob, &there}, &lacking,
                     setbacks));
    vector_each(ref, &lacking) {
        if (!setbacks_find(setbacks, ref))
            vector_push(sent, *ref);
    }
    return NULL;
}
