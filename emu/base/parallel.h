// Independent jobs on several threads, with their results taken in order.

#pragma once

#include <stddef.h>

typedef void parallel_step(void *context, size_t index);

// Calls `work` for each index below `count`, on up to `jobs` threads at once. Calls `finish` for
// each in turn, one at a time, as soon as its work and all earlier work is done.
void parallel_run(size_t count, size_t jobs, parallel_step *work, parallel_step *finish,
                  void *context);

// How many processors this process may use.
size_t processor_count(void);
