// The rules for an address in generated code, from the code alone.

#pragma once

#include "base/aging_map.h"
#include "space/runtime.h"

struct site_examiner {
    struct decoder *decoder;
    struct aging_map known; // A site and its stamp -> struct site_rules
};

struct site_examiner site_examiner_new(void);
void site_examiner_cleanup(struct site_examiner *examiner);

// What a runtime knows of the code beforehand.
struct site_hints {
    bool keeps_frame_pointers;       // Code that shows nothing has a frame record.
    uint32_t stamp;                  // See struct site.
    const struct dispatch *dispatch; // If an interpreter may have generated it.
};

// As `examine_site` of struct runtime_ops.
MUST_CHECK struct error *site_examine(struct site_examiner *examiner, struct runtime *runtime,
                                      const struct site_key *key, struct site_hints hints,
                                      struct site_rules *out);

// Whether it is generated code that a module embeds, as V8's does.
bool site_is_in_builtin(const struct space *space, uint64_t address);
