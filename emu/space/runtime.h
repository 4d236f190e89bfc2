// Language runtimes: what has to be known, beyond unwind tables, to follow and name their frames.
//
// This is the interface. A runtime can claim code, supply rows, step a frame and add frames of its
// own; bpf/runtime/list.h has the unwinder's half. The runtimes themselves are in runtime/, and a
// space is handed their list.

#pragma once

#include "bpf/protocol.h"
#include "code/way_out.h"
#include "module/place.h"
#include "module/symbols.h"
#include "space/space.h"
#include "table/provider.h"

// One runtime in one process. A kind embeds this as its first member, and leaves it to be filled.
// It lasts as long as its file, or else its space.
struct runtime {
    const struct runtime_ops *ops;
    struct space *space;
    struct module *module;     // NULL for one that runtime_of_process gave.
    uint64_t bias;             // Of the module, where it is first mapped.
    struct ranges memory_read; // By runtime_read, unless the process is live.
    struct ranges *used;       // While a caller wants to know what is read, even of a live process.
};

// What a runtime says of code that is in no module.
struct claim {
    struct range range; // In the process.
    struct rule rule;   // For all of the range.
};

// The rules for one site. The loader gives `site` their indices.
struct site_rules {
    struct site site;
    struct rule rule;
    struct rule chain_rule;
};

struct interpreted_frames VECTOR_OF(struct interpreted_frame);

// A frame in code that a runtime has claimed.
struct generated_frame {
    uint64_t pc;
    bool is_exact;
    uint64_t size; // From its stack pointer to its caller's; 0 if that is not known.
    const struct interpreted_frame *noted; // What the runtime's step added for it, or NULL.
};

// A native frame, as an interpreter is shown it.
struct seen_frame {
    enum {
        SEEN_ELSEWHERE,
        SEEN_IN_MODULE, // The interpreter's, at `address`.
        SEEN_GENERATED, // In code that jit/ has claimed.
        SEEN_AS_LOOP,   // The same, and it goes on as the interpreter's `dispatch` says.
    } where;
    uint64_t address;
};

// What a native frame does with an interpreter's frames.
enum loop_role {
    LOOP_NONE,
    LOOP_ANCHORED, // It runs a group that has its address.
    LOOP_COUNTED,  // It runs one with ANCHOR_COUNTED.
    LOOP_INNER,    // It runs the group of the nearest frame above that has one, for that frame.
};

// In an interpreted frame's `check`: generated code is running it, which leaves its position stale.
#define POSITION_IS_STALE 1

// All but `name` and `open` may be left out. Addresses are those of the ELF file.
struct runtime_ops {
    const char *name;        // As a case lists it.
    uint16_t kind;           // Its RUNTIME_*.
    const char *title;       // As people call it.
    const char *marker;      // A symbol that its module exports.
    const char *suffix;      // That of its source files.
    enum program program;    // Runs after a native walk that has met the module.
    bool has_changing_names; // `function` depends on the process and the time, not just the module.
    bool is_only_for_frames; // It is not sought for a stack that is to have only native frames.
    bool has_frames_outside_loops; // As an interpreter may, while it compiles.

    // Returns a zeroed runtime from the heap, or NULL if the module is not of this kind. It is
    // asked about every module that a stack touches, so it has to say no quickly. It may send the
    // space's notifier a note about a version that it does not know.
    struct runtime *(*open)(struct space *space, struct module *module);

    // Claims executable memory that is in no module: returns the runtime that made the code at an
    // address of the process, or else NULL. If it claims the code, it sets the rule, and may narrow
    // the range to a part that has the address.
    struct runtime *(*claim)(struct space *space, uint64_t address, struct claim *claim);

    // Works out the rules for a site in code that it has claimed, when its step calls find_site. If
    // the runtime's `used` is set, that must get the addresses of all that the rules rest on.
    struct error *(*examine_site)(struct runtime *runtime, const struct site_key *key,
                                  struct site_rules *out);

    // Supplies rows: a provider from the heap that comes before the module's other unwind data, or
    // NULL if the module is not of this kind. All processes that map the module share its table.
    struct provider *(*rows)(struct module *module);

    // False if walks need not run its program after all.
    bool (*needs_program)(struct runtime *runtime);

    // Where its code keeps state in registers, for struct pinned.
    struct range (*pinning)(const struct runtime *runtime);

    // How the code that it generates goes on; NULL if that is not known. It needs a `marker`.
    const struct dispatch *(*dispatch)(struct runtime *runtime);

    // Fills in the zeroed entry of the `runtimes` map for one of its mappings. False if the
    // process is not ready for that; it will be asked again.
    bool (*load)(struct runtime *runtime, uint64_t bias, struct runtime_data *out);

    // What stands in place of a native frame in the module; false if the frame stays as it is.
    bool (*place)(struct runtime *runtime, uint64_t address, struct source_place *out);

    // Appends the places of an address with its inlined calls; nothing to leave it to DWARF.
    void (*lines)(struct runtime *runtime, uint64_t address, struct places *out);

    // The function at an address, or NULL to leave it to the module's symbols.
    const char *(*function)(struct runtime *runtime, uint64_t address);

    // As module_symbol_at and module_symbol_named, for a runtime that lists its own functions.
    bool (*symbol_at)(struct runtime *runtime, uint64_t address, struct symbol *out);
    bool (*symbol_named)(struct runtime *runtime, const char *name, struct symbol *out);

    // Whether the function at an address is one that a signal handler makes a thread call, so that
    // its caller was interrupted.
    bool (*is_injected)(struct runtime *runtime, uint64_t address);

    // Gives END_NONE and the place of a frame of its own, or else a runtime error. The place lasts
    // until the next call, and its strings for a stack's worth of calls.
    enum end (*interpret)(struct runtime *runtime, const struct interpreted_frame *frame,
                          const struct source_place **out);

    // An interpreter has both of these. The first takes the description of a frame for which
    // `interpret` has given runtime_pending. The second is told of a frame and of its caller.
    enum end (*learn)(struct runtime *runtime, uint64_t id, struct reader description);
    enum loop_role (*role)(const struct runtime *runtime, struct seen_frame frame,
                           struct seen_frame caller);

    // Appends the frames that one of its generated code stands for, innermost first, or gives a
    // runtime error. With none, the frame stays native. `interpret` names them.
    enum end (*expand)(struct runtime *runtime, const struct generated_frame *frame,
                       struct interpreted_frames *out);

    // Takes a frame that foretell_runtime_frames has added to a walk which is to be replayed.
    void (*foresee)(struct runtime *runtime, const struct interpreted_frame *frame);

    // Reads again all that it reads only once, for a caller that is recording what to keep.
    void (*reread)(struct runtime *runtime);

    // Frees what the runtime holds, but not the runtime.
    void (*cleanup)(struct runtime *runtime);
};

// The runtime of a file whose module is to be had, or NULL if it is of none. Without
// `runtime_frames`, the kinds that are only for frames are not sought.
struct runtime *runtime_of(struct space *space, struct space_file *file, bool runtime_frames);

// The one runtime of a kind that belongs to no module. The kind's `open` is given NULL for it.
struct runtime *runtime_of_process(struct space *space, const struct runtime_ops *kind);

// The first of the space's modules' runtimes that has a `dispatch`, or NULL.
struct runtime *runtime_that_dispatches(struct space *space);

// Whether a module exports the marker of a kind.
bool runtime_is_marked(const struct runtime_ops *kind, const struct module *module);

// Tells the user that a runtime's frames are left out, and why. Frees the error, whose code is
// ENOTSUP for a version or a build that is not known.
void runtime_note_left_out(const struct runtime_ops *kind, struct space *space,
                           const struct module *module, struct error *why);

// The first runtime that claims the code at an address, or NULL if none does.
struct runtime *runtime_claim(struct space *space, uint64_t address, struct claim *claim);

// Has the runtime that claims a site examine it. If none can, the rules are those of a gap. If
// `used` is not NULL, that gets the addresses that the rules rest on.
MUST_CHECK struct error *runtime_examine_site(struct space *space, const struct site_key *key,
                                              struct ranges *used, struct site_rules *out);

// Adds the addresses of what the rules of sites rest on, but which a runtime reads only once.
void runtimes_reread(struct space *space, struct ranges *used);

// As space_read. What a runtime reads through this is kept by trimming.
bool runtime_read(struct runtime *runtime, uint64_t address, void *out, size_t size);

// The same for space_read_lasting.
bool runtime_read_lasting(struct runtime *runtime, uint64_t address, void *out, size_t size);

// Whether nobody wants to know what it reads, so that it may read more than it needs.
static inline bool runtime_keeps_nothing(const struct runtime *runtime)
{
    return runtime->space->snapshot->is_live && !runtime->used;
}

// Whether a kind of runtime has frames other than native ones.
bool runtime_has_frames(const struct runtime_ops *kind);

// For space_free.
void runtime_free(struct runtime *runtime);
