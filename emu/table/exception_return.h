// The kind of fault `exception_return`: the end of a function that uses __builtin_eh_return, as
// libgcc's _Unwind_RaiseException does.
//
// Such a function calls another, which copies the handler's registers over the caller's save slots
// and returns the distance to the handler's frame. It then restores those registers, adds the
// distance to its stack pointer, and jumps. From that call on, its rows name slots that no longer
// hold the thrower's registers.

#pragma once

#include "table/audit.h"

void find_exception_return(struct audit *audit);
