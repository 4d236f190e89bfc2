// Finding case files, and naming new ones.

#pragma once

#include "base/file.h"

// DIRECTORY/NAME.json, with a number added if that is taken. Any text will do for the name. The
// caller frees it.
char *unused_case_path(const char *directory, const char *name);

// Whether a search takes this file for a case: *.json, and not hidden.
bool is_case_name(const char *path);

// Appends the cases that `paths` name: files as they are, and the *.json at any depth in
// directories. Fails if a directory has none.
MUST_CHECK struct error *find_cases(const struct strings *paths, struct strings *out);
