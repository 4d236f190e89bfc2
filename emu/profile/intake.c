#include "profile/intake.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/range.h"

// Small enough to stay in the processor's cache.
#define PIECE_SIZE (32 * MEMORY_PAGE)

#define SPARE_WINDOWS 16

#define RELEASED_AT_ONCE (UINT64_C(2) << 20)
#define RECORDS_AHEAD 4

struct old_window {
    struct buffer window;
    uint64_t pinned_until;
};

void intake_cleanup(struct intake *intake)
{
    vector_each(old, &intake->old_windows)
        vector_cleanup(&old->window);
    vector_cleanup(&intake->old_windows);
    descriptor_cleanup(&intake->descriptor);
    vector_cleanup(&intake->window);
    if (intake->image)
        munmap(intake->image, intake->image_size);
}

static size_t waiting(const struct intake *intake)
{
    return intake->window.count - intake->start;
}

void intake_pin(struct intake *intake)
{
    intake->pinned_until = intake->age + 2;
}

// Mapped pages count as this process's memory. Any that is wanted again comes back.
static void release_behind(struct intake *intake)
{
    const uint64_t end = align_down(intake->aged_at, RELEASED_AT_ONCE);
    if (end > intake->released)
        madvise(intake->image + intake->released, end - intake->released, MADV_DONTNEED);
    intake->released = end;
    intake->aged_at = intake->position;
}

// A few windows are kept for reuse, as a new one would have to be faulted in.
void intake_age(struct intake *intake)
{
    intake->age++;
    if (intake->image)
        release_behind(intake);
    size_t kept = 0;
    intake->old_size = 0;
    vector_each(old, &intake->old_windows) {
        if (old->pinned_until <= intake->age && kept >= SPARE_WINDOWS) {
            vector_cleanup(&old->window);
            continue;
        }
        intake->old_size += old->window.capacity;
        intake->old_windows.items[kept++] = *old;
    }
    intake->old_windows.count = kept;
}

// Swaps the window for one that is empty and not pinned.
static void swap_window(struct intake *intake)
{
    const struct old_window pinned = {intake->window, intake->pinned_until};
    intake->pinned_until = 0;
    for (size_t i = 0; i < smaller(intake->old_windows.count, SPARE_WINDOWS); i++) {
        struct old_window *old = &intake->old_windows.items[i];
        if (old->pinned_until <= intake->age) {
            intake->window = old->window;
            *old = pinned;
            return;
        }
    }
    vector_push(&intake->old_windows, pinned);
    intake->old_size += pinned.window.capacity;
    intake->window = (struct buffer){0};
}

// Moves the bytes that are waiting to the start of a window.
static void start_window(struct intake *intake)
{
    const size_t count = waiting(intake);
    const uint8_t *bytes = count ? intake->window.items + intake->start : NULL;
    if (intake->pinned_until > intake->age)
        swap_window(intake);
    intake->window.count = intake->start = 0;
    vector_reserve(&intake->window, larger(count, PIECE_SIZE));
    if (count)
        memmove(intake->window.items, bytes, count);
    intake->window.count = count;
}

static struct error *fill(struct intake *intake, size_t size)
{
    struct buffer *window = &intake->window;
    if (!fits(intake->start, size, window->capacity))
        start_window(intake);
    while (waiting(intake) < size) {
        vector_reserve(window, 1);
        const ssize_t got = read(intake->descriptor, window->items + window->count,
                                 smaller(window->capacity - window->count, PIECE_SIZE));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_from_errno("cannot read it");
        window->count += got > 0 ? (size_t)got : 0;
    }
    return NULL;
}

// Records are mostly of one size, and each header is a cache miss that would wait for the last.
static struct reader peek_mapped(const struct intake *intake, size_t size)
{
    const uint64_t left = intake->image_size - intake->position;
    const uint8_t *next = intake->image + intake->position;
    if (size < left / RECORDS_AHEAD)
        __builtin_prefetch(next + RECORDS_AHEAD * size);
    return reader_of(left ? next : NULL, smaller(size, left), intake->position);
}

struct error *intake_peek(struct intake *intake, size_t size, struct reader *out)
{
    if (intake->image) {
        *out = peek_mapped(intake, size);
        return NULL;
    }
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

void intake_map(struct intake *intake)
{
    struct stat status;
    if (!intake_is_file(intake) || fstat(intake->descriptor, &status) != 0 ||
        (uint64_t)status.st_size <= intake->position)
        return;
    void *image = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, intake->descriptor, 0);
    intake->image = image == MAP_FAILED ? NULL : image;
    intake->image_size = (uint64_t)status.st_size;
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
    intake->start = intake->window.count;
    intake->position = position;
    if (position > INT64_MAX || lseek(intake->descriptor, (off_t)position, SEEK_SET) < 0)
        return error_new("no file has the offset 0x%" PRIx64, position);
    return NULL;
}
