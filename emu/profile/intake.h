// The bytes of a recording as they come in, from a file or a pipe.

#pragma once

#include "base/reader.h"
#include "profile/window.h"

struct intake {
    int descriptor;    // Owned.
    uint64_t position; // Of the next byte.
    struct window window;

    // Once it has bytes, it takes the window's place. See intake_map.
    struct intake_image {
        uint8_t *bytes;
        uint64_t size;
        uint64_t aged_at;  // The position when it last aged.
        uint64_t released; // No page before this is held.
    } image;
};

void intake_cleanup(struct intake *intake);

// Waits for the next `size` bytes, and gives fewer only at the end. They last until the next call.
MUST_CHECK struct error *intake_peek(struct intake *intake, size_t size, struct reader *out);

// Steps over bytes. Past the end, the error has the code ENODATA.
MUST_CHECK struct error *intake_skip(struct intake *intake, uint64_t size);

// Makes the bytes that were last peeked at stay where they are until the intake has aged twice.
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
