#include "table/ends.h"

#include <string.h>

struct description {
    const char *name;
    const char *cause;
    const char *cure;
};

// In the order of enum end.
#define DESCRIBE(constant, name, cause, cure) {name, cause, cure},
static const struct description ends[END_COUNT] = {
    {"none", "", ""}, {"complete", "", ""}, UNWIND_ERRORS(DESCRIBE)};
#undef DESCRIBE

const char *end_name(enum end end)
{
    return ends[end].name;
}

const char *end_cause(enum end end)
{
    return ends[end].cause;
}

const char *end_cure(enum end end)
{
    return ends[end].cure;
}

enum end error_named(const char *name)
{
    for (enum end end = END_COMPLETE + 1; end < END_COUNT; end++) {
        if (strcmp(ends[end].name, name) == 0)
            return end;
    }
    return END_NONE;
}

const char *counter_name(enum counter counter)
{
#define NAME(constant, name, meaning) name,
    static const char *const names[] = {UNWIND_COUNTERS(NAME)};
#undef NAME
    return names[counter];
}
