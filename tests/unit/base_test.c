#include "base/buffer.h"
#include "base/cursor.h"
#include "base/strings.h"
#include "base/text.h"
#include "tests/unit/unit.h"
#include "userspace/system/units.h"

UNIT_TEST(a_map_agrees_with_an_array)
{
    enum {
        KEYS = 500
    };
    uint64_t expected[KEYS] = {0}, seed = 1;
    SCOPED_MAP struct map map = {0};
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = unit_random(&seed) % KEYS;
        const uint64_t *found = map_find(&map, key << 12);
        assert_int_equal(found ? *found : 0, expected[key]);
        expected[key] = unit_random(&seed) % 3 ? step : 0;
        if (expected[key])
            *map_upsert(&map, key << 12, NULL) = step;
        else
            map_remove(&map, key << 12);
    }
    size_t visited = 0;
    MAP_FOR_EACH (slot, &map) {
        assert_int_equal(slot->value, expected[slot->key >> 12]);
        visited++;
    }
    assert_int_equal(visited, map.count);
}

UNIT_TEST(equal_strings_share_an_id)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    uint32_t id = strings_intern(&strings, "insert");
    assert_int_equal(strings_intern_length(&strings, "insertWith", 6), id);
    assert_int_not_equal(strings_intern(&strings, "insertWith"), id);
    assert_int_equal(strings_intern(&strings, NULL), 0);
    assert_string_equal(strings_text(&strings, id), "insert");
}

UNIT_TEST(varints_round_trip_and_a_cut_one_fails)
{
    uint64_t seed = 2;
    for (int bits = 0; bits < 64; bits++) {
        SCOPED_BUFFER struct buffer buffer = {0};
        uint64_t written = unit_random(&seed) >> bits, read = 0;
        buffer_append_varint(&buffer, written);
        struct cursor whole = cursor_over(buffer.bytes, buffer.length);
        struct cursor cut = cursor_over(buffer.bytes, buffer.length - 1);
        assert_true(cursor_varint(&whole, &read));
        assert_int_equal(read, written);
        assert_false(cursor_varint(&cut, &read));
    }
}

UNIT_TEST(cleaning_keeps_unicode_and_drops_controls)
{
    char text[] = "\xce\xbb>>=\x1b[2J\xc2\x9b\xff\n\xe2\x82";
    assert_string_equal(text_clean(text), "\xce\xbb>>=?[2J??????");
}

UNIT_TEST(units_parse_and_print)
{
    uint64_t value;
    assert_ok(units_parse_duration("-d", "1.5", &value));
    assert_int_equal(value, 1500000000);
    assert_ok(units_parse_duration("-d", "7d", &value));
    assert_int_equal(value, 7 * 86400 * NS_PER_SECOND);
    assert_ok(units_parse_bytes("--size", "64k", &value));
    assert_int_equal(value, 65536);
    assert_error(units_parse_duration("-d", "-1", &value), "-d takes a duration");
    assert_error(units_parse_duration("-d", "nan", &value), "not 'nan'");
    assert_error(units_parse_count("-F", "0", 1, 10, &value), "from 1 to 10");
    assert_string_equal(units_count(1234567).text, "1,234,567");
    assert_string_equal(units_bytes(1500000).text, "1.5 MB");
    assert_string_equal(units_share(9999, 10000).text, "99.9%");
    assert_string_equal(units_share(2, 3).text, "66.6%");
    assert_string_equal(units_share(UINT64_MAX, UINT64_MAX).text, "100.0%");
    assert_string_equal(units_share(0, 0).text, "0.0%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(equal_strings_share_an_id),
        cmocka_unit_test(varints_round_trip_and_a_cut_one_fails),
        cmocka_unit_test(cleaning_keeps_unicode_and_drops_controls),
        cmocka_unit_test(units_parse_and_print),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
