#include "snapshot/compressed.h"

#include <elf.h>
#include <inttypes.h>
#include <zstd.h>

#include "base/file.h"

#define PIECE_SIZE (32 * MEMORY_PAGE)

struct unpacker {
    ZSTD_DCtx *stream;
    int descriptor;
    uint64_t size; // Unpacked so far.
    uint8_t *packed;
    uint8_t *plain;
};

static void unpacker_cleanup(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->stream);
    descriptor_cleanup(&unpacker->descriptor);
    free(unpacker->packed);
    free(unpacker->plain);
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
static struct error *check_stated_size(struct source *packed)
{
    struct reader start;
    TRY(source_view(packed, 0, smaller(packed->size, MEMORY_PAGE), &start));
    const uint64_t size = ZSTD_getFrameContentSize(start.bytes, start.size);
    if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
        return NULL;
    return error_wrap(check_size(0, size), "%s", packed->name);
}

static struct error *append_plain(struct unpacker *unpacker, size_t size)
{
    if (unpacker->size == 0 && memcmp(unpacker->plain, ELFMAG, smaller(size, SELFMAG)) != 0)
        return error_new("what it holds is not an ELF file");
    TRY(check_size(unpacker->size, size));
    TRY(error_wrap(write_sparse_at(unpacker->descriptor, unpacker->size, unpacker->plain, size),
                   "unpacking it under $TMPDIR"));
    unpacker->size += size;
    return NULL;
}

static struct error *unpack_piece(struct unpacker *unpacker, size_t size)
{
    ZSTD_inBuffer input = {unpacker->packed, size, 0};
    ZSTD_outBuffer output;
    do {
        output = (ZSTD_outBuffer){unpacker->plain, PIECE_SIZE, 0};
        const size_t result = ZSTD_decompressStream(unpacker->stream, &output, &input);
        if (ZSTD_isError(result))
            return error_new("zstd cannot unpack it past %" PRIu64 " bytes: %s", unpacker->size,
                             ZSTD_getErrorName(result));
        TRY(append_plain(unpacker, output.pos));
    } while (input.pos < input.size || output.pos == output.size);
    return NULL;
}

struct error *unpack_core(struct source *packed, struct source **out)
{
    OWNED(unpacker)
    struct unpacker unpacker = {ZSTD_createDCtx(), -1, 0, allocate(1, PIECE_SIZE),
                                allocate(1, PIECE_SIZE)};
    if (!unpacker.stream)
        out_of_memory();
    TRY(check_stated_size(packed));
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
