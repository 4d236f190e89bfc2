// The FDEs of one section, in address order. .eh_frame_hdr is used in place where there is one, so
// that a look-up touches only what it needs; otherwise the section is scanned once.

#pragma once

#include "table/cfi_records.h"

struct cfi_entry {
    uint64_t start;    // Of the code.
    uint64_t position; // Of the FDE.
};

struct cfi_index {
    struct cfi_section section;
    uint64_t count;
    uint64_t header_address; // If the entries are the header's.
    uint64_t table_address;
    struct VECTOR_OF(struct cfi_entry) scanned;

    // Why part of the section could not be indexed, or CFI_FDE. Any gap may be due to it.
    enum cfi_record loss;
    struct error *problem; // Why a section that is there could not be unpacked; may be NULL.
};

// Each gives NULL if the module has no such section.
struct cfi_index *cfi_index_eh_frame(const struct module *module);
struct cfi_index *cfi_index_debug_frame(const struct module *module);

void cfi_index_free(struct cfi_index *index);

struct cfi_entry cfi_index_entry(struct cfi_index *index, uint64_t number);

// How many entries start at or before the address.
uint64_t cfi_index_rank(struct cfi_index *index, uint64_t address);

// The module's .debug_frame under either of its names, or NULL.
const GElf_Shdr *debug_frame_section(const struct module *module);
