#include "tests/support/test.h"

#include <string.h>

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
