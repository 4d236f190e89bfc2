// A case file: which blobs make up a stopped process, and the stacks that it should give.
// docs/cases.md describes the format.

#pragma once

#include "adapter/replies.h"
#include "base/json_file.h"
#include "store/ref.h"
#include "suite/bundle.h"
#include "suite/text_stack.h"

struct case_module {
    char *path; // Printable.
    struct ref ref;
};

// Change the members as needed; saving writes them over what was read.
struct test_case {
    char *path;
    char *description; // These five may be NULL.
    char *checked_by;
    char *made_with; // The name of the adapter whose reads its core keeps. It is never run.
    char *skip;
    char *known_failure; // A mark, as in baseline.h, or any other reason.
    bool trusts_cfi;     // It is replayed with no corrections.
    struct ref core;
    struct VECTOR_OF(struct case_module) modules;
    struct strings withheld; // Modules in doubt, which are not to be read from the core either.
    struct numbers faults;
    struct text_stacks expected;
    struct strings runtimes; // Those whose frames it expects.

    struct buffer text;    // The file as it was last read or saved; empty for a new case.
    json_t *json;          // As it was read, for the keys that we do not know.
    struct bundle *bundle; // What holds the case and its blobs; NULL for a plain file.
};

// An empty case that will be saved at `path`.
struct test_case *test_case_new(const char *path);

// The case takes its path from the source's name.
MUST_CHECK struct error *test_case_read(struct source *source, struct test_case **out);

// The same for the case in a bundle. Takes over the file, even on failure.
MUST_CHECK struct error *test_case_read_bundle(struct source *file, struct test_case **out);

// A case or a bundle, whichever the file's content says.
MUST_CHECK struct error *test_case_load(const char *path, struct test_case **out);

// Fails for a case in a bundle, which is never rewritten.
MUST_CHECK struct error *test_case_check_writable(const struct test_case *test_case);

// The same case always gives the same bytes. A case that was read replaces its file only if nobody
// has changed that since.
MUST_CHECK struct error *test_case_save(struct test_case *test_case, enum if_exists if_exists);

void test_case_free(struct test_case *test_case);
DEFINE_CLEANUP(test_case)

// Why the case has no blob for a module of this stored_name, as a finder's opener is to say it.
MUST_CHECK struct error *test_case_lacks_module(const struct test_case *test_case,
                                                const char *name);

// Adds a thread's expected stack.
void test_case_expect(struct test_case *test_case, const struct stack *stack);

// Whether it expects runtime frames. If not, it is replayed with native frames only.
bool test_case_has_runtimes(const struct test_case *test_case);

// Whether it has none of the keys by which corewind says what a case is.
bool test_case_is_otels(const struct test_case *test_case);

// The runtime that its source files first suggest, or NULL.
const char *test_case_implied_runtime(const struct test_case *test_case);

// Why the case is not to be run, or NULL: it says so, or it is of a runtime that the unwinder does
// not know. `adapter` is NULL for our own. The caller frees the reason.
char *test_case_skip_reason(const struct test_case *test_case, const struct hello *adapter);
