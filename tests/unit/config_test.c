#include "tests/unit/unit.h"
#include "userspace/tools/daemon/config_file.h"

static struct error *parse(struct config *config, const char *text)
{
    config_init(config);
    return config_file_parse(config, "file", (const uint8_t *)text, strlen(text));
}

UNIT_TEST(a_label_keeps_its_whole_value)
{
    static const char *const cases[][2] = {
        {"label = q=\"a # b\"", "a # b"},
        {"label = q='a # b' # why", "a # b"},
        {"label = \"q=a # b\"\t# \"why\"", "a # b"},
        {"label = q=say \"a # b\" twice", "say \"a # b\" twice"},
        {"label = 'q=\"a\"'", "\"a\""},
        {"label = q=it's # it's why", "it's"},
        {"label = q=a#b ; c: d=e", "a#b ; c: d=e"},
        {"label = q=\"a", "\"a"},
        {"label=q=caf\xe9", "caf\xc3\xa9"},
        {"\xef\xbb\xbfname = a\r\n\r\n  # why\r\n\tlabel = q=b\r\n", "b"},
        {"name = a\r  label = q=b\r", "b"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        SCOPED(config_deinit) struct config config;
        assert_ok(parse(&config, cases[i][0]));
        assert_int_equal(config.labels.count, 1);
        assert_string_equal(config.labels.items[0].key, "q");
        assert_string_equal(config.labels.items[0].value, cases[i][1]);
    }
}

UNIT_TEST(a_long_line_is_read_whole)
{
    SCOPED(config_deinit) struct config config;
    SCOPED_FREE char *text = xasprintf("dir = %08000d\n", 1);
    assert_ok(parse(&config, text));
    assert_int_equal(strlen(config.directory), 8000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_keeps_its_whole_value),
        cmocka_unit_test(a_long_line_is_read_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
