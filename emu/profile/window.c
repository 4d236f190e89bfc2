#include "profile/window.h"

#include <unistd.h>

#define SPARE_BUFFERS 16

struct old_bytes {
    struct buffer bytes;
    uint64_t pinned_until;
};

void window_cleanup(struct window *window)
{
    vector_each(old, &window->old)
        vector_cleanup(&old->bytes);
    vector_cleanup(&window->old);
    vector_cleanup(&window->bytes);
}

// A few buffers are kept for reuse, as a new one would have to be faulted in.
void window_age(struct window *window)
{
    window->age++;
    size_t kept = 0;
    window->old_size = 0;
    vector_each(old, &window->old) {
        if (old->pinned_until <= window->age && kept >= SPARE_BUFFERS) {
            vector_cleanup(&old->bytes);
            continue;
        }
        window->old_size += old->bytes.capacity;
        window->old.items[kept++] = *old;
    }
    window->old.count = kept;
}

// Swaps the buffer for one that is not pinned.
static void swap_buffer(struct window *window)
{
    const struct old_bytes pinned = {window->bytes, window->pinned_until};
    window->pinned_until = 0;
    for (size_t i = 0; i < smaller(window->old.count, SPARE_BUFFERS); i++) {
        struct old_bytes *old = &window->old.items[i];
        if (old->pinned_until <= window->age) {
            window->bytes = old->bytes;
            *old = pinned;
            return;
        }
    }
    vector_push(&window->old, pinned);
    window->old_size += pinned.bytes.capacity;
    window->bytes = (struct buffer){0};
}

// Moves the bytes that are waiting to the start of a buffer.
static void start_afresh(struct window *window)
{
    const size_t count = window_waiting(window);
    const uint8_t *waiting = count ? window->bytes.items + window->start : NULL;
    if (window->pinned_until > window->age)
        swap_buffer(window);
    window->bytes.count = window->start = 0;
    vector_reserve(&window->bytes, larger(count, WINDOW_PIECE));
    if (count)
        memmove(window->bytes.items, waiting, count);
    window->bytes.count = count;
}

struct error *window_fill(struct window *window, int descriptor, size_t size)
{
    struct buffer *bytes = &window->bytes;
    if (!fits(window->start, size, bytes->capacity))
        start_afresh(window);
    while (window_waiting(window) < size) {
        vector_reserve(bytes, 1);
        const ssize_t got = read(descriptor, bytes->items + bytes->count,
                                 smaller(bytes->capacity - bytes->count, WINDOW_PIECE));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_from_errno("cannot read it");
        bytes->count += got > 0 ? (size_t)got : 0;
    }
    return NULL;
}
