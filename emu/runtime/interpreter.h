// What interpreters share: naming frames by the descriptions that the unwinder sends.
// bpf/runtime/describe.h makes those.

#pragma once

#include "base/aging_map.h"
#include "space/runtime.h"

#define NO_FIRST_LINE UINT32_MAX // Frames do not count lines from the start of such a function.

struct known_function {
    char *name; // These two need not be printable yet.
    char *file;
    uint32_t first_line;

    // Without these, a frame's position is its line.
    bool (*find_line)(const struct known_function *function, uint32_t position, uint32_t *out);
    struct buffer lines;
    uint32_t version;
};

void known_function_cleanup(struct known_function *function);

// Fills in a zeroed function. Gives END_NONE or a runtime error. An overrun is noticed for it.
typedef enum end function_reader(struct runtime *runtime, struct reader *description,
                                 struct known_function *out);

// A kind embeds this as its first member.
struct interpreter {
    struct runtime runtime;
    function_reader *read_function;
    struct aging_map functions; // The id of a description -> struct known_function
    struct aging_map lines;     // That id and a position -> uint32_t
    struct source_place place;  // The last that was asked for.
};

void interpreter_init(struct interpreter *interpreter, function_reader *read_function);

// For struct runtime_ops.
enum end interpreter_learn(struct runtime *runtime, uint64_t id, struct reader description);
enum end interpreter_interpret(struct runtime *runtime, const struct interpreted_frame *frame,
                               const struct source_place **out);
void interpreter_cleanup(struct runtime *runtime);

// The next text of a description.
struct reader description_text(struct reader *description);

// The same as a string from the heap, which ends at the text's first NUL.
char *description_string(struct reader *description);
