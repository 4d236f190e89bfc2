// A bundle: its tar headers, the case in it, and the blobs that the case lists.

#include "suite/case.h"
#include "tests/fuzz/fuzz.h"

// A tar header is refused unless its checksum is right, which few mutations leave it.
static void mend_checksums(struct source *tar)
{
    enum {
        BLOCK = 512,
        CHECKSUM = 148,
        CHECKSUM_SIZE = 8,
        MAGIC = 257
    };
    for (uint64_t offset = 0; fits(offset, BLOCK, tar->size); offset += BLOCK) {
        uint8_t *header = tar->image + offset;
        if (memcmp(header + MAGIC, "ustar", strlen("ustar")) != 0)
            continue;
        memset(header + CHECKSUM, ' ', CHECKSUM_SIZE);
        uint32_t sum = 0;
        for (size_t i = 0; i < BLOCK; i++)
            sum += header[i];
        snprintf((char *)header + CHECKSUM, CHECKSUM_SIZE, "%06o", sum);
    }
}

static void open_blob(struct bundle *bundle, const struct ref *ref)
{
    OWNED(source) struct source *blob = NULL;
    error_free(bundle_get(bundle, ref, &blob));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    OWNED(source) struct source *tar = source_of(data, size, "");
    OWNED(test_case) struct test_case *test_case = NULL;
    mend_checksums(tar);
    if (!tar_detect(tar) || failed(test_case_read_bundle(TAKE(tar), &test_case)))
        return 0;
    vector_each(member, &test_case->bundle->members)
        require(fits(member->offset, member->size, test_case->bundle->file->size));
    open_blob(test_case->bundle, &test_case->core);
    vector_each(module, &test_case->modules)
        open_blob(test_case->bundle, &module->ref);
    return 0;
}
