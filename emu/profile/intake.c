#include "profile/intake.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define RELEASED_AT_ONCE (UINT64_C(2) << 20)
#define RECORDS_AHEAD 4

void intake_cleanup(struct intake *intake)
{
    descriptor_cleanup(&intake->descriptor);
    window_cleanup(&intake->window);
    if (intake->image.bytes)
        munmap(intake->image.bytes, intake->image.size);
}

void intake_pin(struct intake *intake)
{
    window_pin(&intake->window);
}

// Mapped pages count as this process's memory. Any that is wanted again comes back.
static void age_image(struct intake_image *image, uint64_t position)
{
    const uint64_t end = align_down(image->aged_at, RELEASED_AT_ONCE);
    if (end > image->released)
        madvise(image->bytes + image->released, end - image->released, MADV_DONTNEED);
    image->released = end;
    image->aged_at = position;
}

void intake_age(struct intake *intake)
{
    if (intake->image.bytes)
        age_image(&intake->image, intake->position);
    else
        window_age(&intake->window);
}

// Records are mostly of one size, and each header is a cache miss that would wait for the last.
static struct reader peek_image(const struct intake_image *image, uint64_t position, size_t size)
{
    const uint64_t left = image->size - position;
    const uint8_t *next = image->bytes + position;
    if (size < left / RECORDS_AHEAD)
        __builtin_prefetch(next + RECORDS_AHEAD * size);
    return reader_of(left ? next : NULL, smaller(size, left), position);
}

struct error *intake_peek(struct intake *intake, size_t size, struct reader *out)
{
    if (intake->image.bytes) {
        *out = peek_image(&intake->image, intake->position, size);
        return NULL;
    }
    struct window *window = &intake->window;
    if (window_waiting(window) < size)
        TRY(window_fill(window, intake->descriptor, size));
    size = smaller(size, window_waiting(window));
    *out = reader_of(size ? window->bytes.items + window->start : NULL, size, intake->position);
    return NULL;
}

struct error *intake_skip(struct intake *intake, uint64_t size)
{
    while (size) {
        struct reader piece;
        TRY(intake_peek(intake, smaller(size, WINDOW_PIECE), &piece));
        if (!piece.size)
            return error_coded(ENODATA, "cut off after %" PRIu64 " bytes", intake->position);
        if (!intake->image.bytes)
            intake->window.start += piece.size;
        intake->position += piece.size;
        size -= piece.size;
    }
    return NULL;
}

static bool stat_file(const struct intake *intake, struct stat *status)
{
    const uint64_t read_so_far = intake->position + window_waiting(&intake->window);
    return fstat(intake->descriptor, status) == 0 && S_ISREG(status->st_mode) &&
           (uint64_t)lseek(intake->descriptor, 0, SEEK_CUR) == read_so_far;
}

bool intake_is_file(const struct intake *intake)
{
    struct stat status;
    return intake->image.bytes || stat_file(intake, &status);
}

void intake_map(struct intake *intake)
{
    struct stat status;
    if (!stat_file(intake, &status) || (uint64_t)status.st_size <= intake->position)
        return;
    const size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, intake->descriptor, 0);
    if (bytes != MAP_FAILED)
        intake->image = (struct intake_image){.bytes = bytes, .size = size};
}

struct error *intake_make_file(struct intake *intake)
{
    if (intake_is_file(intake))
        return NULL;
    OWNED(descriptor) int copy = -1;
    TRY(open_scratch_file(&copy));
    struct reader piece;
    do {
        TRY(intake_peek(intake, WINDOW_PIECE, &piece));
        TRY(error_wrap(write_at(copy, piece.origin, piece.bytes, piece.size),
                       "copying it under $TMPDIR"));
        TRY(intake_skip(intake, piece.size));
    } while (piece.size);
    descriptor_cleanup(&intake->descriptor);
    intake->descriptor = descriptor_take(&copy);
    return intake_seek(intake, 0);
}

struct error *intake_seek(struct intake *intake, uint64_t position)
{
    intake->window.start = intake->window.bytes.count;
    intake->position = position;
    if (position > INT64_MAX || lseek(intake->descriptor, (off_t)position, SEEK_SET) < 0)
        return error_new("no file has the offset 0x%" PRIx64, position);
    return NULL;
}
