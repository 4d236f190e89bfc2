// The bounds-checked reader that outside input goes through. All numbers are little-endian.
//
// A read past the end gives 0 and marks the reader as overrun, for good. So a parser reads a whole
// record and checks once.

#pragma once

#include <endian.h>
#include <string.h>

#include "base/error.h"

struct reader {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t position;
    uint64_t origin; // The offset or address of bytes[0].
    bool overrun;
};

static inline struct reader reader_of(const void *bytes, uint64_t size, uint64_t origin)
{
    // With a member left out, gcc builds it on the stack, and the copy stalls.
    return (struct reader){bytes, size, 0, origin, false};
}

static inline uint64_t reader_left(const struct reader *reader)
{
    return reader->size - reader->position;
}

// The offset or address of the next byte.
static inline uint64_t reader_where(const struct reader *reader)
{
    return reader->origin + reader->position;
}

// Steps over `size` bytes and returns them, or NULL.
static inline const uint8_t *read_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader_left(reader) || !reader->bytes) {
        reader->position = reader->size;
        reader->overrun |= size > 0;
        return NULL;
    }
    reader->position += size;
    return reader->bytes + reader->position - size;
}

// An unsigned number of 1 to 8 bytes.
static inline uint64_t read_unsigned(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = read_bytes(reader, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return le64toh(value);
}

static inline int64_t read_signed(struct reader *reader, size_t size)
{
    const size_t spare_bits = 64 - 8 * size;
    return (int64_t)(read_unsigned(reader, size) << spare_bits) >> spare_bits;
}

static inline uint8_t read_u8(struct reader *reader)
{
    return (uint8_t)read_unsigned(reader, 1);
}

static inline uint16_t read_u16(struct reader *reader)
{
    return (uint16_t)read_unsigned(reader, 2);
}

static inline uint32_t read_u32(struct reader *reader)
{
    return (uint32_t)read_unsigned(reader, 4);
}

static inline uint64_t read_u64(struct reader *reader)
{
    return read_unsigned(reader, 8);
}

// Bits past the 64th are dropped.
static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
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

static inline uint64_t read_uleb128(struct reader *reader)
{
    if (reader_left(reader) && reader->bytes[reader->position] < 0x80)
        return reader->bytes[reader->position++];
    return read_leb128(reader, false);
}

static inline int64_t read_sleb128(struct reader *reader)
{
    return (int64_t)read_leb128(reader, true);
}

// A NUL-terminated string, in place; "" if it is not terminated.
const char *read_string(struct reader *reader);

// Steps over `size` bytes and returns a reader of just those.
static inline struct reader read_part(struct reader *reader, uint64_t size)
{
    const uint64_t origin = reader_where(reader);
    const uint8_t *bytes = read_bytes(reader, size);
    struct reader part = reader_of(bytes, bytes ? size : 0, origin);
    part.overrun = reader->overrun;
    return part;
}

// An error that names `what` and where it starts, if the reader was overrun.
MUST_CHECK struct error *reader_check(const struct reader *reader, const char *what);
