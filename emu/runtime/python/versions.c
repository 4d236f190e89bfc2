#include "runtime/python/versions.h"

#include "module/dynamic.h"

#define RELEASE_CANDIDATE 0xc // In PY_VERSION_HEX. Layouts are fixed from then on.
#define COOKIE "xdebugpy"

// An offset that a build tells of itself: the word at `place` in its _Py_DebugOffsets, plus
// `addend`.
struct told_offset {
    uint16_t field; // In struct python_offsets.
    uint16_t place; // 0 ends their list.
    int16_t addend;
};

static const struct version {
    struct python_layout layout;
    bool is_free_threaded;
    struct told_offset told[24];
} versions[] = {
#define FIELD(name) offsetof(struct python_offsets, name)
#include "runtime/python/versions.inc"
#undef FIELD
};

static struct error *take_told_offsets(const struct module *module, const struct version *version,
                                       struct python_offsets *out)
{
    struct range state;
    if (!version->told[0].place)
        return NULL;
    const struct reader cookie = module_export(module, "_PyRuntime", &state)
                                     ? elf_file_bytes(module->file, state.start, strlen(COOKIE))
                                     : (struct reader){0};
    if (cookie.size != strlen(COOKIE) || memcmp(cookie.bytes, COOKIE, cookie.size) != 0)
        return error_new("it has no _Py_DebugOffsets");
    for (const struct told_offset *told = version->told; told->place; told++) {
        struct reader word;
        TRY(elf_file_view(module->file, state.start + told->place, sizeof(uint64_t), &word));
        const uint16_t offset = (uint16_t)(read_u16(&word) + told->addend);
        memcpy((uint8_t *)out + told->field, &offset, sizeof offset);
    }
    return NULL;
}

// Py_Version came with 3.11, and Py_NewRef with 3.10.
static struct error *read_version(const struct module *module, uint32_t *out)
{
    struct range symbol;
    struct reader bytes;
    if (!module_export(module, "Py_Version", &symbol)) {
        *out = 0x030a00f0;
        return module_export(module, "Py_NewRef", &symbol)
                   ? NULL
                   : error_coded(ENOTSUP, "it is older than 3.10");
    }
    TRY(elf_file_view(module->file, symbol.start, sizeof *out, &bytes));
    *out = read_u32(&bytes);
    return NULL;
}

struct error *python_layout_of(const struct module *module, struct python_layout *out)
{
    uint32_t number = 0;
    TRY(read_version(module, &number));
    const uint32_t major = number >> 24;
    const uint32_t minor = number >> 16 & 0xff;
    const bool is_early = (number >> 4 & 0xf) < RELEASE_CANDIDATE;
    const bool is_free_threaded = module_export(module, "_Py_DecRefShared", &(struct range){0});
    for (const struct version *version = versions; version < versions + COUNT_OF(versions);
         version++) {
        if (major == 3 && !is_early && version->layout.minor == minor &&
            version->is_free_threaded == is_free_threaded) {
            *out = version->layout;
            return take_told_offsets(module, version, &out->offsets);
        }
    }
    return error_coded(ENOTSUP, "%s %u.%u is not known", is_early ? "a pre-release of" : "version",
                       major, minor);
}
