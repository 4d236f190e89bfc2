// The library's errors, made from those within it.

#pragma once

#include "api/corewind.h"
#include "base/error.h"

// The code of an error that is the caller's own mistake.
#define MISUSE (-EINVAL)

// Takes over the error, which may be NULL.
struct corewind_error *error_publish(struct error *error);

// It takes no memory.
struct corewind_error *error_of_no_memory(void);
