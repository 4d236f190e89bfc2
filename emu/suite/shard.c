#include "suite/shard.h"

#include <endian.h>
#include <nettle/sha2.h>

#include "base/file.h"
#include "base/text.h"

bool shard_parse(const char *text, struct shard *out)
{
    OWNED(heap) char *copy = copy_text(text);
    char *count = copy;
    const char *number = strsep(&count, "/");
    return count && text_to_number(number, &out->number) && text_to_number(count, &out->count) &&
           out->number >= 1 && out->number <= out->count;
}

// docs/ci.md promises this function.
bool shard_has(const struct shard *shard, const char *case_path)
{
    const char *name = path_base(case_path);
    struct sha256_ctx hash;
    uint32_t first_bytes;
    sha256_init(&hash);
    sha256_update(&hash, strlen(name), (const uint8_t *)name);
    sha256_digest(&hash, sizeof first_bytes, (uint8_t *)&first_bytes);
    return be32toh(first_bytes) % shard->count + 1 == shard->number;
}
