// The labels that a program has put on a thread.

#pragma once

#include "base/reader.h"
#include "base/vector.h"

// Takes a description of keys and values in turn, and appends them as a sample has them.
void labels_read(struct reader description, struct buffer *out);
