// One unwound sample, as every output gets it. It and all that it points to, the modules of its
// frames included, last only as long as the call that it is passed to.

#pragma once

#include "replay/stack.h"
#include "samples/measure.h"
#include "table/ends.h"

struct walk_input;
struct kernel_names;
struct tables;

// Why a stack stops, where the sample is at fault and neither the program nor the unwinder.
enum sample_stop {
    STOP_NONE,
    STOP_COPY_RAN_OUT,      // The walk came to the end of the recorded bytes.
    STOP_REGISTERS_SKIDDED, // For this and the next, see precise.h.
    STOP_RETURN_ADDRESS_LOST,
    STOP_COUNT,
};

struct sample {
    uint32_t pid;
    uint32_t tid;
    uint64_t process_serial; // Differs between processes of one pid, and before and after exec.
    const char *process;     // Its name, printable.
    const char *container;   // The id in its cgroup; NULL if it has none.
    uint64_t time;           // In nanoseconds.
    const char *event;       // What was sampled; NULL if the profile has only one kind.
    uint64_t weight;         // 1, a number of events, or microseconds with time off the CPU.
    struct amount amount;
    const char *thread; // Its name, printable; NULL if it is not known.
    // Those that the program has put on the thread: printable keys and values in turn, each with a
    // NUL, sorted by key.
    struct reader labels;

    const struct stack *stack; // In user space. It may be empty.
    enum sample_stop stop;     // Unless it is STOP_NONE, it takes the place of the stack's error.

    const uint64_t *kernel; // The kernel's own frames, leaf first.
    size_t kernel_count;
    struct kernel_names *kernel_names; // NULL if the names of that kernel are not to be had.

    const struct walk_input *input; // What its walk started from and read; may be NULL.
    struct tables *tables;          // Those of its walk, or their like; may be NULL.
    bool trusts_cfi;

    // These are set only in a recording's samples.
    int16_t cpu;        // Its processor, or SYSPROF_NO_CPU.
    bool weighs_events; // Its weight is a number of events, and not 1.
    bool is_repeat;     // See struct sample_event.
};

// How a sample's stack ends: an `enum end`, or after those, an `enum sample_stop`.
#define SAMPLE_END_OF(stop) ((size_t)END_COUNT - 1 + (stop))
#define SAMPLE_END_COUNT SAMPLE_END_OF(STOP_COUNT)

static inline size_t sample_end(const struct sample *sample)
{
    return sample->stop ? SAMPLE_END_OF(sample->stop) : sample->stack->end;
}

static inline const char *sample_end_name(size_t end)
{
    static const char *const stops[STOP_COUNT] = {
        [STOP_COPY_RAN_OUT] = "stack_copy_ran_out",
        [STOP_REGISTERS_SKIDDED] = "registers_skidded",
        [STOP_RETURN_ADDRESS_LOST] = "return_address_lost",
    };
    return end < END_COUNT ? end_name((enum end)end) : stops[end - SAMPLE_END_OF(STOP_NONE)];
}

// What a profile's samples do not show: what never became one, and the time around them.
struct profile_losses {
    uint64_t lost;
    uint64_t skipped_32_bit;
    bool is_cut_off;
    uint64_t unsampled; // Time on a processor in which the clock never ticked, as a weight.
    uint64_t unsampled_amount;
    struct range
        times; // Its start and end, in nanoseconds since 1970; empty if they are not known.
};

// Gets each sample in turn. An error ends the profile.
typedef struct error *sample_handler(void *context, const struct sample *sample);
