// The fields of Go's g (a goroutine), m (a thread) and gobuf (saved registers) that have stayed in
// place since Go 1.18. The host reads this too, and finds the others in the runtime's code.

#pragma once

#include <stdint.h>

#define GO_G_STACK_LO 0
#define GO_G_STACK_HI 8
#define GO_G_M 48
#define GO_G_SCHED 56 // A gobuf.

#define GO_M_G0 0

#define GO_GOBUF_SP 0
#define GO_GOBUF_PC 8

// The entry in `runtimes`: where x86-64 has the running g in thread-local storage. A library learns
// its offset when it is loaded. Both are 0 if that is not known.
struct go_data {
    int64_t g_offset;
    uint64_t g_offset_address;
};
