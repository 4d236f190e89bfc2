#include "module/perf_cache.h"

#include <string.h>

#include "base/alloc.h"

char *perf_cache_path(const char *build_id, const char *file)
{
    const char *chosen = getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    if ((!chosen && !home) || !build_id || strlen(build_id) <= 2)
        return NULL;
    return format("%s%s/.build-id/%.2s/%s/%s", chosen ?: home, chosen ? "" : "/.debug", build_id,
                  build_id + 2, file);
}
