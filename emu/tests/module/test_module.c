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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_is_named_after_the_innermost_function),
        cmocka_unit_test(a_file_whose_sections_are_cut_off_keeps_its_build_id),
        cmocka_unit_test(what_is_no_module_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
