// Blobs that no case refers to, in a store's directory or in a remote. Finding them is apart from
// removing them, so that a caller can learn of every problem before it removes anything.

#pragma once

#include "store/transfer.h"

struct garbage {
    const struct store *store;
    char *location;
    struct refs refs;
    uint64_t bytes;
};

// Fills a zeroed struct with the blobs that are not in `kept`, which is sorted, and that were
// written at least `min_age` seconds ago. Whatever has not a blob's name is never among them.
MUST_CHECK struct error *garbage_find(const struct store *store, const char *location,
                                      const struct refs *kept, uint64_t min_age,
                                      struct garbage *out);

MUST_CHECK struct error *garbage_remove(const struct garbage *garbage);

void garbage_cleanup(struct garbage *garbage);
