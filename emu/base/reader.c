#include "base/reader.h"

#include <inttypes.h>

const char *read_string(struct reader *reader)
{
    const uint64_t left = reader_left(reader);
    const size_t length = left ? strnlen((const char *)reader->bytes + reader->position, left) : 0;
    const uint8_t *bytes = read_bytes(reader, length + 1);
    return bytes ? (const char *)bytes : "";
}

struct error *reader_check(const struct reader *reader, const char *what)
{
    if (!reader->overrun)
        return NULL;
    return error_new("%s at 0x%" PRIx64 ": cut off after %" PRIu64 " bytes", what, reader->origin,
                     reader->size);
}
