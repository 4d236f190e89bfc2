// The labels that a program has put on a thread.

#pragma once

#include "base/reader.h"
#include "base/vector.h"

// Takes a description of keys and values in turn, and appends them as a sample has them.
void labels_read(struct reader description, struct buffer *out);

// Appends the one label that stands for those that were too many or could not be read.
void labels_mark_lost(struct buffer *out);
