// What runtimes have added to a walk, as the host holds it until the walk's trace comes.

#pragma once

#include "base/aging_map.h"
#include "base/reader.h"
#include "replay/stack.h"

// It is empty when zeroed.
struct interpreted {
    uint32_t tid;
    uint64_t time;
    uint32_t programs_done;
    struct interpreted_frames frames;
    struct aging_map *descriptions; // Those that its frames name.
};

void interpreted_cleanup(struct interpreted *interpreted);

// Keeps only its memory.
void interpreted_empty(struct interpreted *interpreted);

// Replaces the content of `out`.
void interpreted_hold(struct interpreted *out, const struct interpreted_trace *record);

// Adds the frames that programs added to another walk of the same stack, for the runtimes that are
// on it.
void interpreted_adopt(struct interpreted *out, const struct interpreted *other,
                       const struct stack *stack);

// A store of the latest descriptions, by their ids. The unwinder sends again any that it still
// uses.
struct aging_map descriptions_new(void);
void descriptions_add(struct aging_map *descriptions, const struct description_record *record);

// Its words, until the next is added. The bytes are NULL if there is none.
struct reader descriptions_find(struct aging_map *descriptions, uint64_t id);
