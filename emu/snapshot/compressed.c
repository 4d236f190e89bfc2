#include "snapshot/compressed.h"

#include <elf.h>
#include <inttypes.h>
#include <unistd.h>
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

// Pages of zeros, which are most of many cores, stay holes.
static struct error *append_plain(struct unpacker *unpacker, size_t size)
{
    static const uint8_t zeros[MEMORY_PAGE];
    if (unpacker->size == 0 && memcmp(unpacker->plain, ELFMAG, smaller(size, SELFMAG)) != 0)
        return error_new("what it holds is not an ELF file");
    if (!fits(unpacker->size, size, MAX_UNPACKED_CORE))
        return error_new("more than 1 TiB unpacked, which is the limit");
    for (size_t done = 0, part; done < size; done += part) {
        const uint64_t offset = unpacker->size + done;
        part = smaller(size - done, MEMORY_PAGE - offset % MEMORY_PAGE);
        if (memcmp(unpacker->plain + done, zeros, part) != 0)
            TRY(error_wrap(write_at(unpacker->descriptor, offset, unpacker->plain + done, part),
                           "unpacking it under $TMPDIR"));
    }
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
    TRY(open_scratch_file(&unpacker.descriptor));
    for (uint64_t offset = 0; offset < packed->size; offset += PIECE_SIZE) {
        const size_t size = smaller(PIECE_SIZE, packed->size - offset);
        TRY(source_read(packed, offset, unpacker.packed, size));
        TRY(error_wrap(unpack_piece(&unpacker, size), "%s", packed->name));
    }
    if (unpacker.size == 0)
        return error_new("%s: it is empty, or cut off within its first zstd block", packed->name);
    if (ftruncate(unpacker.descriptor, (off_t)unpacker.size) != 0)
        return error_from_errno("%s: unpacking it under $TMPDIR", packed->name);
    return source_from_descriptor(descriptor_take(&unpacker.descriptor), packed->name, out);
}
