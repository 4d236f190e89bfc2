#include "base/source.h"

#include <inttypes.h>

#include "base/file.h"

static void buffer_source_release(struct source *source)
{
    free(source->image);
}

struct source *source_from_buffer(struct buffer *buffer, const char *name)
{
    static const struct source_ops ops = {.release = buffer_source_release};
    struct source *source = NEW(struct source);
    *source = (struct source){
        .name = copy_text(name), .size = buffer->count, .image = buffer->items, .ops = &ops};
    *buffer = (struct buffer){0};
    return source;
}

struct borrowed_source {
    struct source source;
    struct source *lender;
    uint64_t offset;
};

static struct error *borrowed_fill(struct source *source, uint64_t offset, uint64_t size)
{
    const struct borrowed_source *borrowed = (const struct borrowed_source *)source;
    struct source *lender = borrowed->lender;
    return lender->ops->fill ? lender->ops->fill(lender, borrowed->offset + offset, size) : NULL;
}

static struct error *borrowed_read(struct source *source, uint64_t offset, void *out, size_t size)
{
    const struct borrowed_source *borrowed = (const struct borrowed_source *)source;
    return source_read_stored(borrowed->lender, borrowed->offset + offset, out, size);
}

struct source *source_borrow_part(struct source *lender, const char *name, uint64_t offset,
                                  uint64_t size)
{
    static const struct source_ops ops = {.fill = borrowed_fill, .read = borrowed_read};
    struct borrowed_source *borrowed = NEW(struct borrowed_source);
    *borrowed = (struct borrowed_source){
        {copy_text(name), .size = size, .image = size ? lender->image + offset : NULL, .ops = &ops},
        lender,
        offset};
    return &borrowed->source;
}

static void lender_release(struct source *source)
{
    source_free(((struct borrowed_source *)source)->lender);
}

struct source *source_take_part(struct source *whole, uint64_t offset, uint64_t size)
{
    static const struct source_ops ops = {borrowed_fill, borrowed_read, lender_release};
    struct source *part = source_borrow_part(whole, whole->name, offset, size);
    part->ops = &ops;
    part->path = whole->path ? copy_text(whole->path) : NULL;
    return part;
}

void source_free(struct source *source)
{
    if (!source)
        return;
    if (source->ops->release)
        source->ops->release(source);
    free(source->kept.items);
    free(source->name);
    free(source->path);
    free(source);
}

static struct error *check_bounds(const struct source *source, uint64_t offset, uint64_t size)
{
    if (fits(offset, size, source->size))
        return NULL;
    return error_coded(ENODATA,
                       "%s: cut off at %" PRIu64 " bytes, but %" PRIu64 " are wanted at 0x%" PRIx64,
                       source->name, source->size, size, offset);
}

static inline struct error *check_kept(struct source *source, uint64_t offset, uint64_t size)
{
    TRY(check_bounds(source, offset, size));
    if (source->kept.count && !ranges_cover(&source->kept, offset, size))
        return error_coded(ENODATA, "%s: offset 0x%" PRIx64 " was trimmed away", source->name,
                           offset);
    return NULL;
}

struct error *source_view(struct source *source, uint64_t offset, uint64_t size, struct reader *out)
{
    TRY(check_kept(source, offset, size));
    if (size > 0 && source->ops->fill)
        TRY(source->ops->fill(source, offset, size));
    *out = reader_of(size ? source->image + offset : NULL, size, offset);
    return NULL;
}

struct error *source_read(struct source *source, uint64_t offset, void *out, size_t size)
{
    TRY(check_kept(source, offset, size));
    return source_read_stored(source, offset, out, size);
}

struct error *source_read_stored(struct source *source, uint64_t offset, void *out, size_t size)
{
    TRY(check_bounds(source, offset, size));
    if (size == 0)
        return NULL;
    if (source->ops->read)
        return source->ops->read(source, offset, out, size);
    if (source->ops->fill)
        TRY(source->ops->fill(source, offset, size));
    memcpy(out, source->image + offset, size);
    return NULL;
}

struct error *source_salvage(struct source *source, uint64_t offset, void *out, size_t size)
{
    if (!failed(source_read_stored(source, offset, out, size)))
        return NULL;
    struct error *first = NULL;
    for (size_t done = 0, part; done < size; done += part) {
        part = smaller(size - done, MEMORY_PAGE - (offset + done) % MEMORY_PAGE);
        OWNED(error)
        struct error *error =
            source_read_stored(source, offset + done, (uint8_t *)out + done, part);
        if (error)
            memset((uint8_t *)out + done, 0, part);
        if (error && error->code != ENODATA && !first)
            first = TAKE(error);
    }
    return first;
}

struct error *source_write_to(struct source *source, int descriptor)
{
    const size_t piece_size = 65536;
    OWNED(heap) uint8_t *piece = allocate(1, piece_size);
    for (uint64_t offset = 0; offset < source->size; offset += piece_size) {
        const size_t size = smaller(piece_size, source->size - offset);
        TRY(source_salvage(source, offset, piece, size));
        TRY(write_sparse_at(descriptor, offset, piece, size));
    }
    return set_file_size(descriptor, source->size);
}

bool source_starts_with(struct source *source, const void *magic, size_t size)
{
    struct reader start;
    return !failed(source_view(source, 0, size, &start)) && memcmp(start.bytes, magic, size) == 0;
}

const char *source_unpacker(struct source *source)
{
    static const struct {
        const char *magic;
        const char *command;
    } formats[] = {
        {"\x28\xb5\x2f\xfd", "zstd -d"},
        {"\x04\x22\x4d\x18", "lz4 -d"},
        {"\xfd\x37\x7a\x58\x5a", "xz -d"},
        {"\x1f\x8b\x08", "gzip -d"},
        {"BZh", "bzip2 -d"},
        {"PK\x03\x04", "unzip"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (source_starts_with(source, formats[i].magic, strlen(formats[i].magic)))
            return formats[i].command;
    }
    return NULL;
}
