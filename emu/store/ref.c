#include "store/ref.h"

#include <ctype.h>
#include <nettle/sha2.h>

#include "base/text.h"

bool ref_parse(const char *text, struct ref *out)
{
    for (size_t i = 0; i < REF_DIGITS; i++) {
        if (!isxdigit((uint8_t)text[i]))
            return false;
        out->hex[i] = (char)tolower((uint8_t)text[i]);
    }
    out->hex[REF_DIGITS] = '\0';
    return text[REF_DIGITS] == '\0';
}

struct error *ref_of_source(struct source *source, struct ref *out)
{
    const size_t piece_size = 65536;
    OWNED(heap) uint8_t *piece = allocate(1, piece_size);
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (uint64_t offset = 0; offset < source->size; offset += piece_size) {
        const size_t size = smaller(piece_size, source->size - offset);
        TRY(source_read_stored(source, offset, piece, size));
        sha256_update(&hash, size, piece);
    }

    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_digest(&hash, sizeof digest, digest);
    text_hex(digest, sizeof digest, out->hex);
    return NULL;
}
