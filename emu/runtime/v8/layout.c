#include "runtime/v8/layout.h"

#include "module/dynamic.h"
#include "runtime/v8/tables-24.inc"

#define NEED (-1)
#define LARGEST_TABLE 4096

// The symbols describe neither frames nor codings, so only the versions that are tested count.
static const struct {
    uint32_t v8;
    uint32_t node;
} known[] = {{1002, 18}, {1103, 20}, {1204, 22}, {1306, 24}};

static const struct {
    size_t offset;
    const char *symbols;
    int16_t otherwise[COUNT_OF(known)];
} fields[] = {
#define FIELD(name, symbols, ...) {offsetof(struct v8_layout, name), symbols, {__VA_ARGS__}},
    V8_FIELDS(FIELD)
#undef FIELD
};

#define FRAME_PREFIX "V8::"
static const char *const frame_types[] = {
    "V8::EntryFrame",
    "V8::ConstructEntryFrame",
    "V8::ExitFrame",
    "V8::StubFrame",
    "V8::InternalFrame",
    "V8::ConstructFrame",
    "V8::FastConstructFrame",
    "V8::BuiltinExitFrame",
    "V8::ApiCallbackExitFrame",
    "V8::ApiAccessorExitFrame",
    "V8::JsToWasmFrame",
    "V8::WasmToJsFrame",
};

// An int that is 0 lies in .bss, which the file has no bytes for.
static bool read_export(const struct module *module, const char *name, uint32_t *out)
{
    struct range place;
    if (!module_export(module, name, &place))
        return false;
    struct reader bytes = elf_file_bytes(module->file, place.start, sizeof *out);
    *out = read_u32(&bytes);
    return true;
}

static int32_t read_constant(const struct module *module, const char *names, int32_t otherwise)
{
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] != '\0')) {
        OWNED(heap) char *symbol = format("v8dbg_%.*s", (int)length, names);
        uint32_t value = 0;
        if (read_export(module, symbol, &value) && value)
            return value <= UINT16_MAX ? (int32_t)value : NEED;
    }
    return otherwise;
}

uint32_t v8_version(const struct module *module)
{
    uint32_t major = 0;
    uint32_t minor = 0;
    read_export(module, "_ZN2v88internal7Version6major_E", &major);
    read_export(module, "_ZN2v88internal7Version6minor_E", &minor);
    return major * 100 + minor;
}

static void read_tables(const struct module *module, struct v8_layout *out)
{
    struct range sizes = {0};
    if (out->node == 24) {
        out->bytecode_sizes = reader_of(bytecode_sizes_24, sizeof bytecode_sizes_24, 0);
        out->operand_counts = reader_of(operand_counts_24, sizeof operand_counts_24, 0);
    } else if (module_export(module, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                             &sizes)) {
        out->bytecode_sizes = elf_file_bytes(module->file, sizes.start,
                                             smaller(sizes.end - sizes.start, LARGEST_TABLE));
    }
}

void v8_layout_read(const struct module *module, struct v8_layout *out)
{
    const uint32_t version = v8_version(module);
    size_t index = 0;
    while (index < COUNT_OF(known) && known[index].v8 != version)
        index++;
    *out = (struct v8_layout){0};
    if (index == COUNT_OF(known))
        return;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const int32_t value = read_constant(module, fields[i].symbols, fields[i].otherwise[index]);
        if (value == NEED)
            return;
        memcpy((uint8_t *)out + fields[i].offset, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
    }
    for (size_t i = 0; i < COUNT_OF(frame_types); i++) {
        OWNED(heap) char *name = format("frametype_%s", frame_types[i] + strlen(FRAME_PREFIX));
        const uint32_t type = (uint32_t)read_constant(module, name, NEED);
        if (type < COUNT_OF(out->frame_types))
            out->frame_types[type] = frame_types[i];
    }
    if (out->tagged_size == sizeof(uint64_t)) // It is less if pointers are compressed.
        out->node = known[index].node;
    read_tables(module, out);
}
