#include "tests/support/test.h"

#include "base/file.h"
#include "bpf/outcomes.h"

static void the_manual_lists_exactly_the_errors_and_counters(void **state)
{
    (void)state;
#define ERROR_ROW(constant, name, cause, cure) "| `" name "` | " cause " | " cure " |\n"
#define COUNTER_ROW(constant, name, meaning) "| `" name "` | " meaning " |\n"
    OWNED(vector) struct buffer page = {0};
    assert_ok(read_whole_file(SOURCE_DIR "/docs/errors.md", &page));
    assert_non_null(strstr((char *)page.items, "---|\n" UNWIND_ERRORS(ERROR_ROW) "\n"));
    const char *counters = strstr((char *)page.items, "| counter |");
    assert_non_null(counters);
    assert_string_equal(counters,
                        "| counter | meaning |\n|---|---|\n" UNWIND_COUNTERS(COUNTER_ROW));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_lists_exactly_the_errors_and_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
