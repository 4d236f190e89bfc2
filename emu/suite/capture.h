// Puts a snapshot into the store, so that a case can stand for it on any machine.

#pragma once

#include "store/store.h"
#include "suite/case.h"

// Stores the core of a snapshot that core_open made, every module that it maps as code and that can
// be found, and the debug files that have unwind data. Sets the case's `core` and `modules`.
MUST_CHECK struct error *capture_snapshot(struct snapshot *snapshot, struct store *store,
                                          struct test_case *test_case);
