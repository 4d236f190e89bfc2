#include "profile/changeover.h"

#include <elf.h>
#include <string.h>

// The rest takes microseconds, but the process may have to wait for a processor.
#define LONGEST_AFTER_VDSO UINT64_C(100000000)

void changeover_cleanup(struct changeover *changeover)
{
    free(changeover->old_code.items);
    free(changeover->new_code.items);
}

struct changeover changeover_begin(struct ranges old_code)
{
    ranges_normalize(&old_code);
    return (struct changeover){.is_on = true, .old_code = old_code};
}

void changeover_map(struct changeover *changeover, uint64_t time, const struct map_event *map)
{
    if (!changeover->is_on || !(map->access & PF_X))
        return;
    changeover->is_on = !changeover->loaded_at;
    vector_push(&changeover->new_code, map->range);
    if (strcmp(map->path, "[vdso]") == 0) {
        changeover->loaded_at = time;
        ranges_normalize(&changeover->new_code);
    }
}

static bool may_be_old(const struct changeover *changeover, uint64_t time, uint64_t pc)
{
    if (changeover->loaded_at && time >= changeover->loaded_at + LONGEST_AFTER_VDSO)
        return false;
    if (changeover->old_pc)
        return pc == changeover->old_pc;
    return !changeover->loaded_at || ranges_cover(&changeover->old_code, pc, 1) ||
           !ranges_cover(&changeover->new_code, pc, 1);
}

bool changeover_holds(struct changeover *changeover, uint64_t time, bool is_in_kernel, uint64_t pc)
{
    changeover->is_on = changeover->is_on && is_in_kernel && may_be_old(changeover, time, pc);
    changeover->old_pc = pc;
    return changeover->is_on;
}
