// Finds the files that a process had mapped, and their debug files. It takes only a file that
// judge.h accepts.

#pragma once

#include "base/option_names.h"
#include "module/debuginfod.h"
#include "module/judge.h"

struct finder;

// Opens what the process knew by `path`. A file that is not there has the code ENOENT.
typedef struct error *finder_opener(void *context, const char *path, struct source **out);

struct finder_options {
    const char *exe;            // The main executable, wherever the process had it.
    const char *sysroot;        // Stands for / in the process's paths.
    struct strings module_dirs; // Searched at any depth: by build id, else by name.
    bool debuginfod;            // What is not found is fetched by its build id.

    struct notifier notifier;       // Hears of downloads, and of debug data that cannot be read.
    download_progress *on_progress; // May be NULL.

    const struct option_names *names; // For messages. May be NULL.

    // In place of the file system, if set. It is asked for a file's stored_name first.
    finder_opener *open;
    void *open_context;
};

// The options must outlive the finder, and the finder its modules.
MUST_CHECK struct error *finder_new(const struct finder_options *options, struct finder **out);

void finder_free(struct finder *finder);
DEFINE_CLEANUP(finder)

// These two are from its options. The finder may be NULL.
struct notifier finder_notifier(const struct finder *finder);
const struct option_names *finder_option_names(const struct finder *finder);

// Whether it has an opener, as for the blobs of a case.
bool finder_is_of_stored_files(const struct finder *finder);

// What a case calls a file: its path, and then its address if it has namesakes. The caller frees
// it.
char *stored_name(const char *path, uint64_t namesake_address);

struct found_module {
    struct module *module; // The caller owns it.
    const char *caveat;    // See judge_module.
};

// Finds the module that a query describes. The error says why the nearest candidate would not do,
// and which option supplies a better one. Its code is ENOENT if there is no candidate, ENOEXEC if
// the file is there but is no module, or one of judge.h's.
MUST_CHECK struct error *finder_find(struct finder *finder, const struct module_query *query,
                                     struct found_module *out);

// Where the member is that has an offset of the archive which a query describes. Nothing is judged
// until the member is asked for by its own path (archive.h).
bool finder_locate_member(struct finder *finder, const struct module_query *query, uint64_t offset,
                          struct range *out);

// From now on, all queries that lead to one file give one module, for as long as it has an owner.
void finder_share_modules(struct finder *finder);

// Stops sharing a module that module_free is about to free.
void finder_forget(struct finder *finder, const struct module *module);

// Finds a module's debug file by build id, then by debug link; NULL if there is none. The caller
// owns it. Its `path` is one at which a finder will look for it again.
struct module *finder_find_debug_file(struct finder *finder, const struct module *module);

// Finds the file through which the one at `holder` shares its DWARF, by the path and the build id
// that it gives; NULL if there is none. The caller owns it.
struct module *finder_find_supplement(struct finder *finder, const char *holder, const char *path,
                                      const char *build_id);
