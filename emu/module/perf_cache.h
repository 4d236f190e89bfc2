// The files that `perf record` keeps by build id, under ~/.debug or $PERF_BUILDID_DIR.

#pragma once

// Where a file such as "vdso" would be for a build id in hex, or NULL. The caller frees it.
char *perf_cache_path(const char *build_id, const char *file);
