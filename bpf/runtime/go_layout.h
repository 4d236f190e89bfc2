// The fields of Go's g (a goroutine), m (a thread) and gobuf (saved registers) that have stayed in
// place since Go 1.18. The host reads this too, and finds the others in the runtime's code.

#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GO_G_STACK_LO 0
#define GO_G_STACK_HI 8
#define GO_G_M 48
#define GO_G_SCHED 56 // A gobuf.

#define GO_M_G0 0

#define GO_GOBUF_SP 0
#define GO_GOBUF_PC 8

// What a frame of Go's runtime does to the stack pointer: the action of its rule. The rule's
// argument is the offset of the current goroutine in m, which moves between versions.
enum go_action {
    GO_SCHEDULE,     // Nothing, but the goroutine that started this system stack is gone.
    GO_TO_SAVED,     // To the registers that the goroutine saved, if it is still this thread's.
    GO_TO_GOROUTINE, // To this function's frame on the goroutine's stack.
    GO_TO_SYSTEM,    // To this function's frame on the system stack.
};

#define GO_ACTIONS                                                                             \
    [GO_SCHEDULE] = "in Go's scheduler", [GO_TO_SAVED] = "on the goroutine's saved registers", \
    [GO_TO_GOROUTINE] = "on the goroutine's stack", [GO_TO_SYSTEM] = "on the system stack"

enum go_progress {
    GO_SAW_SCHEDULER = 1 << 0,
    GO_ON_GOROUTINE = 1 << 1,
    GO_SAW_CALLBACK = 1 << 2,
};

// Where x86-64 has the running g in thread-local storage. A library learns its offset when it is
// loaded. Both are 0 if that is not known.
struct go_data {
    int64_t g_offset;
    uint64_t g_offset_address;

    uint16_t m_curg;
    uint16_t g_labels;  // 0 if the program cannot set any.
    bool has_label_map; // To Go 1.23. Later labels are a slice.
};

struct go_walk {
    uint32_t progress;
    // With GO_SAW_CALLBACK: where the walk goes on when it next comes to each stack.
    uint64_t goroutine_sp;
    uint64_t system_sp;

    // The runtime's structures for the thread, from the first switch on.
    uint64_t m;
    uint64_t g0;
    uint64_t curg;

    // Of its labels.
    struct go_data data;
    uint64_t next; // A pair, or a bucket that none overflows into.
    uint64_t left; // Of those.
    uint64_t bucket;
    uint64_t slot;
};
