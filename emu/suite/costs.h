// A gate on what cases cost, with no timing noise: BPF instructions, as the vm engine counts them.
// The file is a JSON object, {"instructions": {CASE: COUNT}}, with cases by their paths as given.

#pragma once

#include "suite/run.h"

// Empty when zeroed.
struct costs {
    json_t *allowed; // NULL if there is nothing to compare with.
    json_t *measured;
    uint64_t tolerance; // In percent.
};

MUST_CHECK struct error *costs_read(struct costs *costs, const char *path);

// Notes what a run cost. It fails a run that passed, but cost too much or is not in the file.
void costs_judge(struct costs *costs, const char *case_path, struct run *run);

MUST_CHECK struct error *costs_write(const struct costs *costs, const char *path);

void costs_cleanup(struct costs *costs);
