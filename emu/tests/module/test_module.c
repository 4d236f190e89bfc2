#include "tests/support/image.h"

#include "module/symbols.h"

static const struct image_spec spec = {
    .functions = {{0x1000, 0x100, .name = "outer"},
                  {0x1010, 16, .name = "inner@@VERSION_1"},
                  {0x1200, 16, .name = "_ZN5space4workEi"},
                  {0x1300, 16, .name = "clear\x1b[2J"}},
    .build_id = 0xab,
};

static void an_address_is_named_after_the_innermost_function(void **state)
{
    (void)state;
    OWNED(module) struct module *module = image_open(image_build(&spec));
    assert_string_equal(module_function_name(module, 0x101f), "inner");
    assert_string_equal(module_function_name(module, 0x1020), "outer");
    assert_string_equal(module_function_name(module, 0x1200), "space::work(int)");
    assert_string_equal(module_function_name(module, 0x1300), "clear\\x1b[2J");
    assert_null(module_function_name(module, 0x1100));
}

static void a_file_whose_sections_are_cut_off_keeps_its_build_id(void **state)
{
    (void)state;
    struct buffer image = image_build(&spec);
    image.count--;
    OWNED(module) struct module *module = image_open(image);
    assert_int_equal(module->file->sections.count, 0);
    assert_string_equal(module->build_id, "abababab");
}

static void what_is_no_module_is_refused_with_the_reason(void **state)
{
    (void)state;
    static const struct {
        size_t offset;
        uint8_t value;
        const char *message;
    } changes[] = {
        {EI_MAG1, 'X', "not an ELF file"},
        {EI_CLASS, ELFCLASS32, "32-bit"},
        {EI_DATA, ELFDATA2MSB, "big-endian"},
        {offsetof(Elf64_Ehdr, e_machine), EM_RISCV, "unsupported architecture"},
        {offsetof(Elf64_Ehdr, e_type), ET_CORE, "a core"},
        {offsetof(Elf64_Ehdr, e_phoff) + 3, 1, "cut off"},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct buffer image = image_build(&spec);
        image.items[changes[i].offset] = changes[i].value;
        struct module *module = NULL;
        assert_fails_with(module_open(source_from_buffer(&image, "image"), &module),
                          changes[i].message);
    }
}

static void a_name_of_64_kib_or_more_is_none(void **state)
{
    (void)state;
    static char name[65537];
    memset(name, 'a', sizeof name - 1);
    OWNED(module)
    struct module *module = image_open(image_build(&(struct image_spec){
        .functions = {{0x1000, 16, .name = name}, {0x1010, 16, .name = name + 1}}}));
    assert_null(module_function_name(module, 0x1000));
    assert_string_equal(module_function_name(module, 0x1010), name + 1);
}

// Of a .debug_frame whose header is made to claim this size, unless that is 0.
static struct error *unpack(enum packing packing, uint64_t claim, struct buffer *out)
{
    static const uint8_t nops[200000];
    OWNED(module)
    struct module *module = image_open(image_build(&(struct image_spec){
        .functions = {{0x1000, 16, {nops, sizeof nops}, .place = IN_DEBUG_FRAME}}, packing}));
    const GElf_Shdr *section = elf_file_section(module->file, ".debug_frame");
    if (claim)
        memcpy(module->file->source->image + section->sh_offset + offsetof(Elf64_Chdr, ch_size),
               &claim, sizeof claim);
    return elf_file_unpack(module->file, section, out);
}

static void a_compressed_section_gets_the_room_it_needs_not_what_it_claims(void **state)
{
    (void)state;
    OWNED(vector) struct buffer plain = {0};
    assert_ok(unpack(PACKING_NONE, 0, &plain));
    for (enum packing packing = PACKING_ZLIB; packing <= PACKING_ZSTD; packing++) {
        OWNED(vector) struct buffer out = {0};
        assert_fails_with(unpack(packing, (1U << 30) + 1, &out), "the limit is 1 GiB");
        assert_fails_with(unpack(packing, 1U << 30, &out), "damaged");
        assert_fails_with(unpack(packing, plain.count - 1, &out), "damaged");
        assert_in_range(out.capacity, 0, 32 * plain.count);
        assert_ok(unpack(packing, 0, &out));
        assert_int_equal(out.count, plain.count);
        assert_memory_equal(out.items, plain.items, plain.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_is_named_after_the_innermost_function),
        cmocka_unit_test(a_file_whose_sections_are_cut_off_keeps_its_build_id),
        cmocka_unit_test(what_is_no_module_is_refused_with_the_reason),
        cmocka_unit_test(a_name_of_64_kib_or_more_is_none),
        cmocka_unit_test(a_compressed_section_gets_the_room_it_needs_not_what_it_claims),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
