// Zstandard, through libzstd, which is loaded on first use. Errors carry only its own words.

#pragma once

#include "base/reader.h"
#include "base/vector.h"

#define ZSTD_SIZE_UNSTATED UINT64_MAX

// The library, and the state of at most one stream. Not to be shared between threads.
struct zstd;

MUST_CHECK struct error *zstd_new(struct zstd **out);
void zstd_free(struct zstd *zstd);
DEFINE_CLEANUP(zstd)

// Appends one frame.
MUST_CHECK struct error *zstd_pack(struct zstd *zstd, struct reader plain, int level,
                                   struct buffer *out);

// The plain size that the frame at the start claims, or ZSTD_SIZE_UNSTATED.
uint64_t zstd_stated_size(const struct zstd *zstd, struct reader packed);

// Unpacks whole frames. If there is too little room, the error's code is ENOBUFS.
MUST_CHECK struct error *zstd_unpack(struct zstd *zstd, struct reader packed, void *plain,
                                     size_t room, size_t *size);

// Takes what it can of a stream's next piece, and appends at most `room` bytes. The piece is done
// when `more` comes back false.
MUST_CHECK struct error *zstd_unpack_piece(struct zstd *zstd, struct reader *packed, size_t room,
                                           struct buffer *out, bool *more);
