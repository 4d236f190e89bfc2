// Writes the inputs that fuzzing starts from into DIRECTORY/TARGET/: what the cases are made of,
// and what no case has.
//
// usage: make_seeds DIRECTORY CASE...

#include <inttypes.h>
#include <stdio.h>
#include <zstd.h>

#include "module/symbols.h"
#include "snapshot/core.h"
#include "snapshot/files.h"
#include "store/zstpak.h"
#include "suite/input.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/image.h"

// Mutating a large input seldom hits what is parsed.
#define LARGEST_SEED 131072
#define LARGEST_CODE 512

#define ANY_REF "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char *directory;

static void add_seed(const char *target, const void *bytes, size_t size)
{
    OWNED(heap) char *folder = path_join(directory, target);
    OWNED(heap) char *path = format("%s/%016" PRIx64, folder, hash_bytes(bytes, size));
    if (size > LARGEST_SEED)
        return;
    require_ok(make_directories(folder));
    FILE *file = fopen(path, "we");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void add_file(const char *target, const char *path)
{
    OWNED(vector) struct buffer content = {0};
    require_ok(read_whole_file(path, &content));
    add_seed(target, content.items, content.count);
}

static void append_source(struct buffer *seed, struct source *source)
{
    buffer_append(seed, NULL, source->size);
    source_salvage(source, 0, seed->items + seed->count - source->size, source->size);
}

static uint8_t choice_of(const struct arch *arch)
{
    return arch == &arch_arm64 ? CHOICE_ARM64 : 0;
}

static void add_code(struct module *module, uint64_t start, uint64_t end)
{
    struct reader code;
    if (failed(elf_file_view(module->file, start, smaller(end - start, LARGEST_CODE), &code)))
        return;
    OWNED(vector) struct buffer seed = {0};
    buffer_append(&seed, (uint8_t[]){choice_of(module->file->arch), (uint8_t)(code.size / 2), 0},
                  3);
    buffer_append(&seed, code.bytes, code.size);
    add_seed("code", seed.items, seed.count);
}

static void add_module(struct module *module)
{
    OWNED(vector) struct buffer seed = {0};
    struct source *source = module->file->source;
    append_source(&seed, source);
    add_seed("module", seed.items, seed.count);
    if (source->kept.count)
        add_seed("module", seed.items, source->untrimmed_size);

    struct symbol entry;
    if (module_symbol_at(module, module->file->header.e_entry, &entry))
        add_code(module, entry.range.start, entry.range.end);
    vector_each(function, &module->kept_functions)
        add_code(module, function->start, function->end);
}

static void add_core(struct snapshot *snapshot)
{
    OWNED(vector) struct buffer seed = {0};
    append_source(&seed, core_file(snapshot)->source);
    add_seed("core", seed.items, seed.count);

    OWNED(heap) uint8_t *packed = allocate(LARGEST_SEED, 1);
    const size_t packed_size = ZSTD_compress(packed, LARGEST_SEED, seed.items, seed.count, 1);
    if (snapshot->threads.count > 1 && !ZSTD_isError(packed_size))
        add_seed("core", packed, packed_size);

    struct mapped_file *executable = snapshot_executable(snapshot);
    if (!executable || snapshot_find_file(snapshot, executable) != FILE_FOUND)
        return;
    buffer_append(&seed, FILE_MARK, sizeof FILE_MARK);
    append_source(&seed, executable->module->file->source);
    add_seed("core", seed.items, seed.count);

    // Without NT_FILE, as qemu-user writes them.
    uint8_t *note_type = memmem(seed.items, seed.count, "ELIFCORE", strlen("ELIFCORE"));
    if (note_type)
        *note_type = 0;
    add_seed("core", seed.items, seed.count);
}

static void add_utf16(const char *path)
{
    OWNED(vector) struct buffer text = {0};
    OWNED(vector) struct buffer seed = {0};
    require_ok(read_whole_file(path, &text));
    buffer_append(&seed, "\xff\xfe", 2);
    vector_each(byte, &text)
        buffer_append(&seed, (uint8_t[]){*byte, 0}, 2);
    add_seed("case", seed.items, seed.count);
}

static void add_case(const char *path)
{
    const struct input_options options = {.store.offline = true};
    OWNED(input) struct input *input = NULL;
    require_ok(input_open(path, &options, &input));
    add_file("case", path);
    if (input->snapshot->threads.count > 1)
        add_utf16(path);

    OWNED(heap) char *blob = store_find(input->store, &input->test_case->core);
    add_file("zstpak", blob);
    add_core(input->snapshot);
    vector_each(file, &input->snapshot->files) {
        struct module *module = snapshot_code_module(input->snapshot, *file);
        if (module && module->file->source->size <= 16 * LARGEST_SEED)
            add_module(module);
    }
}

// Its only blob is a few bytes, so that most of it is headers.
static void add_bundle(const char *case_name)
{
    OWNED(source) struct source *plain = source_of((const uint8_t *)"core", 4, "core");
    OWNED(source) struct source *blob = NULL;
    struct ref ref;
    int descriptor = -1;
    require_ok(ref_of_source(plain, &ref));
    require_ok(open_scratch_file(&descriptor));
    require_ok(zstpak_write(plain, descriptor, "blob"));
    require_ok(source_from_descriptor(descriptor, "blob", &blob));
    add_seed("zstpak", blob->image, blob->size);

    struct buffer text = {0};
    buffer_print(&text,
                 "{\"coredump-ref\": \"%s\", \"threads\": [], \"fault-addresses\": [\"0x10\"], "
                 "\"modules\": [{\"ref\": \"%s\", \"local-path\": \"/a\"}], \"skip\": \"\"}",
                 ref.hex, ref.hex);
    add_seed("case", text.items, text.count);
    OWNED(source) struct source *case_file = source_from_buffer(&text, case_name);
    OWNED(heap) char *path = scratch_path("bundle.tar");
    OWNED(tar_writer) struct tar_writer *writer = NULL;
    require_ok(tar_writer_open(path, &writer));
    require_ok(tar_writer_add(writer, case_name, case_file));
    require_ok(tar_writer_add(writer, ref.hex, blob));
    require_ok(tar_writer_publish(writer, IF_EXISTS_REPLACE));
    add_file("bundle", path);
}

static void add_image(uint8_t choices, enum packing packing, struct cie_spec cie)
{
    const uint8_t frame_pointer = chosen_arch(choices)->calls.frame_pointer;
    const enum function_place place = choices & CHOICE_DEBUG_FRAME ? IN_DEBUG_FRAME : IN_EH_FRAME;
    const struct bytes framed =
        BYTES(DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | frame_pointer, 2,
              DW_CFA_remember_state, DW_CFA_advance_loc2, 0, 0x40, DW_CFA_def_cfa_register,
              frame_pointer, DW_CFA_advance_loc1, 8, DW_CFA_restore_state);
    const struct bytes computed =
        BYTES(DW_CFA_def_cfa_expression, 5, DW_OP_breg6, 8, DW_OP_deref, DW_OP_lit8, DW_OP_plus,
              DW_CFA_expression, frame_pointer, 2, DW_OP_breg6, 0);
    const struct bytes plt =
        BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15,
              DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);
    OWNED(vector)
    struct buffer image = image_build(&(struct image_spec){
        chosen_arch(choices),
        {{IMAGE_TEXT, 0x5000, framed, cie, place, .name = "_ZN1a1bEv"},
         {0x7000, 0x20, computed, cie, place},
         {0x7020, 0x40, plt, cie, place}},
        packing,
    });
    add_seed("module", image.items, image.count);

    OWNED(vector) struct buffer seed = {0};
    vector_push(&seed, choices);
    buffer_append(&seed, image.items + IMAGE_EH_FRAME_HDR, IMAGE_EH_FRAME - IMAGE_EH_FRAME_HDR);
    OWNED(module) struct module *module = NULL;
    require_ok(module_open(source_of(image.items, image.count, "image"), &module));
    const GElf_Shdr *section =
        elf_file_section(module->file, place == IN_EH_FRAME ? ".eh_frame" : ".debug_frame");
    if (section)
        require_ok(elf_file_unpack(module->file, section, &seed));
    add_seed("cfi", seed.items, seed.count);
}

// Every word is one of a few, so that a walk finds return addresses and saved frame pointers.
static void add_walk(uint8_t choices, uint64_t *random)
{
    static const uint8_t words[][3] = {{0, 0, 0}, {0, 32, 0}, {1, 8, 0}, {1, 8, 1}, {1, 4, 2}};
    const uint8_t amd64[] = {2,    DW_CFA_def_cfa_offset,
                             16,   0,
                             0,    0,
                             0,    11,
                             0x55, 0x48,
                             0x89, 0xe5,
                             0xe8, 0xf7,
                             0xfd, 0xff,
                             0xff, 0x5d,
                             0xc3, 9,
                             0x48, 0xc7,
                             0xc0, 15,
                             0,    0,
                             0,    0x0f,
                             0x05};
    const uint8_t arm64[] = {4,    DW_CFA_def_cfa_offset,
                             16,   DW_CFA_offset | 30,
                             1,    0,
                             0,    0,
                             0,    12,
                             0xfd, 0x7b,
                             0xbf, 0xa9,
                             0,    0,
                             0x3f, 0xd6,
                             0xc0, 3,
                             0x5f, 0xd6,
                             8,    0x68,
                             0x11, 0x80,
                             0xd2, 1,
                             0,    0,
                             0xd4};
    OWNED(vector) struct buffer seed = {0};
    vector_push(&seed, choices);
    buffer_append(&seed, choices & CHOICE_ARM64 ? arm64 : amd64,
                  choices & CHOICE_ARM64 ? sizeof arm64 : sizeof amd64);
    for (int i = 0; i < 128; i++)
        buffer_append(&seed, words[next_random(random) % COUNT_OF(words)], sizeof *words);
    add_seed("unwinder", seed.items, seed.count);
}

static void add_made_up(uint8_t arch)
{
    const struct cie_spec eh_frame[] = {
        {0},
        {3, "zPLRS", DW_EH_PE_udata8},
        {1, "zR", DW_EH_PE_uleb128, .is_64_bit = true},
    };
    for (size_t i = 0; i < COUNT_OF(eh_frame); i++) {
        add_image(arch, PACKING_NONE, eh_frame[i]);
        add_image(arch | CHOICE_NO_HEADER, PACKING_NONE, eh_frame[i]);
        add_image(arch | CHOICE_NO_HEADER | CHOICE_NO_SECTIONS, PACKING_NONE, eh_frame[i]);
    }
    for (enum packing packing = PACKING_NONE; packing <= PACKING_ZDEBUG; packing++)
        add_image(arch | CHOICE_DEBUG_FRAME, packing, (struct cie_spec){4, .is_64_bit = packing});

    uint64_t random = 1;
    for (int i = 0; i < 32; i++)
        add_walk(arch | (i % 8 ? 0 : CHOICE_VM), &random);
}

static void add_replies(void)
{
    static const char *const conversations[] = {
        "L200\n\n<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>blobs/" ANY_REF
        "</Key><Size>12</Size><LastModified>2024-01-02T03:04:05.000Z</LastModified></Contents>"
        "<NextContinuationToken>a+b=</NextContinuationToken></ListBucketResult>\f"
        "200\n\n<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>",
        "L503 1\n\n\f403\n\n<?xml version=\"1.0\"?><Error><Code>AccessDenied</Code>"
        "<Message>made-up-secret &amp; more</Message></Error>",
        "L200\n\n<!DOCTYPE a [<!ENTITY b \"c\">]><a><![CDATA[&b;]]></a>",
        "G307 https://127.0.0.1/a\n\n\f!200 8\nETag: \"a\"\n\nhalf\f"
        "206 4\nContent-Range: bytes 4-7/8\n\nhalf",
        "G!200\n\nhalf\f416\n\n\f404\n\n<Error><Code>NoSuchBucket</Code></Error>",
        "P200\n\n<InitiateMultipartUploadResult><UploadId>a/b</UploadId>"
        "</InitiateMultipartUploadResult>\f200\nETag: \"a\"\n\n\f200\netag: b\n\n\f"
        "200\n\n<Error><Code>InternalError</Code></Error>\f200\n\n<Done/>",
    };
    for (size_t i = 0; i < COUNT_OF(conversations); i++)
        add_seed("s3", conversations[i], strlen(conversations[i]));
}

int main(int argc, char **argv)
{
    require(argc > 2);
    directory = argv[1];
    for (int i = 2; i < argc; i++)
        add_case(argv[i]);
    add_made_up(0);
    add_made_up(CHOICE_ARM64);
    add_bundle("testdata/amd64/plain.json");
    add_bundle("a name that needs a pax header: \xc3\xa9.json");
    add_replies();
    return 0;
}
