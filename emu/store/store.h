// The content-addressed store: a flat directory of blobs, and behind it the user's cache.

#pragma once

#include "store/ref.h"

#define PROJECT_STORE "coredumps/store"

// What the user asked for, on the command line or in the environment.
struct store_options {
    const char *directory; // NULL: the nearest store at or above the case.
};

struct store {
    char *directory; // NULL if none was named or found.
    char *cache;     // NULL if the user has none.
};

// The store for the case at `case_path`, which need not exist yet.
struct store *store_for_case(const struct store_options *options, const char *case_path);

// The same, but if there is none, one that the case will find: coredumps/store beside the
// testdata directory that holds the case, or else beside the case.
struct store *store_for_new_case(const struct store_options *options, const char *case_path);

void store_free(struct store *store);
DEFINE_CLEANUP(store)

// Opens a blob's plain content, checked against its name. A missing one has the code ENOENT.
MUST_CHECK struct error *store_get(struct store *store, const struct ref *ref, struct source **out);

// Adds the content to the store's directory, unless a sound copy is there already.
MUST_CHECK struct error *store_put(struct store *store, struct source *content, struct ref *out);
