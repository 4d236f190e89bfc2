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

// The call gives this text, which is then freed.
#define assert_text(call, expected) check_text(call, expected, __FILE__, __LINE__)

// Runs each row of an array as a test of its own, with the row as its state. A row starts with its
// name. Returns how many failed.
#define run_table(rows, test) run_rows(rows, COUNT_OF(rows), sizeof *(rows), test)

// The next of a repeatable series of numbers.
uint64_t next_random(uint64_t *seed);

// Set-up and tear-down for a test that writes files. It runs in a new, empty directory, with the
// user's cache at cache/ in there.
int enter_scratch_directory(void **state);
int leave_scratch_directory(void **state);
#define scratch_test(test) \
    cmocka_unit_test_setup_teardown(test, enter_scratch_directory, leave_scratch_directory)

struct bytes {
    const uint8_t *items;
    size_t count;
};

// clang-format off
#define BYTES(...) {(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})}
// clang-format on

int run_rows(const void *rows, size_t count, size_t row_size, CMUnitTestFunction test);
void check_text(char *text, const char *expected, const char *file, int line);
void check_ok(struct error *error, const char *file, int line);
void check_fails_with(struct error *error, const char *text, const char *file, int line);
