// A kernel's vDSO, which no installed file holds.

#pragma once

#include "module/module.h"

// A copy of the one that this process has, as a shared module; NULL if it has none.
struct module *vdso_of_this_process(void);

// The copy that `perf record` kept for a build id in hex, as a shared module; NULL if there is
// none.
struct module *vdso_from_perf_cache(const char *build_id);
