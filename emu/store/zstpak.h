// zstpak, the format of a blob: zstd that can be read from the middle.
//
//     independent zstd frames, each of `chunk size` plain bytes but the last
//     u64 offsets: the start of each frame, then the end of the last
//     u64 count of offsets, u64 plain size, u64 chunk size, "ZSTPAK00"

#pragma once

#include "base/source.h"

#define ZSTPAK_CHUNK_SIZE 65536
#define ZSTPAK_MAX_CHUNK_SIZE (UINT64_C(1) << 24)
#define ZSTPAK_MAX_PLAIN_SIZE (UINT64_C(1) << 42)

// The plain content of `packed`, which it takes over even on failure. A chunk is decompressed
// when it is first read.
MUST_CHECK struct error *zstpak_open(struct source *packed, struct source **out);

// The packed bytes behind a source that zstpak_open gave, which still owns them.
struct source *zstpak_packed(struct source *plain);

// Packs `plain` into an empty file, which messages call `name`.
MUST_CHECK struct error *zstpak_write(struct source *plain, int descriptor, const char *name);
