#include "base/guard.h"

// The allocator has no context to find it by.
static _Thread_local struct guard *innermost;

void guard_enter(struct guard *guard)
{
    guard->loss = NULL;
    guard->outer = innermost;
    innermost = guard;
}

void guard_leave(const struct guard *guard)
{
    innermost = guard->outer;
}

void guard_note_loss(const struct error *error)
{
    if (innermost && !innermost->loss)
        innermost->loss = error_copy(error);
}

__attribute__((weak)) _Noreturn void out_of_memory(void)
{
    if (innermost)
        longjmp(innermost->no_memory, 1);
    abort();
}

__attribute__((weak)) bool catches_lost_pages(void)
{
    return false;
}
