#include "samples/exec_window.h"

#include <elf.h>
#include <string.h>

// After the vDSO is mapped, execve takes microseconds, but the process may have to wait for a
// processor.
#define LONGEST_AFTER_VDSO UINT64_C(100000000)

void exec_window_cleanup(struct exec_window *window)
{
    free(window->old_code.items);
    free(window->new_code.items);
}

struct exec_window exec_window_begin(struct ranges old_code)
{
    ranges_normalize(&old_code);
    return (struct exec_window){.is_open = true, .old_code = old_code};
}

void exec_window_map(struct exec_window *window, uint64_t time, const struct map_event *map)
{
    // A 32-bit program on arm64 gets one more page after its vDSO.
    if (!window->is_open || !(map->access & PF_X) || strcmp(map->path, "[sigpage]") == 0)
        return;
    window->is_open = !window->loaded_at;
    vector_push(&window->new_code, map->range);
    ranges_normalize(&window->new_code);
    if (strcmp(map->path, "[vdso]") == 0)
        window->loaded_at = time;
}

static bool may_be_old(const struct exec_window *window, uint64_t time, uint64_t pc)
{
    if (window->loaded_at && time >= window->loaded_at + LONGEST_AFTER_VDSO)
        return false;
    if (window->old_pc)
        return pc == window->old_pc;
    return !window->loaded_at || ranges_cover(&window->old_code, pc, 1) ||
           !ranges_cover(&window->new_code, pc, 1);
}

enum end exec_window_end(struct exec_window *window, uint64_t time, uint64_t pc,
                         struct kernel_stack kernel)
{
    // Before any event tells of the exec, a child of vfork lets its parent run on, on the stack
    // that they share, and most kernels free the old memory. Only the kernel's frames show that.
    if (kernel_stack_has(kernel, "begin_new_exec"))
        return END_COMPLETE;
    window->is_open = window->is_open && kernel.count && may_be_old(window, time, pc);
    window->old_pc = pc;
    if (!window->is_open)
        return END_NONE;
    const bool is_surely_old =
        window->new_code.count == 0 ||
        (ranges_cover(&window->old_code, pc, 1) && !ranges_cover(&window->new_code, pc, 1));
    return is_surely_old ? END_COMPLETE : END_NO_USER_STATE;
}
