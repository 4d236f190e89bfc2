// The bytes of a recording as they come in, from a file or a pipe, through a small window.

#pragma once

#include "base/reader.h"
#include "base/vector.h"

struct intake {
    int descriptor;    // Owned.
    uint64_t position; // Of the next byte.
    struct buffer window;
    size_t start; // Of the next byte, in the window.

    // See intake_pin.
    uint64_t age;
    uint64_t pinned_until; // The age at which the window may be overwritten.
    struct VECTOR_OF(struct old_window) old_windows;
    size_t old_size; // Their memory.

    // See intake_map.
    uint8_t *image;
    uint64_t image_size;
    uint64_t aged_at;  // The position when it last aged.
    uint64_t released; // No page before this is held.
};

void intake_cleanup(struct intake *intake);

// Waits for the next `size` bytes, and gives fewer only at the end. They last until the next call.
MUST_CHECK struct error *intake_peek(struct intake *intake, size_t size, struct reader *out);

// Steps over bytes. Past the end, the error has the code ENODATA.
MUST_CHECK struct error *intake_skip(struct intake *intake, uint64_t size);

// Makes the bytes that were last peeked at stay where they are until the intake has aged twice.
// That saves a reader who must hold them back from copying them.
void intake_pin(struct intake *intake);
void intake_age(struct intake *intake);

// Whether it is a regular file, read from its start. Anything else may keep its reader waiting.
bool intake_is_file(const struct intake *intake);

// Makes it such a file, by copying it to $TMPDIR if need be. Nothing must have been stepped over.
MUST_CHECK struct error *intake_make_file(struct intake *intake);

// For a file only. The position may be past the end.
MUST_CHECK struct error *intake_seek(struct intake *intake, uint64_t position);

// From here on, takes the bytes from a mapping, if it is a file that can be mapped. That saves
// copying those that nobody looks at. It must then age as it goes, and cannot seek.
void intake_map(struct intake *intake);
