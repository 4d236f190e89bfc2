// The perf events of a live profile. They run the unwinder on some threads and on all that those
// start, and they report what those processes map, fork and exec. No other process is observed.

#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "engine/kernel_object.h"

struct watch;

struct watch_options {
    uint64_t period;     // Nanoseconds on a processor between two samples.
    bool off_cpu;        // Also run on_switch, and report when a thread is switched to.
    bool starts_at_exec; // Not at once.
    int epoll;           // Is woken by reports.
};

// The object must outlive it.
struct watch *watch_new(const struct kernel_object *object, const struct watch_options *options);

// Closes all events, after which the unwinder is no longer run.
void watch_free(struct watch *watch);
DEFINE_CLEANUP(watch)

// A thread that is gone has the code ESRCH.
MUST_CHECK struct error *watch_add_thread(struct watch *watch, pid_t tid);

// Nothing is sampled or reported after this.
void watch_stop(struct watch *watch);

// What the reports were asked for with.
const struct perf_event_attr *watch_attr(const struct watch *watch);

// Hands over each perf record that is waiting. Those of one processor are in time order.
void watch_drain(struct watch *watch, record_handler *handle, void *context);
