// The running kernel's vDSO, which no file holds.

#pragma once

#include "module/module.h"

// A copy of the one that this process has, as a shared module; NULL if it has none.
struct module *vdso_of_this_process(void);
