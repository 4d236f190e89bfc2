// How a runtime adds frames of its own to a trace. The host puts them among the native ones.
//
// A runtime adds its frames leaf first, in groups. Each group ends with an anchor, which says which
// native frame runs it.

#pragma once

#include "../step.h"

// A word of the runtime's structures. If it cannot be read, the calling function returns an error.
#define READ(address)                      \
    ({                                     \
        if (!read_word(walk, address))     \
            return END_RUNTIME_UNREADABLE; \
        walk->word;                        \
    })

// A narrower field is taken from its aligned word, which the window is likely to hold.
#define READ_AS(type, address)                                     \
    ({                                                             \
        const uint64_t address_ = (address);                       \
        (type)(READ(address_ & ~UINT64_C(7)) >> address_ % 8 * 8); \
    })

// What a function leaves in walk->word. If it fails, so does the calling function.
#define RESULT_OF(call) \
    ({                  \
        TRY(call);      \
        walk->word;     \
    })

// Defines `name`, which calls `turn` until that gives an end. END_COMPLETE comes back as END_NONE,
// so that the caller goes on. To need more than `most` turns is corrupt.
#define DEFINE_LOOP(name, turn, most)                                       \
    static long name##_turn(uint32_t iteration, void *argument)             \
    {                                                                       \
        (void)iteration;                                                    \
        struct walk *walk = *(struct walk **)argument;                      \
        walk->interpreting.loop_end = turn(walk);                           \
        return walk->interpreting.loop_end != END_NONE;                     \
    }                                                                       \
    INLINE enum end name(struct walk *walk)                                 \
    {                                                                       \
        struct walk *argument = walk;                                       \
        bpf_loop(most, name##_turn, &argument, 0);                          \
        const enum end end = walk->interpreting.loop_end;                   \
        return end == END_COMPLETE ? END_NONE : end ?: END_RUNTIME_CORRUPT; \
    }

// Puts the word that the thread has at the end of a path into walk->word; 0 if it has none.
INLINE enum end follow_thread_path(struct walk *walk, const struct thread_loads *path)
{
    uint64_t pointer = walk->tls_base;
    for (uint32_t i = 0; i < MAX_THREAD_LOADS && i < path->count && pointer; i++) {
        pointer = READ(displace(pointer, path->offsets[i]));
        if (pointer == UINT64_MAX) // glibc's mark for storage that the thread has not used yet.
            pointer = 0;
    }
    walk->word = pointer;
    return END_NONE;
}

// The host's runtime gets the three values back, to name the frame by. `code` is not 0.
INLINE enum end add_interpreted(struct walk *walk, uint64_t code, uint32_t position, uint32_t check)
{
    struct interpreted_trace *record = array_element(&interpreted, 0);
    REQUIRE(record, END_CORRUPT_TABLE);
    uint64_t index = walk->interpreted_count;
    OPAQUE(index);
    if (index >= MAX_FRAMES)
        return END_TRUNCATED;
    record->frames[index] =
        (struct interpreted_frame){code, position, check, .runtime = (uint16_t)walk->runtime};
    walk->interpreted_count++;
    return END_NONE;
}

// Ends a group, which may be empty. An anchor that has no address is given 0.
INLINE enum end add_anchor(struct walk *walk, enum anchor anchor, uint64_t address)
{
    struct interpreted_trace *record = array_element(&interpreted, 0);
    REQUIRE(record, END_CORRUPT_TABLE);
    struct interpreted_frame *last = &record->frames[(walk->interpreted_count - 1) % MAX_FRAMES];
    if (walk->interpreted_count == 0 || last->anchor || last->runtime != walk->runtime)
        TRY(add_interpreted(walk, 0, 0, 0));
    last = &record->frames[(walk->interpreted_count - 1) % MAX_FRAMES];
    last->anchor = (uint16_t)anchor;
    last->address = (uint32_t)address;
    return END_NONE;
}
