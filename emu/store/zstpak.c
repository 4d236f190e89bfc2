#include "store/zstpak.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/zstandard.h"

#define MAGIC "ZSTPAK00"
#define MAGIC_SIZE 8
#define FOOTER_SIZE (3 * sizeof(uint64_t) + MAGIC_SIZE)
#define COMPRESSION_LEVEL 6

struct zstpak {
    struct source source;
    struct source *packed;
    uint64_t chunk_size;
    uint64_t chunk_count;
    uint64_t index_offset;
    struct zstd *zstd;
    uint8_t *in_image; // A flag for each chunk.

    // Reads that bypass the image keep one chunk, so that streaming takes constant memory.
    uint8_t *recent;
    uint64_t recent_number;
};

static uint64_t plain_size_of(const struct zstpak *pak, uint64_t number)
{
    return smaller(pak->chunk_size, pak->source.size - number * pak->chunk_size);
}

static struct error *decompress(struct zstpak *pak, uint64_t number, uint8_t *out)
{
    uint8_t bounds[2 * sizeof(uint64_t)];
    TRY(source_read(pak->packed, pak->index_offset + number * sizeof(uint64_t), bounds,
                    sizeof bounds));
    struct reader index = reader_of(bounds, sizeof bounds, 0);
    const uint64_t start = read_u64(&index);
    const uint64_t end = read_u64(&index);
    if (start > end || end > pak->index_offset || end - start > 2 * ZSTPAK_MAX_CHUNK_SIZE)
        return error_new("%s: the index entry of chunk %" PRIu64 " is damaged", pak->packed->name,
                         number);

    OWNED(heap) uint8_t *frame = reallocate(NULL, end - start, 1);
    TRY(source_read(pak->packed, start, frame, end - start));
    const uint64_t expected = plain_size_of(pak, number);
    size_t size = 0;
    struct error *damage =
        zstd_unpack(pak->zstd, reader_of(frame, end - start, start), out, expected, &size);
    if (!damage && size != expected)
        damage = error_new("it is too short");
    return error_wrap(damage, "%s: chunk %" PRIu64 " is damaged", pak->packed->name, number);
}

static struct error *zstpak_fill(struct source *source, uint64_t offset, uint64_t size)
{
    struct zstpak *pak = (struct zstpak *)source;
    const uint64_t last = (offset + size - 1) / pak->chunk_size;
    for (uint64_t number = offset / pak->chunk_size; number <= last; number++) {
        if (!pak->in_image[number])
            TRY(decompress(pak, number, source->image + number * pak->chunk_size));
        pak->in_image[number] = true;
    }
    return NULL;
}

static struct error *find_chunk(struct zstpak *pak, uint64_t number, const uint8_t **out)
{
    if (pak->in_image[number]) {
        *out = pak->source.image + number * pak->chunk_size;
        return NULL;
    }
    if (!pak->recent)
        pak->recent = reallocate(NULL, pak->chunk_size, 1);
    if (pak->recent_number != number) {
        pak->recent_number = UINT64_MAX;
        TRY(decompress(pak, number, pak->recent));
        pak->recent_number = number;
    }
    *out = pak->recent;
    return NULL;
}

static struct error *zstpak_read(struct source *source, uint64_t offset, void *out, size_t size)
{
    struct zstpak *pak = (struct zstpak *)source;
    for (size_t done = 0; done < size;) {
        const uint64_t within = (offset + done) % pak->chunk_size;
        const size_t part = smaller(size - done, pak->chunk_size - within);
        const uint8_t *chunk = NULL;
        TRY(find_chunk(pak, (offset + done) / pak->chunk_size, &chunk));
        memcpy((uint8_t *)out + done, chunk + within, part);
        done += part;
    }
    return NULL;
}

static void zstpak_release(struct source *source)
{
    struct zstpak *pak = (struct zstpak *)source;
    sparse_free(source->image, source->size);
    zstd_free(pak->zstd);
    source_free(pak->packed);
    free(pak->in_image);
    free(pak->recent);
}

struct source *zstpak_packed(struct source *plain)
{
    return ((struct zstpak *)plain)->packed;
}

static struct error *read_footer(struct zstpak *pak)
{
    const char *name = pak->packed->name;
    const uint64_t packed_size = pak->packed->size;
    uint8_t bytes[FOOTER_SIZE] = {0};
    if (packed_size >= FOOTER_SIZE)
        TRY(source_read(pak->packed, packed_size - FOOTER_SIZE, bytes, sizeof bytes));
    if (memcmp(bytes + FOOTER_SIZE - MAGIC_SIZE, MAGIC, MAGIC_SIZE) != 0)
        return error_new("%s: not a zstpak blob, or cut off: it does not end in " MAGIC, name);

    struct reader footer = reader_of(bytes, sizeof bytes, packed_size - FOOTER_SIZE);
    const uint64_t offset_count = read_u64(&footer);
    const uint64_t plain_size = read_u64(&footer);
    pak->chunk_size = read_u64(&footer);
    if (pak->chunk_size == 0 || pak->chunk_size > ZSTPAK_MAX_CHUNK_SIZE)
        return error_new("%s: chunks of %" PRIu64 " bytes; the limit is 16 MiB", name,
                         pak->chunk_size);
    if (plain_size > ZSTPAK_MAX_PLAIN_SIZE)
        return error_new("%s: %" PRIu64 " bytes unpacked; the limit is 4 TiB", name, plain_size);

    pak->chunk_count = (plain_size + pak->chunk_size - 1) / pak->chunk_size;
    if (offset_count <= pak->chunk_count || offset_count > footer.origin / sizeof(uint64_t))
        return error_new("%s: an index of %" PRIu64 " offsets does not suit %" PRIu64 " bytes",
                         name, offset_count, plain_size);
    pak->index_offset = footer.origin - offset_count * sizeof(uint64_t);
    pak->source.size = plain_size;
    return NULL;
}

struct error *zstpak_open(struct source *packed, struct source **out)
{
    static const struct source_ops ops = {zstpak_fill, zstpak_read, zstpak_release};
    struct zstpak *pak = NEW(struct zstpak);
    pak->source = (struct source){.name = copy_text(packed->name), .ops = &ops};
    pak->packed = packed;
    pak->recent_number = UINT64_MAX;
    OWNED(source) struct source *source = &pak->source;

    TRY(read_footer(pak));
    TRY(zstd_new(&pak->zstd));
    source->image = sparse_allocate(source->size);
    if (!source->image)
        return error_from_errno("%s: cannot reserve %" PRIu64 " bytes", source->name, source->size);
    pak->in_image = allocate(pak->chunk_count, 1);
    *out = TAKE(source);
    return NULL;
}

struct error *zstpak_write(struct source *plain, int descriptor, const char *name)
{
    OWNED(zstd) struct zstd *zstd = NULL;
    TRY(zstd_new(&zstd));
    OWNED(heap) uint8_t *chunk = allocate(1, ZSTPAK_CHUNK_SIZE);
    OWNED(vector) struct buffer frame = {0};
    OWNED(vector) struct buffer trailer = {0};
    uint64_t written = 0;
    for (uint64_t offset = 0; offset < plain->size; offset += ZSTPAK_CHUNK_SIZE) {
        const size_t size = smaller(ZSTPAK_CHUNK_SIZE, plain->size - offset);
        TRY(source_read_stored(plain, offset, chunk, size));
        frame.count = 0;
        TRY(error_wrap(zstd_pack(zstd, reader_of(chunk, size, offset), COMPRESSION_LEVEL, &frame),
                       "%s: cannot compress", name));
        TRY(error_wrap(write_at(descriptor, written, frame.items, frame.count), "%s", name));
        buffer_append_u64(&trailer, written);
        written += frame.count;
    }

    buffer_append_u64(&trailer, written);
    buffer_append_u64(&trailer, trailer.count / sizeof(uint64_t));
    buffer_append_u64(&trailer, plain->size);
    buffer_append_u64(&trailer, ZSTPAK_CHUNK_SIZE);
    buffer_append(&trailer, MAGIC, MAGIC_SIZE);
    return error_wrap(write_at(descriptor, written, trailer.items, trailer.count), "%s", name);
}
