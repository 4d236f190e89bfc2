// Which C library a module is, or was linked against.

#pragma once

#include "module/module.h"

// "glibc", "musl", or NULL if the file does not say, as a static musl program does not.
const char *module_libc(struct module *module);
