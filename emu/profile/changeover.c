#include "profile/changeover.h"

#include <elf.h>
#include <string.h>

// The rest takes microseconds, but the process may have to wait for a processor.
#define LONGEST_AFTER_VDSO UINT64_C(100000000)

void changeover_follow(struct changeover *changeover, const struct event *event)
{
    if (event->kind == EVENT_EXEC)
        *changeover = (struct changeover){.is_on = true};
    if (event->kind != EVENT_MAP || !(event->map.access & PF_X))
        return;
    if (changeover->loaded_at)
        changeover->is_on = false;
    else if (strcmp(event->map.path, "[vdso]") == 0)
        changeover->loaded_at = event->time;
}

bool changeover_holds(struct changeover *changeover, uint64_t time, bool is_in_kernel, uint64_t pc)
{
    if (!changeover->is_on)
        return false;
    changeover->old_pc = changeover->old_pc ?: pc;
    changeover->is_on =
        is_in_kernel && pc == changeover->old_pc &&
        (!changeover->loaded_at || time < changeover->loaded_at + LONGEST_AFTER_VDSO);
    return changeover->is_on;
}
