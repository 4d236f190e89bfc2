// The loads that take the unwinder from a thread pointer to a value that each thread has of its
// own. Each function returns false if the process is not ready for that, or never will be.

#pragma once

#include "code/accessor.h"
#include "space/runtime.h"

#define KEY_GETTER "pthread_getspecific"

// To the thread's value for a key, by the code of the C library. If that is not understood, it says
// so once, with the help of `has_noted`.
bool thread_loads_of_key(struct runtime *runtime, uint32_t key, bool *has_noted,
                         struct thread_loads *out);

// To a thread-local variable of the runtime's module.
bool thread_loads_of_variable(struct runtime *runtime, uint64_t bias,
                              const struct thread_variable *variable, struct thread_loads *out);
