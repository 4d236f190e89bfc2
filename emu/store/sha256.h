// SHA-256 and its HMAC, through nettle, which is loaded on first use.

#pragma once

#include "base/source.h"

struct sha256 {
    uint8_t bytes[32];
};

MUST_CHECK struct error *sha256_of_text(const char *text, struct sha256 *out);

// Takes constant memory. An empty range needs no source.
MUST_CHECK struct error *sha256_of_range(struct source *source, uint64_t start, uint64_t length,
                                         struct sha256 *out);

// `out` may hold the key.
MUST_CHECK struct error *sha256_hmac(const void *key, size_t key_size, const char *text,
                                     struct sha256 *out);
