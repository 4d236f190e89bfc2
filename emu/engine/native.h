// The native engine: bpf/ compiled for this machine, calling stub helpers. It needs no privilege,
// and a debugger steps through it like any other code.

#pragma once

#include "engine/engine.h"
#include "engine/native_abi.h"

MUST_CHECK struct error *native_open(const struct native_image *image, const struct config *config,
                                     struct engine **out);

// What the kernel shows a perf_event program, for running with config.replay off.
struct native_sample {
    const uint64_t *context;     // The registers where the sample landed, as struct pt_regs.
    const struct thread *thread; // The task's user state; NULL for a kernel thread.
    uint64_t time;
    uint32_t random;
    bool is_switch;   // It runs on_switch.
    bool is_blocking; // The task's state is not "running".
    struct numbers kernel_frames;
};

// As the engine's `run`, with a sample.
void native_run_sample(struct engine *engine, struct snapshot *snapshot,
                       const struct native_sample *sample, record_handler *handle, void *context);
