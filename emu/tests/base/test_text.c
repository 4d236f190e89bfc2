#include "tests/support/test.h"

#include "base/text.h"

static void controls_and_what_rfc_3629_forbids_are_escaped(void **state)
{
    (void)state;
    static const char *const texts[][2] = {
        {"", ""},
        {"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80"},
        {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   // A C1 control.
        {"\xc0\xaf", "\\xc0\\xaf"},                   // Overlong.
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          // A surrogate.
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, // Past U+10FFFF.
        {"\xff\xe2\x82", "\\xff\\xe2\\x82"},          // Cut off.
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_text(text_printable(texts[i][0]), texts[i][1]);
        assert_text(text_printable(texts[i][1]), texts[i][1]);
    }
}

static void a_shell_word_is_quoted_only_if_it_must_be(void **state)
{
    (void)state;
    assert_text(text_shell_word("a/b-1.json"), "a/b-1.json");
    assert_text(text_shell_word(""), "''");
    assert_text(text_shell_word("it's $x"), "'it'\\''s $x'");
}

static void a_number_is_all_decimal_or_all_hex(void **state)
{
    (void)state;
    uint64_t number = 0;
    assert_true(text_to_number("010", &number) && number == 10);
    assert_true(text_to_number("0xffffFFFFffffFFFF", &number) && number == UINT64_MAX);
    static const char *const bad[] = {"",   "0x", "-1",    " 1",
                                      "1k", "ff", "0x0x1", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_to_number(bad[i], &number));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(controls_and_what_rfc_3629_forbids_are_escaped),
        cmocka_unit_test(a_shell_word_is_quoted_only_if_it_must_be),
        cmocka_unit_test(a_number_is_all_decimal_or_all_hex),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
