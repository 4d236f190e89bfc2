#include "snapshot/compressed.h"

#include <elf.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/zstandard.h"

#define PIECE_SIZE (32 * MEMORY_PAGE)

struct unpacker {
    struct zstd *zstd;
    int descriptor;
    uint64_t size; // Unpacked so far.
    uint8_t *packed;
    struct buffer plain;
};

static void unpacker_cleanup(struct unpacker *unpacker)
{
    zstd_free(unpacker->zstd);
    descriptor_cleanup(&unpacker->descriptor);
    free(unpacker->packed);
    vector_cleanup(&unpacker->plain);
}

// pzstd begins with a skippable frame.
bool is_zstd(struct source *source)
{
    return source_starts_with(source, "\x28\xb5\x2f\xfd", 4) ||
           source_starts_with(source, "\x50\x2a\x4d\x18", 4);
}

static struct error *check_size(uint64_t done, uint64_t more)
{
    return fits(done, more, MAX_UNPACKED_CORE)
               ? NULL
               : error_new("more than 1 TiB unpacked, which is the limit");
}

// zstd states the size unless it read from a pipe.
static struct error *check_stated_size(const struct zstd *zstd, struct source *packed)
{
    struct reader start;
    TRY(source_view(packed, 0, smaller(packed->size, MEMORY_PAGE), &start));
    const uint64_t size = zstd_stated_size(zstd, start);
    return size == ZSTD_SIZE_UNSTATED ? NULL : error_wrap(check_size(0, size), "%s", packed->name);
}

static struct error *write_plain(struct unpacker *unpacker)
{
    const uint8_t *plain = unpacker->plain.items;
    const size_t size = unpacker->plain.count;
    if (unpacker->size == 0 && memcmp(plain, ELFMAG, smaller(size, SELFMAG)) != 0)
        return error_new("what it holds is not an ELF file");
    TRY(check_size(unpacker->size, size));
    TRY(error_wrap(write_sparse_at(unpacker->descriptor, unpacker->size, plain, size),
                   "unpacking it under $TMPDIR"));
    unpacker->size += size;
    unpacker->plain.count = 0;
    return NULL;
}

static struct error *unpack_piece(struct unpacker *unpacker, size_t size)
{
    struct reader piece = reader_of(unpacker->packed, size, 0);
    for (bool more = true; more;) {
        TRY(error_wrap(
            zstd_unpack_piece(unpacker->zstd, &piece, PIECE_SIZE, &unpacker->plain, &more),
            "zstd cannot unpack it past %" PRIu64 " bytes", unpacker->size));
        TRY(write_plain(unpacker));
    }
    return NULL;
}

struct error *unpack_core(struct source *packed, struct source **out)
{
    OWNED(unpacker)
    struct unpacker unpacker = {.descriptor = -1, .packed = allocate(1, PIECE_SIZE)};
    TRY(zstd_new(&unpacker.zstd));
    TRY(check_stated_size(unpacker.zstd, packed));
    TRY(open_scratch_file(&unpacker.descriptor));
    for (uint64_t offset = 0; offset < packed->size; offset += PIECE_SIZE) {
        const size_t size = smaller(PIECE_SIZE, packed->size - offset);
        TRY(source_read(packed, offset, unpacker.packed, size));
        TRY(error_wrap(unpack_piece(&unpacker, size), "%s", packed->name));
    }
    if (unpacker.size == 0)
        return error_new("%s: it is empty, or cut off within its first zstd block", packed->name);
    TRY(error_wrap(set_file_size(unpacker.descriptor, unpacker.size),
                   "%s: unpacking it under $TMPDIR", packed->name));
    return source_from_descriptor(descriptor_take(&unpacker.descriptor), packed->name, out);
}
