// The name of a blob: the SHA-256 of its plain content.

#pragma once

#include "base/source.h"

#define REF_DIGITS 64

struct ref {
    char hex[REF_DIGITS + 1]; // Lower case.
};

// Takes 64 hex digits of either case.
bool ref_parse(const char *text, struct ref *out);

static inline bool ref_equal(const struct ref *a, const struct ref *b)
{
    return strcmp(a->hex, b->hex) == 0;
}

// Hashes the whole source, in constant memory.
MUST_CHECK struct error *ref_of_source(struct source *source, struct ref *out);
