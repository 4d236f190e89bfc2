#include "profile/intake.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/range.h"

// Small enough to stay in the processor's cache.
#define PIECE_SIZE (32 * MEMORY_PAGE)

void intake_cleanup(struct intake *intake)
{
    descriptor_cleanup(&intake->descriptor);
    vector_cleanup(&intake->window);
}

static size_t waiting(const struct intake *intake)
{
    return intake->window.count - intake->start;
}

static struct error *fill(struct intake *intake, size_t size)
{
    struct buffer *window = &intake->window;
    window->count = waiting(intake);
    if (intake->start)
        memmove(window->items, window->items + intake->start, window->count);
    intake->start = 0;
    while (window->count < size) {
        vector_reserve(window, PIECE_SIZE);
        const ssize_t got = read(intake->descriptor, window->items + window->count, PIECE_SIZE);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_from_errno("cannot read it");
        window->count += got > 0 ? (size_t)got : 0;
    }
    return NULL;
}

struct error *intake_peek(struct intake *intake, size_t size, struct reader *out)
{
    if (waiting(intake) < size)
        TRY(fill(intake, size));
    size = smaller(size, waiting(intake));
    *out = reader_of(size ? intake->window.items + intake->start : NULL, size, intake->position);
    return NULL;
}

struct error *intake_skip(struct intake *intake, uint64_t size)
{
    while (size) {
        struct reader piece;
        TRY(intake_peek(intake, smaller(size, PIECE_SIZE), &piece));
        if (!piece.size)
            return error_coded(ENODATA, "cut off after %" PRIu64 " bytes", intake->position);
        intake->start += piece.size;
        intake->position += piece.size;
        size -= piece.size;
    }
    return NULL;
}

bool intake_is_file(const struct intake *intake)
{
    struct stat status;
    return fstat(intake->descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           (uint64_t)lseek(intake->descriptor, 0, SEEK_CUR) == intake->position + waiting(intake);
}

struct error *intake_make_file(struct intake *intake)
{
    if (intake_is_file(intake))
        return NULL;
    OWNED(descriptor) int copy = -1;
    TRY(open_scratch_file(&copy));
    struct reader piece;
    do {
        TRY(intake_peek(intake, PIECE_SIZE, &piece));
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
    intake->window.count = intake->start = 0;
    intake->position = position;
    if (position > INT64_MAX || lseek(intake->descriptor, (off_t)position, SEEK_SET) < 0)
        return error_new("no file has the offset 0x%" PRIx64, position);
    return NULL;
}
