// elfutils' libdw, loaded on first use. It reads inlined calls and lines. It is also the
// independent reader that our tables and stacks are checked against, and so never part of the
// unwinder.

#pragma once

#include <elfutils/libdwfl.h>

#include "base/lazy.h"

#define LIBDW_FUNCTIONS(FUNCTION)           \
    FUNCTION(dwarf_addrdie)                 \
    FUNCTION(dwarf_attr)                    \
    FUNCTION(dwarf_attr_integrate)          \
    FUNCTION(dwarf_begin_elf)               \
    FUNCTION(dwarf_cfi_addrframe)           \
    FUNCTION(dwarf_cfi_end)                 \
    FUNCTION(dwarf_child)                   \
    FUNCTION(dwarf_cu_info)                 \
    FUNCTION(dwarf_diecu)                   \
    FUNCTION(dwarf_dieoffset)               \
    FUNCTION(dwarf_new_oom_handler)         \
    FUNCTION(dwarf_end)                     \
    FUNCTION(dwarf_errmsg)                  \
    FUNCTION(dwarf_filesrc)                 \
    FUNCTION(dwarf_formref_die)             \
    FUNCTION(dwarf_formstring)              \
    FUNCTION(dwarf_formudata)               \
    FUNCTION(dwarf_frame_cfa)               \
    FUNCTION(dwarf_frame_info)              \
    FUNCTION(dwarf_frame_register)          \
    FUNCTION(dwarf_get_units)               \
    FUNCTION(dwarf_getcfi)                  \
    FUNCTION(dwarf_getcfi_elf)              \
    FUNCTION(dwarf_getsrcfiles)             \
    FUNCTION(dwarf_ranges)                  \
    FUNCTION(dwarf_setalt)                  \
    FUNCTION(dwarf_siblingof)               \
    FUNCTION(dwarf_srclang)                 \
    FUNCTION(dwarf_tag)                     \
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

MUST_CHECK static inline struct error *libdw_load(struct libdw *out)
{
    return LAZY_LOAD("libdw.so.1", "libdw1", LIBDW_FUNCTIONS, out);
}
