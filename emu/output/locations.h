// The distinct places that a profile's stacks pass through. A location is a raw frame that has been
// named, and that owns all it points to: it outlives its process, and the module or the generated
// code that it lay in. Code that is renamed while the profile runs has a location for each name.

#pragma once

#include "base/hash_map.h"
#include "samples/sample.h"
#include "symbols/frames.h"

// A stack has its locations in this order. The first four are headings, not frames: they say whose
// stack it is and how it ended, and so keep it apart from others.
enum profile_location_kind {
    PROFILE_PROCESS,    // Processes of one name share it.
    PROFILE_EVENT,      // Only in a profile of several events.
    PROFILE_THREAD,     // Only `with_threads`.
    PROFILE_INCOMPLETE, // In place of the frames that were not reached.
    PROFILE_USER,
    PROFILE_KERNEL,
    PROFILE_KINDS,
};

// A module at a path. All processes that map it share one, so pointers to them can be compared.
struct profile_mapping {
    const char *path;
    const char *build_id; // In hex; empty if it is not known.
    uint64_t file_size;   // Tells a stripped copy from its original. 0 if the file is missing.
    struct range code;    // Its ELF addresses; empty if they are not known.
    uint64_t code_offset; // In the file.
    bool is_program;
    uint64_t index; // Counts all that the profile has had, through any emptying.
};

struct profile_thread {
    uint32_t pid;
    uint32_t tid;
    const char *name; // These two may be NULL.
    const char *container;
    const void *labels; // As a sample has them.
    uint64_t labels_size;
};

// One box of a flame graph, or one word of a folded stack. A frame has one for each of its places.
struct stack_part {
    const char *label; // Not empty, and not yet printable.
    enum profile_location_kind kind;
    bool is_inlined;
    struct source_place source; // Zeroed if it has none.
};

struct profile_location {
    uint32_t id; // Its index in `by_id`.
    enum profile_location_kind kind;
    const struct profile_mapping *mapping; // NULL if it is in no module.
    uint64_t address; // In the mapping's ELF file, if there is one. An event has its measure here.
    const struct profile_thread *thread; // Of a PROFILE_THREAD.

    const char *text; // A frame as `unwind` spells it, or the name of a process, event or end.
    const char *name; // Of a frame's function; NULL if it has none.
    const struct stack_part *parts; // Outermost first. There is at least one.
    size_t part_count;
    bool has_places; // The sources of its parts are the frame's places.
};

struct location_ids VECTOR_OF(uint32_t);

// About what an entry of a hash map takes besides its key and value, with malloc's share.
#define ENTRY_OVERHEAD 48

// Zeroed apart from its first two members, it is empty. Only the next four are for others to read.
struct locations {
    enum naming naming;
    bool with_threads;

    struct VECTOR_OF(const struct profile_location *) by_id;
    struct VECTOR_OF(const struct profile_mapping *) mappings;
    size_t size;           // About how much memory they take.
    struct error *failure; // Why a frame could not be named, until someone takes it.

    struct hash_map by_key;
    struct hash_map mappings_by_key;
    uint64_t mapping_count;
    struct hash_map kept; // Strings and threads, each once.
    struct places places;
    struct recent_frames *recent;
    const struct profile_location *last_headings[PROFILE_USER]; // By kind.
    struct location_ids stack;
    struct buffer text;
};

// The locations of a sample's stack, root first. Those that are new are named now, while the
// process is at hand. The list lasts until the next call.
const struct location_ids *locations_of_sample(struct locations *locations,
                                               const struct sample *sample);

// Empties them. They can be used again, and give out the same ids for other locations.
void locations_cleanup(struct locations *locations);
