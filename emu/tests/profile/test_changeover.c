#include "tests/support/test.h"

#include <elf.h>

#include "profile/changeover.h"

// Each letter is one millisecond. x: execve. c, v, d: code, the vDSO or data is mapped. k, j:
// samples in the kernel, at two program counters. u: one in user code, at the first of them. w: a
// second passes. A sample that is expected to have no user stack is a capital.
static const struct row {
    const char *name;
    const char *story;
} rows[] = {
    {"without an exec every sample counts", "kcvkj"},
    {"it lasts while the kernel maps the program", "kxKcKcvKdK"},
    {"a slow disk does not end it", "xKcwK"},
    {"a sample in user code ends it", "xKvuk"},
    {"another program counter ends it", "xKvjk"},
    {"a library ends it", "xcvck"},
    {"a long first system call has its stack in the end", "xcvKwk"},
    {"the next exec starts another", "xKvuxJcvJk"},
};

static void tells_the_story(void **state)
{
    struct changeover changeover = {0};
    uint64_t time = 0;
    for (const char *step = ((const struct row *)*state)->story; *step; step++) {
        time += *step == 'w' ? 1000000000 : 1000000;
        const struct event event = {
            *step == 'x' ? EVENT_EXEC : EVENT_MAP, .time = time,
            .map = {.access = *step == 'd' ? PF_R : PF_X, .path = *step == 'v' ? "[vdso]" : "/a"}};
        if (strchr("xcvd", *step))
            changeover_follow(&changeover, &event);
        else if (*step != 'w')
            assert_int_equal(
                changeover_holds(&changeover, time, *step != 'u', strchr("jJ", *step) ? 2 : 1),
                *step == 'K' || *step == 'J');
    }
}

int main(void)
{
    return run_table(rows, tells_the_story);
}
