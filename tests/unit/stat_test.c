#include "tests/unit/unit.h"
#include "userspace/tools/stat/counters.h"
#include "userspace/tools/stat/figures.h"
#include "userspace/tools/stat/result_file.h"
#include "userspace/tools/stat/statistics.h"

#include <math.h>

static struct error *parse(const char *text, size_t length, struct results *results)
{
    bool has_extras;
    return result_file_parse(text, length, &(struct warnings){0}, results, &has_extras);
}

static void assert_reads_as_clean(const char *text, size_t length)
{
    SCOPED_RESULTS struct results results = {0};
    assert_ok(parse(text, length, &results));
    const struct series *series = results_find(&results, "p", "x");
    if (!series || results.rows.count != 2 || series->values.items[0] != 1234 || series->values.items[1] != 0.5)
        fail_msg("misread: %s", text);
}

UNIT_TEST(files_read_alike_however_they_were_saved)
{
    static const char *const files[] = {
        "p//x\t1234\np//x\t0.5\n",
        "\ufeffp//x\t1234.0\r\n\r\n\t\r\np//x\t5e-1",
        "\"Nightly\" results\np//x\t1234\n\"p//x\"\t0.5\n",
        "program,metric,value,remark\r\n\"p \" , \"x\",1234,5\" disk\r\np,x,0.5,\"a \"\"b\"\"\r\nc\"",
        "p//x;1234\rp//x;0,5\r",
        "label,value\n\"p//x\",\"1,234\",,\n p//x , .5 \n",
        "sep=;\nprogram;metric;repeat;value\np;x;1;1.234\n;;;\np;x;2;0,5\n",
        "See http://x\n\nValue,Metric,Program\n\"1\u00a0234\",x,p\nValue,Metric,Program\n\"0,50\",x,p\n",
        "program,metric,value,remark\np,x,1234,\"two\nlines\"\np,x,0.5,caf\xe9\n",
        "\ufeff [ [[\"p\", \"x\"], 1234],\r\n[[\"p\", \"x \"], 0.5]]",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        assert_reads_as_clean(files[i], strlen(files[i]));
    static const uint16_t wide[] = u"\ufeffp//x\t1234\r\np//x\t0,5\r\n";
    assert_reads_as_clean((const char *)wide, sizeof(wide) - 2);
}

UNIT_TEST(doubtful_files_name_the_cause)
{
    static const char *const cases[][2] = {
        {"p//x;1,234\n", "line 1: '1,234' could be 1234 or 1.234"},
        {"p//x;7\np//x;1.234\n", "line 2: '1.234' could be"},
        {"p//x;0,5\np//x;0.5\n", "line 2 has a decimal point and line 1 a decimal comma"},
        {"p//x,0,5\n", "3 columns where 2 belong"},
        {"p//x\t#REF!\np//x\t1\n", "line 1: '#REF!' is not a number"},
        {"p//x\t1\np//x\t12 34\n", "not a number"},
        {"p//x\t1\np//x\t\n", "line 2: the value is missing"},
        {"p//x\t1\nTotal\t1\n", "line 2: a label needs"},
        {"p//x\t1\n\"p//x\t1\n", "never closed"},
        {"p//x\t1\n\"p//x\t2\n\"p//x\"\t3\n", "line 2: the value is missing"},
        {"program,metric,value,remark\r\np,x,1,\"a\r\nb\"\r\n\r\np,x,?\r\n", "line 5: '?' is not a number"},
        {"p//x\t1e999\n", "out of range"},
        {"metric,repeat,value\nrun//x,1,2\n", "one column each named program"},
        {"a,b\n1,2\n", "no results found"},
        {"[[[\"p\", \"x\"], 1]", "bad JSON"},
        {"[[[\"p\", 2], 1]]", "entry 1: expected"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        SCOPED_RESULTS struct results results = {0};
        assert_error(parse(cases[i][0], strlen(cases[i][0]), &results), cases[i][1]);
    }
}

static void add_random_row(uint64_t *seed, struct results *results)
{
    static const char letters[] = "=+-@'\",;|[]a1.";
    char names[2][8] = {0};
    for (size_t part = 0; part < 2; part++)
        for (size_t i = unit_random(seed) % 6 + 1; i--;)
            names[part][i] = letters[unit_random(seed) % strlen(letters)];
    double value = (double)(unit_random(seed) >> (unit_random(seed) % 64)) / pow(10, (double)(unit_random(seed) % 9));
    assert_ok(results_add(results, (const char *[]){names[0], names[1]}, 2, value));
}

UNIT_TEST(what_is_written_reads_back_exactly)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 9000; trial++) {
        SCOPED_RESULTS struct results written = {0}, again = {0};
        for (int i = 0; i < 3; i++)
            add_random_row(&seed, &written);
        SCOPED_FREE char *text = NULL;
        size_t length = 0;
        FILE *out = open_memstream(&text, &length);
        result_file_write(&written, (enum result_format)(trial % 3), out);
        fclose(out);
        assert_ok(error_prefix(parse(text, length, &again), "%s", text));
        assert_int_equal(again.rows.count, written.rows.count);
        for (size_t i = 0; i < written.rows.count; i++) {
            assert_string_equal(again.rows.items[i].label, written.rows.items[i].label);
            assert_true(again.rows.items[i].value == written.rows.items[i].value);
        }
    }
}

UNIT_TEST(critical_values_match_the_closed_forms)
{
    assert_true(fabs(statistics_critical_t(1) - tan(M_PI * CONFIDENCE / 2)) < 1e-8);
    assert_true(fabs(statistics_critical_t(2) - CONFIDENCE * sqrt(2 / (1 - CONFIDENCE * CONFIDENCE))) < 1e-8);
    assert_true(fabs(erf(statistics_critical_t(1e6) / M_SQRT2) - CONFIDENCE) < 1e-6);
}

static double noise(uint64_t *seed)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)(unit_random(seed) >> 11) / 0x1p53;
    return sum;
}

UNIT_TEST(intervals_hold_the_true_ratio_as_often_as_they_claim)
{
    uint64_t seed = 2;
    for (int paired = 0; paired < 2; paired++) {
        int misses = 0;
        for (int trial = 0; trial < 10000; trial++) {
            double before[8], after[8];
            for (size_t i = 0; i < 8; i++) {
                double machine = 1 + (paired ? 0.1 * noise(&seed) : 0);
                before[i] = machine * 100 + 2 * noise(&seed);
                after[i] = machine * 110 + 4 * noise(&seed);
            }
            struct ratio ratio = statistics_ratio(before, 8, after, 8, paired);
            misses += !(ratio.low <= 1.1 && 1.1 <= ratio.high);
            assert_int_equal(ratio.direction, (ratio.low > 1) - (ratio.high < 1));
        }
        assert_in_range(misses, 60, 140);
    }
}

UNIT_TEST(zeros_give_no_false_certainty)
{
    const double zeros[] = {0, 0, 0, 0}, rare[] = {0, 0, 0, 5}, fives[] = {5, 5, 5, 5};
    struct ratio ratio = statistics_ratio(rare, 4, zeros, 4, false);
    assert_true(!ratio.direction && isnan(ratio.low));
    ratio = statistics_ratio(zeros, 4, fives, 4, false);
    assert_true(ratio.direction == 1 && isnan(ratio.value));
    ratio = statistics_ratio(zeros, 4, zeros, 4, true);
    assert_true(!ratio.direction && ratio.low == 1 && ratio.high == 1);
}

UNIT_TEST(counters_are_named_and_scaled_as_perf_does)
{
    SCOPED_VEC counter_list counters = {0};
    assert_ok(counters_parse("LLC-store-misses,r01c2:u,LLC-store-misses", &counters));
    assert_error(counters_parse("cycles,cycles:x", &counters), "no counter 'cycles:x'");
    assert_int_equal(counters.count, 2);
    assert_int_equal(counters.items[0].config, 0x10102);
    assert_true(counters.items[1].config == 0x1c2 && counters.items[1].user_only);
    double value = 0;
    assert_true(counter_scale(300, 1000, 250, &value) && value == 1200);
    assert_false(counter_scale(0, 1000, 0, &value));
}

UNIT_TEST(figures_are_read_whole_or_not_at_all)
{
    SCOPED_VEC figure_list rts = {0}, totals = {0};
    assert_error(figures_parse_rts("p\n [(\"bytes allocated\", \"1\")\n ,(\"num", &rts), "cut short");
    assert_ok(figures_parse_rts("p 'a\nb'\n [(\"bytes allocated\", \"8\")\n ,(\"x\", \"-nan\")\n ]\n", &rts));
    assert_true(rts.count == 1 && rts.items[0].value == 8);
    static char output[] = "events: Ir Dr \n1 2 3\nsummary: 20 3\n";
    for (int i = 0; i < 2; i++) {
        SCOPED_FILE FILE *file = fmemopen(output, strlen(output), "r");
        assert_ok(figures_add_cachegrind(file, &totals));
    }
    assert_true(!strcmp(totals.items[0].name, "instructions") && totals.items[0].value == 40);
    SCOPED_FILE FILE *cut = fmemopen(output, strlen(output) - 1, "r");
    assert_error(figures_add_cachegrind(cut, &totals), "no complete summary");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_read_alike_however_they_were_saved),
        cmocka_unit_test(doubtful_files_name_the_cause),
        cmocka_unit_test(what_is_written_reads_back_exactly),
        cmocka_unit_test(critical_values_match_the_closed_forms),
        cmocka_unit_test(intervals_hold_the_true_ratio_as_often_as_they_claim),
        cmocka_unit_test(zeros_give_no_false_certainty),
        cmocka_unit_test(counters_are_named_and_scaled_as_perf_does),
        cmocka_unit_test(figures_are_read_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
