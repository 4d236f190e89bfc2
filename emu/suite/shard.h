// One of several parts of a suite, for machines that share the work without talking.
//
// A case's shard follows from its base name alone. So it is the same in every checkout, however
// the path is spelled, and new cases move no old ones away from the machine that has their blobs.

#pragma once

#include "base/error.h"

struct shard {
    uint64_t number; // From 1.
    uint64_t count;
};

// Takes "I/N", where 1 <= I <= N.
bool shard_parse(const char *text, struct shard *out);

MUST_CHECK struct error *shard_has(const struct shard *shard, const char *case_path, bool *out);
