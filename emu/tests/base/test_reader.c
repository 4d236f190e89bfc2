#include "tests/support/test.h"

#include "base/reader.h"

#define READER(text) reader_of(text, sizeof(text) - 1, 0x100)

// Tables 7.7 and 7.8 of DWARF 5, then the extremes.
static void leb128_reads_the_examples_of_the_standard(void **state)
{
    (void)state;
    struct reader plain =
        READER("\x02\x7f\x80\x01\x81\x01\xb9\x64\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    const uint64_t numbers[] = {2, 127, 128, 129, 12857, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_int_equal(read_uleb128(&plain), numbers[i]);

    struct reader with_sign =
        READER("\x02\x7e\xff\x00\x81\x7f\x80\x7f\xff\x7e\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f");
    const int64_t integers[] = {2, -2, 127, -127, -128, -129, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        assert_int_equal(read_sleb128(&with_sign), integers[i]);
}

static void an_overrun_gives_zeros_for_good(void **state)
{
    (void)state;
    struct reader reader = READER("\x01\x02\x03\x04\x05");
    assert_int_equal(read_u16(&reader), 0x0201);
    assert_ok(reader_check(&reader, "note"));
    assert_int_equal(read_u32(&reader), 0);
    assert_int_equal(read_u8(&reader), 0);
    assert_fails_with(reader_check(&reader, "note"), "note at 0x100: cut off after 5 bytes");
}

static void a_part_and_a_string_end_within_their_bounds(void **state)
{
    (void)state;
    struct reader reader = READER("ab\0cd\0");
    assert_string_equal(read_string(&reader), "ab");
    struct reader part = read_part(&reader, 2);
    assert_int_equal(part.origin, 0x103);
    assert_string_equal(read_string(&part), "");
    assert_true(part.overrun);
    assert_false(reader.overrun);
    assert_true(read_part(&reader, UINT64_MAX).overrun);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leb128_reads_the_examples_of_the_standard),
        cmocka_unit_test(an_overrun_gives_zeros_for_good),
        cmocka_unit_test(a_part_and_a_string_end_within_their_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
