#include "tests/support/test.h"

#include "base/file.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_names.h"

#define TEXT(offset) (UINT64_C(0xffffffff81000000) + (offset))
#define MODULES(offset) (UINT64_C(0xffffffffc0000000) + (offset))

// As in the real file, modules come last and in no order.
static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T startup_64\n"
                               "ffffffff81000000 T _text\n"
                               "ffffffff81000100 t ends_in_a_call\n"
                               "ffffffff81000200 W next\n"
                               "ffffffff810002f0 T __pfx_padded\n"
                               "ffffffff81000300 T padded\n"
                               "ffffffff81000400 T _etext\n"
                               "ffffffff81001000 D jiffies\n"
                               "ffffffffc0008000 t xfs_read\t[xfs]\n"
                               "ffffffffc0009000 t xfs_write\t[xfs]\n"
                               "ffffffffc0020040 t bpf_prog_1\t[bpf]\n"
                               "ffffffffc0000000 t tun_poll\t[tun]\n";

static struct kernel_names *names_from(const char *text)
{
    struct kernel_names *names = kernel_names_new("kallsyms");
    // Written afterwards, so that reading it any sooner would find nothing.
    assert_ok(write_whole_file("kallsyms", text, strlen(text), IF_EXISTS_REPLACE));
    return names;
}

static const char *name_as(struct kernel_names *names, uint64_t address, size_t index)
{
    const uint64_t chain[] = {address, address};
    return kernel_frame_name(names, chain, index) ?: "none";
}

static void only_addresses_in_functions_have_names(void **state)
{
    (void)state;
    OWNED(kernel_names) struct kernel_names *names = names_from(kallsyms);
    assert_string_equal(name_as(names, 8, 0), "none");
    assert_string_equal(name_as(names, TEXT(0), 0), "startup_64");
    assert_string_equal(name_as(names, TEXT(0x200), 0), "next");
    assert_string_equal(name_as(names, TEXT(0x408), 0), "none");
    assert_string_equal(name_as(names, TEXT(0x1000), 0), "none");
    assert_string_equal(name_as(names, MODULES(0x10), 0), "tun_poll");
    assert_string_equal(name_as(names, MODULES(0x4000), 0), "none");
    assert_string_equal(name_as(names, MODULES(0x8010), 0), "xfs_read");
    assert_string_equal(name_as(names, MODULES(0x18000), 0), "none");
}

static void a_caller_is_named_by_its_call_unless_it_was_interrupted(void **state)
{
    (void)state;
    OWNED(kernel_names) struct kernel_names *names = names_from(kallsyms);
    assert_string_equal(name_as(names, TEXT(0x200), 1), "ends_in_a_call");
    assert_string_equal(name_as(names, TEXT(0x300), 1), "padded");
}

static void a_copy_from_another_boot_gives_only_the_kernels_own_names(void **state)
{
    (void)state;
    const uint64_t moved = 0x200000;
    OWNED(kernel_names) struct kernel_names *whole = names_from(kallsyms);
    OWNED(kernel_names) struct kernel_names *copied = kernel_names_new(NULL);
    assert_int_equal(kallsyms_text_address("kallsyms"), TEXT(0));
    kernel_names_add_copy(copied, "kallsyms", TEXT(moved));
    assert_string_equal(name_as(copied, TEXT(moved + 0x1ff), 0), "ends_in_a_call");
    for (uint64_t address = TEXT(0) - 8; address < TEXT(0x1008); address++)
        assert_string_equal(name_as(copied, address + moved, 0), name_as(whole, address, 0));
    assert_string_equal(name_as(copied, MODULES(0x10), 0), "none");
    assert_string_equal(name_as(copied, MODULES(moved + 0x10), 0), "none");
}

static void an_extension_is_named_only_where_the_recording_had_it(void **state)
{
    (void)state;
    struct kernel_extension modules[] = {{{MODULES(0)}, "[veth]"}, {{MODULES(0x9000)}, "[xfs]"}};
    struct kernel_extension generated[] = {{{MODULES(0x20080), MODULES(0x20100)}, "older"},
                                           {{MODULES(0x20080), MODULES(0x200c0)}, "newer"}};
    const struct kernel_extensions then = {{modules, 2}, {generated, 2}};
    OWNED(kernel_names) struct kernel_names *names = names_from(kallsyms);
    assert_string_equal(name_as(names, MODULES(0x20050), 0), "[bpf]");
    kernel_names_confine(names, &then);
    assert_string_equal(name_as(names, TEXT(0x200), 0), "next");
    assert_string_equal(name_as(names, MODULES(0x10), 0), "none");
    assert_string_equal(name_as(names, MODULES(0x9010), 0), "none");
    assert_string_equal(name_as(names, MODULES(0x20050), 0), "none");
    assert_string_equal(name_as(names, MODULES(0x20090), 0), "newer");

    modules[0].name = "[tun]";
    modules[1].range.start = MODULES(0x8000);
    assert_string_equal(name_as(names, MODULES(0x10), 0), "tun_poll");
    assert_string_equal(name_as(names, MODULES(0x9010), 0), "xfs_write");
}

static void damage_to_a_copy_changes_no_name(void **state)
{
    (void)state;
    const size_t size = sizeof kallsyms - 1;
    OWNED(kernel_names) struct kernel_names *whole = names_from(kallsyms);
    for (size_t at = 0; at + 40 < size; at++) {
        OWNED(heap) char *damaged = copy_text(kallsyms);
        memset(damaged + at, 0, 40);
        assert_ok(write_whole_file("copy", damaged, size, IF_EXISTS_REPLACE));
        OWNED(kernel_names) struct kernel_names *names = kernel_names_new("kallsyms");
        kernel_names_add_copy(names, "copy", TEXT(0));
        for (uint64_t address = TEXT(0x80); address < TEXT(0x500); address += 0x80)
            assert_string_equal(name_as(names, address, 0), name_as(whole, address, 0));
    }
}

static void a_hidden_damaged_or_absent_list_gives_nothing(void **state)
{
    (void)state;
    static const char *const texts[] = {"0000000000000000 T _text\n0000000000000000 T f\n",
                                        "10\n10 \n10 T\n10 T \nT _text", ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        OWNED(kernel_names) struct kernel_names *names = names_from(texts[i]);
        assert_string_equal(name_as(names, 0x10, 0), "none");
        assert_int_equal(kallsyms_text_address("kallsyms"), 0);
    }
    OWNED(kernel_names) struct kernel_names *absent = kernel_names_new("absent");
    assert_string_equal(name_as(absent, TEXT(0), 0), "none");
    assert_int_equal(kallsyms_text_address("absent"), 0);
    assert_string_equal(name_as(NULL, TEXT(0), 0), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(only_addresses_in_functions_have_names),
        scratch_test(a_caller_is_named_by_its_call_unless_it_was_interrupted),
        scratch_test(a_copy_from_another_boot_gives_only_the_kernels_own_names),
        scratch_test(an_extension_is_named_only_where_the_recording_had_it),
        scratch_test(damage_to_a_copy_changes_no_name),
        scratch_test(a_hidden_damaged_or_absent_list_gives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
