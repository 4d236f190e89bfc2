// What a module exports and imports, found as the loader finds it. Nothing is indexed or kept, so a
// question costs a few reads even of a large module.

#pragma once

#include "module/module.h"

// The name at an offset in its dynamic string table, or "". It is good for the life of the module.
const char *module_dynamic_string(const struct module *module, uint64_t offset);

// The ELF addresses of a function or an object that the module defines in its dynamic symbol table.
bool module_export(const struct module *module, const char *name, struct range *out);

// What the loader puts into a slot of the global offset table.
struct binding {
    const char *name; // Of the symbol; "" if there is none. Good for the life of the module.
    uint64_t address; // The ELF address, if it is in the module itself; else 0.
    uint32_t type;    // Of the relocation.
};

// False if no relocation fills the slot with an address. One of another type is given even so.
bool module_binding(const struct module *module, uint64_t slot, struct binding *out);

// Whether the loader puts an ELF address of the module into any of its data.
bool module_points_to(const struct module *module, uint64_t address);
