// A blob. Reading it in pieces and viewing it in place give the same bytes.

#include "store/zstpak.h"
#include "tests/fuzz/fuzz.h"

#define PIECE 3000 // So that pieces straddle chunks.

static void compare_piece(struct source *plain, uint64_t offset)
{
    uint8_t copy[PIECE];
    const size_t size = smaller(PIECE, plain->size - offset);
    struct reader view;
    const bool is_read = !failed(source_read(plain, offset, copy, size));
    require(is_read == !failed(source_view(plain, offset, size, &view)));
    require(!is_read || size == 0 || memcmp(copy, view.bytes, size) == 0);
    error_free(source_salvage(plain, offset, copy, size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    OWNED(source) struct source *plain = NULL;
    if (failed(zstpak_open(source_of(data, size, "blob"), &plain)))
        return 0;
    compare_piece(plain, plain->size - smaller(PIECE, plain->size));
    compare_piece(plain, plain->size / 2);
    compare_piece(plain, 0);
    return 0;
}
