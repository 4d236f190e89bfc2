// An address space: a snapshot, with the module and the runtime that each of its mappings is. Both
// are found when they are first needed, and belong to the space. See files.h and runtime.h.

#pragma once

#include <sys/types.h>

#include "base/notifier.h"
#include "module/finder.h"
#include "snapshot/snapshot.h"
#include "space/lifetime.h"

struct runtime;
struct runtime_ops;

// What a space is given by the layers above it. All of it must outlive the space.
struct space_options {
    struct finder *finder;
    // In the order in which they are asked; NULL ends the list.
    const struct runtime_ops *const *runtimes;
    struct notifier notifier;
    bool trusts_cfi;   // Its modules' unwind data is taken as it is, with no corrections.
    bool seeks_labels; // Walks are to find the labels that a runtime has put on a thread.
    bool is_recording; // Of its process's memory it has only the top of a stack, and never will
                       // have more.
};

// The same options for a space that is only a means to another, and whose notes would be repeats.
static inline struct space_options without_notes(struct space_options options)
{
    options.notifier = (struct notifier){0};
    return options;
}

enum file_state {
    FILE_UNSOUGHT,
    FILE_FOUND,      // `module` is the file.
    FILE_IN_MEMORY,  // `module` is its image in the process.
    FILE_MISSING,    // `problem` says why. `module` is NULL, or has only its headers.
    FILE_NOT_MODULE, // It is no ELF file.
};

// What a space knows of one of its snapshot's mapped files. It lasts until it is dropped.
struct space_file {
    struct mapped_file *mapped;
    char *label; // What frames call the file: its base name, printable.
    enum file_state state;
    struct module *module;
    char *problem;
    bool has_no_members; // It has been searched in vain. See members.h.
    bool is_withheld;    // It is missing, though its image in the process would have done.
    uint32_t serial;     // Tells it from a dropped file of its space that had its address.

    struct runtime *runtime; // See runtime_of.
    uint32_t runtimes_asked; // A bit for each of the options' runtimes.
};

struct space {
    // The snapshot's memory, with what that omits read from the mapped modules.
    struct memory memory;

    struct snapshot *snapshot;
    const struct arch *arch; // The snapshot's.
    struct space_options options;
    char *root;               // See struct module_query.
    char *perf_map_path;      // Where names for generated code may be; NULL for nowhere.
    struct lifetime lifetime; // A perf map that was not written in it is another process's.
    bool trusts_finder;       // Its files are known to be right, so none is compared with memory.
    bool may_be_trimmed;      // It is of a core that may have only parts of a mapping.

    struct VECTOR_OF(struct space_file *) files; // By the index of the mapped file. See space_file.
    uint32_t last_serial;
    struct VECTOR_OF(struct runtime *) runtimes;
    char *unknown_runtime; // The note about the first whose version or build is not known, or NULL.
};

// Takes over the snapshot, whose regions may go on changing.
struct space *space_new(struct snapshot *snapshot, const struct space_options *options);

// The space of an ELF core. Takes over the source, even on failure. See core_open, and recover.h
// for a core that does not name its files.
MUST_CHECK struct error *space_open_core(struct source *source, const struct space_options *options,
                                         struct space **out);

// The same for a core that was written at a known time, as base/clock.h has times. A file that has
// changed since is in doubt.
MUST_CHECK struct error *space_open_dated_core(struct source *source, int64_t time,
                                               const struct space_options *options,
                                               struct space **out);

// The space of a core that core_write made of `origin`. It judges files as that does, by what a
// core does not record.
MUST_CHECK struct error *space_open_dump(struct source *source, const struct space *origin,
                                         const struct space_options *options, struct space **out);

void space_free(struct space *space);
DEFINE_CLEANUP(space)

// Makes the space look for files under the root of a thread that runs on this machine.
void space_use_root_of(struct space *space, pid_t lwp);

// The perf map of a process that saw this machine's /tmp, as a pattern for its own pid.
#define LOCAL_PERF_MAP "/tmp/perf-%u.map"

// Makes the space take names for generated code from the perf map at `path`, which it takes over.
void space_use_perf_map(struct space *space, char *path);

// What the space knows of one of its snapshot's files; NULL if `mapped` is NULL.
struct space_file *space_file(struct space *space, const struct mapped_file *mapped);

// The same for the file that is mapped at an address; NULL if there is none.
struct space_file *space_file_at(struct space *space, uint64_t address);

// The file of a mapping that the process has just made, by the kernel's name for it; NULL for
// anonymous memory. It is one that the space has already only if nothing tells the two apart.
struct space_file *space_file_for_mapping(struct space *space, const char *name,
                                          const struct file_identity *identity);

// A loop over what the space knows of each of its snapshot's files.
#define space_each_file(file, space)                                   \
    for (struct space_file *file = space_next_file(space, NULL); file; \
         file = space_next_file(space, file))
struct space_file *space_next_file(struct space *space, const struct space_file *file);

// Adds another space's file to this one, with no regions, and with its module if that is shared.
struct mapped_file *space_inherit_file(struct space *space, const struct space_file *file);

// Maps all that another space has, as fork does.
void space_inherit_regions(struct space *space, struct space *parent);

// Frees a file that has no regions, with its module and its runtime.
void space_drop_file(struct space *space, struct space_file *file);

// As space_read, for records that last as long as the code that they describe. A sample's copy
// lacks them, so they are read from its process.
bool space_read_lasting(struct space *space, uint64_t address, void *out, size_t size);

// As memory_read, from the snapshot or else from the mapped module.
static inline bool space_read(struct space *space, uint64_t address, void *out, size_t size)
{
    return memory_read(&space->memory, address, out, size);
}

// The same as a code_reader (code/sigreturn.h), whose context is a space.
static inline bool read_space_code(void *space, uint64_t address, void *out, size_t size)
{
    return space_read(space, address, out, size);
}
