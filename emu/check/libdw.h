// elfutils' libdw, loaded on first use. It is the independent reader that our tables and stacks are
// checked against, and never part of the unwinder.

#pragma once

#include <elfutils/libdwfl.h>

#include "base/lazy.h"
#include "module/module.h"

#define LIBDW_FUNCTIONS(FUNCTION)           \
    FUNCTION(dwarf_begin_elf)               \
    FUNCTION(dwarf_cfi_addrframe)           \
    FUNCTION(dwarf_cfi_end)                 \
    FUNCTION(dwarf_end)                     \
    FUNCTION(dwarf_errmsg)                  \
    FUNCTION(dwarf_frame_cfa)               \
    FUNCTION(dwarf_frame_info)              \
    FUNCTION(dwarf_frame_register)          \
    FUNCTION(dwarf_getcfi)                  \
    FUNCTION(dwarf_getcfi_elf)              \
    FUNCTION(dwfl_attach_state)             \
    FUNCTION(dwfl_begin)                    \
    FUNCTION(dwfl_end)                      \
    FUNCTION(dwfl_errmsg)                   \
    FUNCTION(dwfl_frame_pc)                 \
    FUNCTION(dwfl_getthread_frames)         \
    FUNCTION(dwfl_module_info)              \
    FUNCTION(dwfl_report_end)               \
    FUNCTION(dwfl_report_module)            \
    FUNCTION(dwfl_thread_state_register_pc) \
    FUNCTION(dwfl_thread_state_registers)   \
    FUNCTION(dwfl_version)

struct libdw {
    LIBDW_FUNCTIONS(LAZY_MEMBER)
};

MUST_CHECK struct error *libdw_load(struct libdw *out);

// Such as "libdw 0.188". The caller frees it.
char *libdw_name(const struct libdw *libdw);

// libdw reads all over a file and writes to its headers, so it gets its own copy, in a scratch
// file. Returns a descriptor for that, or -1.
int libdw_copy_of(const struct module *module);
