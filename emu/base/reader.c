#include "base/reader.h"

#include <inttypes.h>

uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    uint64_t shift = 0;
    uint8_t byte;
    do {
        byte = read_u8(reader);
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    if (is_signed && byte & 0x40 && shift < 64)
        value |= UINT64_MAX << shift;
    return value;
}

const char *read_string(struct reader *reader)
{
    const uint64_t left = reader_left(reader);
    const size_t length = left ? strnlen((const char *)reader->bytes + reader->position, left) : 0;
    const uint8_t *bytes = read_bytes(reader, length + 1);
    return bytes ? (const char *)bytes : "";
}

struct reader read_part(struct reader *reader, uint64_t size)
{
    const uint64_t origin = reader_where(reader);
    const uint8_t *bytes = read_bytes(reader, size);
    struct reader part = reader_of(bytes, bytes ? size : 0, origin);
    part.overrun = reader->overrun;
    return part;
}

struct error *reader_check(const struct reader *reader, const char *what)
{
    if (!reader->overrun)
        return NULL;
    return error_new("%s at 0x%" PRIx64 ": cut off after %" PRIu64 " bytes", what, reader->origin,
                     reader->size);
}
