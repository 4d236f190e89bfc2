// What every cmocka test includes.

#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

// Skips the test and says why. In CI a skip fails.
void skip_because(const char *pattern, ...) PRINTF_LIKE(1);

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)

// The call fails, with a message that contains `text`.
#define assert_fails_with(call, text) check_fails_with(call, text, __FILE__, __LINE__)

void check_ok(struct error *error, const char *file, int line);
void check_fails_with(struct error *error, const char *text, const char *file, int line);
