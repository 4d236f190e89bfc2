// The parts of make_seeds.

#pragma once

#include "tests/fuzz/fuzz.h"

// Mutating a large input seldom hits what is parsed.
#define LARGEST_SEED 131072

// Writes it for that target, unless it is large.
void add_seed(const char *target, const void *bytes, size_t size);

// The core, modules, code, blob and JSON of a case.
void add_seeds_of_case(const char *path);

// What no case has.
void add_bundles(void);
void add_images_and_walks(void);
void add_recordings(void);
void add_replies(void);
