#include "tests/unit/unit.h"
#include "userspace/terminal/table.h"
#include "userspace/terminal/width.h"

#include <stdbool.h>

UNIT_TEST(wide_and_combining_characters_are_measured_as_a_terminal_shows_them)
{
    assert_int_equal(text_width("a\u03bb"), 2);
    assert_int_equal(text_width("\u6f22\u5b57"), 4);
    assert_int_equal(text_width("e\u0301"), 1);
    assert_string_equal(text_head_end("e\u0301\u6f22z", 2), "\u6f22z");
    assert_string_equal(text_tail("a\u6f22z", 2), "z");
    SCOPED_FREE char *shortened = text_shorten("\u6f22\u5b57 and more \u6f22\u5b57", 8);
    assert_string_equal(shortened, "\u6f22...\u5b57");
}

static void assert_table(bool markdown, const char *expected)
{
    const struct table_column columns[] = {
        {"n", TABLE_FIGURES, 0, 2}, {"name", TABLE_CODE, 1, 0}, {"more", TABLE_WORDS, 2, 0}};
    const char *const cells[] = {"1", "\u6f22\u5b57\u6f22", "a_b", "123*", "a_b"};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < ARRAY_LENGTH(cells); i++)
        table_add_text(&table, cells[i]);
    table_end_row(&table);
    SCOPED_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (markdown)
        table_print_markdown(&table, out);
    else
        table_print(&table, out);
    fclose(out);
    assert_string_equal(text, expected);
}

UNIT_TEST(columns_line_up_and_no_line_ends_in_spaces)
{
    assert_table(false, " n name    more\n"
                        " 1 \u6f22\u5b57\u6f22  a_b\n"
                        "123* a_b\n");
}

UNIT_TEST(markdown_shows_names_as_they_are)
{
    assert_table(true, "| n | name | more |\n"
                       "|--:|---|:--|\n"
                       "| 1 | \u6f22\u5b57\u6f22 | a_b |\n"
                       "| 123* | a\\_b |  |\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_and_combining_characters_are_measured_as_a_terminal_shows_them),
        cmocka_unit_test(columns_line_up_and_no_line_ends_in_spaces),
        cmocka_unit_test(markdown_shows_names_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
