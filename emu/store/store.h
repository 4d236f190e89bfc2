// The content-addressed store: a flat directory of blobs, and behind it the user's cache and the
// trashes. sync.h fills the cache from a remote, and garbage.h fills the trashes.
//
// Until its case is saved, a new blob looks like garbage. So a writer shares a lock on the
// directory from its first store_put until store_free, and must save its case in between. Whoever
// removes blobs holds that lock alone. Readers take no lock.

#pragma once

#include "base/option_names.h"
#include "store/ref.h"

#define PROJECT_STORE "coredumps/store"

struct store_progress {
    const char *activity;
    size_t done; // Blobs.
    size_t total;
    uint64_t bytes;
};

// What the user asked for, on the command line or in the environment.
struct store_options {
    const char *directory; // NULL: the nearest store at or above the case.
    const char *remote;    // NULL: the one that the store names, if any.
    bool offline;
    uint64_t connections; // 0: the default.

    // May be NULL. One thread at a time calls it during a transfer, and with NULL at the end.
    void (*on_progress)(const struct store_progress *progress);

    // If set, fetching is over, and these are the blobs that it could not get.
    const struct setbacks *prefetched;

    const struct option_names *names; // For messages. May be NULL.
};

struct store {
    char *directory; // NULL if none was named or found.
    char *cache;     // NULL if the user has none.
    struct store_options options;
    int lock; // -1 while none is held.
};

// The store for the case at `case_path`, which need not exist yet.
struct store *store_for_case(const struct store_options *options, const char *case_path);

// The same, but if there is none, one that the case will find: coredumps/store beside the
// testdata directory that holds the case, or else beside the case.
struct store *store_for_new_case(const struct store_options *options, const char *case_path);

void store_free(struct store *store);
DEFINE_CLEANUP(store)

// The directory of the project that the store is part of, or NULL. The caller frees it.
char *store_project(const struct store *store);

// The testdata directory of that project, or NULL. The caller frees it.
char *store_testdata(const struct store *store);

// The blob's file, in the directory, else the cache, else a trash; or NULL. The caller frees it.
char *store_find(const struct store *store, const struct ref *ref);

// Whether only a trash has the blob.
bool store_is_in_trash(const struct store *store, const struct ref *ref);

// Opens a blob's plain content, checked against its name. A missing one has the code ENOENT.
MUST_CHECK struct error *store_get(struct store *store, const struct ref *ref, struct source **out);

// Adds the content to the store's directory, unless a sound copy is there already. Only its owner
// may read private content, such as a whole core: a copy that is there becomes private too.
MUST_CHECK struct error *store_put(struct store *store, struct source *content, bool is_private,
                                   struct ref *out);

// Puts back in the directory those of the blobs that it lacks and a trash has, and adds their
// number to `restored`. The caller becomes a writer, so the blobs stay where they are.
MUST_CHECK struct error *store_restore(struct store *store, const struct refs *refs,
                                       size_t *restored);

// Takes the lock alone. If another holds it and `may_wait` is false, the code is EWOULDBLOCK. The
// caller must hold no lock through another struct store, or it could wait for itself.
MUST_CHECK struct error *store_exclude_writers(struct store *store, bool may_wait);

// Gives up the lock, if it is held, as store_free does.
void store_unlock(struct store *store);
