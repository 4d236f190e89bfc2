// The records of .eh_frame and .debug_frame: CIEs, FDEs and their encoded pointers.
// See DWARF 5, section 6.4.1, and the Linux Standard Base's "Exception Frames".

#pragma once

#include "base/hash_map.h"
#include "module/module.h"

// One of the two sections. A record's position is its ELF address in .eh_frame, and its offset in
// .debug_frame.
struct cfi_section {
    const struct module *module;
    enum rule_source kind;
    struct buffer debug_frame; // Unpacked.
    struct hash_map cies;      // Position -> struct cie
    struct cie *recent_cie;
};

struct cfi_section cfi_section_of(const struct module *module, enum rule_source kind);
void cfi_section_cleanup(struct cfi_section *section);

// One row of DWARF's table, kept as the rule that it will become.
struct cfi_state {
    struct rule rule;
    // Instructions change these one at a time, and either may be out of a rule's reach meanwhile.
    uint64_t cfa_register;
    int64_t cfa_offset;
    enum {
        CFA_IS_UNDEFINED,
        CFA_IS_REGISTER,
        CFA_IS_EXPRESSION,
        CFA_IS_UNSUPPORTED_EXPRESSION,
    } cfa_form;
    // Most rows differ from the last in the CFA alone. This is the index of such a rule, or 0.
    uint32_t sibling;
};

struct cie {
    uint64_t position;
    bool is_valid;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    struct reader instructions;
    bool has_start;
    struct cfi_state start; // Where the instructions lead, which cfi_run keeps here.
};

struct fde {
    struct cie *cie; // The section owns it.
    struct range range;
    struct reader instructions;
};

enum cfi_record {
    CFI_FDE,
    CFI_CIE,
    CFI_TERMINATOR,
    CFI_DAMAGED,
    CFI_ABSENT, // The module does not have those bytes.
};

// Reads the record at a position, into `fde` if it is one. `next` becomes the position after it,
// or stays as it is if even the length cannot be read.
enum cfi_record cfi_read_record(struct cfi_section *section, uint64_t position, struct fde *fde,
                                uint64_t *next);

// What DW_EH_PE_datarel and DW_EH_PE_funcrel are relative to, where the caller knows.
struct pointer_bases {
    uint64_t data; // 0: the module's GOT.
    uint64_t function;
};

// Reads a pointer in a DW_EH_PE_* encoding. The reader's origin is an ELF address. One that cannot
// be decoded overruns the reader.
uint64_t cfi_read_pointer(struct reader *reader, uint8_t encoding, const struct module *module,
                          struct pointer_bases bases);
