// From a snapshot's mapped files to modules, each found when it is first needed.

#pragma once

#include "snapshot/snapshot.h"

// Settles and returns the file's state. The module is the file that the finder has, if that is the
// build that the process ran; else the process's own image of it, if the snapshot has that.
enum file_state snapshot_find_file(struct snapshot *snapshot, struct mapped_file *file);

// The file's module, if it may be mapped as code and is to be had; else NULL.
struct module *snapshot_code_module(struct snapshot *snapshot, struct mapped_file *file);

// The bias of the file's code, where it is first mapped.
bool snapshot_load_bias(struct snapshot *snapshot, const struct mapped_file *file, uint64_t *out);

// The main executable, or NULL if the snapshot does not say.
struct mapped_file *snapshot_executable(const struct snapshot *snapshot);

// Whether any of the file is, or may be, mapped executable.
bool mapped_file_may_be_code(const struct mapped_file *file);

// A stretch of one segment of a module, as the process has it mapped.
struct placement {
    struct mapped_file *file;
    struct range range;
    uint64_t bias; // Address in the process, less address in the ELF file.
    bool is_code;
};

// False if the address is in no segment of a module whose headers are known.
bool snapshot_place(struct snapshot *snapshot, uint64_t address, struct placement *out);
