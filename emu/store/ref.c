#include "store/ref.h"

#include <ctype.h>

#include "base/text.h"
#include "store/sha256.h"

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

bool ref_parse_name(const char *name, struct ref *out)
{
    return ref_parse(name, out) && strcmp(name, out->hex) == 0;
}

struct error *ref_of_source(struct source *source, struct ref *out)
{
    return ref_of_range(source, 0, source->size, out);
}

struct error *ref_of_range(struct source *source, uint64_t start, uint64_t length, struct ref *out)
{
    struct sha256 hash;
    TRY(sha256_of_range(source, start, length, &hash));
    text_hex(hash.bytes, sizeof hash.bytes, out->hex);
    return NULL;
}

int ref_compare(const void *a, const void *b)
{
    return strcmp(((const struct ref *)a)->hex, ((const struct ref *)b)->hex);
}

void refs_settle(struct refs *refs)
{
    vector_sort(refs, ref_compare);
    size_t kept = 0;
    vector_each(ref, refs) {
        if (kept == 0 || !ref_equal(ref, &refs->items[kept - 1]))
            refs->items[kept++] = *ref;
    }
    refs->count = kept;
}
