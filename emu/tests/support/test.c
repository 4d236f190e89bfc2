#include "tests/support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void skip_because(const char *pattern, ...)
{
    char *reason = FORMATTED(pattern);
    print_message("SKIP: %s\n", reason);
    free(reason);
    const char *ci = getenv("CI");
    if (ci && ci[0])
        fail_msg("in CI, a skip fails");
    skip();
}

void check_ok(struct error *error, const char *file, int line)
{
    if (!error)
        return;
    print_error("unexpected error: %s\n", error->message);
    error_free(error);
    _fail(file, line);
}

void check_fails_with(struct error *error, const char *text, const char *file, int line)
{
    const bool matches = error && strstr(error->message, text);
    if (!matches)
        print_error("expected an error with \"%s\", but got: %s\n", text,
                    error ? error->message : "success");
    error_free(error);
    if (!matches)
        _fail(file, line);
}

void check_text(char *text, const char *expected, const char *file, int line)
{
    _assert_string_equal(text ? text : "(null)", expected, file, line);
    free(text);
}

int run_rows(const void *rows, size_t count, size_t row_size, CMUnitTestFunction test)
{
    OWNED(heap) struct CMUnitTest *tests = allocate(count, sizeof *tests);
    for (size_t i = 0; i < count; i++) {
        void *row = (char *)rows + i * row_size;
        tests[i] = (struct CMUnitTest){*(const char **)row, test, .initial_state = row};
    }
    return _cmocka_run_group_tests("rows", tests, count, NULL, NULL);
}

// Knuth's MMIX generator, whose low bits are poor until the high ones are folded in.
uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *seed ^ *seed >> 32;
}

int enter_scratch_directory(void **state)
{
    const char *parent = getenv("TMPDIR");
    char *path = *state = format("%s/corewind-test-XXXXXX", parent && parent[0] ? parent : "/tmp");
    if (!mkdtemp(path) || chdir(path) != 0)
        return -1;
    OWNED(heap) char *cache = format("%s/cache", path);
    return setenv("XDG_CACHE_HOME", cache, true);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int leave_scratch_directory(void **state)
{
    OWNED(heap) char *path = *state;
    return chdir("/") || nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
