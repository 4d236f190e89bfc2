#include "suite/shard.h"

#include <endian.h>

#include "base/file.h"
#include "base/text.h"
#include "store/sha256.h"

bool shard_parse(const char *text, struct shard *out)
{
    OWNED(heap) char *copy = copy_text(text);
    char *count = copy;
    const char *number = strsep(&count, "/");
    return count && text_to_number(number, &out->number) && text_to_number(count, &out->count) &&
           out->number >= 1 && out->number <= out->count;
}

// docs/ci.md promises this function.
struct error *shard_has(const struct shard *shard, const char *case_path, bool *out)
{
    struct sha256 hash;
    TRY(sha256_of_text(path_base(case_path), &hash));
    uint32_t first_bytes;
    memcpy(&first_bytes, hash.bytes, sizeof first_bytes);
    *out = be32toh(first_bytes) % shard->count + 1 == shard->number;
    return NULL;
}
