// On a busy machine a profiler has to keep up with all that it samples, which a fair share of the
// processors does not let it do.

#pragma once

#define HOST_PRIORITY 10
#define READER_PRIORITY 20 // The thread that empties the rings.

// Lowers the calling thread's nice value by some steps, once, if it has the privilege. Threads and
// processes that it starts afterwards get no negative one.
void raise_priority(int steps);
