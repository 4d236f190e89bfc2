// Reviews a walk before it is accepted. The unwinder walks with the rows that it has, which are the
// unwind data's own until their function has been audited. So the host audits the functions of a
// walk's frames afterwards, each once, and cuts the walk at a frame that left by a wrong row.

#pragma once

#include "replay/loader.h"

struct review;

// The tables must outlive it.
struct review *review_new(struct tables *tables);

void review_free(struct review *review);

// `stack` is what loader_read_trace made of the trace. Each frame that lies in a fault gets its
// correction. If the walk began before that was in the maps, the stack ends there, in rule_pending.
// Finding faults begins a new revision of the tables.
MUST_CHECK struct error *review_walk(struct review *review, const struct loader *loader,
                                     const struct trace *trace, struct stack *stack);
