/* Simulated profiles, whose true changes are known: how often diff finds one that is there, and one that is not. */
#include "base/buffer.h"
#include "tests/unit/unit.h"
#include "userspace/profile/comparison.h"

#include <math.h>

enum {
    LEAVES = 60,
    CALLERS = 5,
    TRIALS = 200,
};

/* Leaf 0 is `hot`. The others fall off as 1 / rank, and each is called by one of a few callers. */
struct scenario {
    double samples, hot_share;
    double hot_factor, caller_factor; /* of AFTER's cost in `hot`, and in all that caller 1 calls */
    double machine;                   /* the same for everything */
    double scatter;                   /* the deviation of each function's own factor from run to run */
    bool normalize;
};

struct trial_counts {
    int any, hot, others, caller, total_higher, total_unclear;
};

static double uniform(uint64_t *seed)
{
    return ((double)(unit_random(seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static long poisson(double mean, uint64_t *seed)
{
    if (mean > 200)
        return lround(mean + sqrt(mean) * normal(seed));
    long count = -1;
    for (double time = 0; time < mean; count++)
        time -= log(uniform(seed));
    return count;
}

static struct profile *simulate(const struct scenario *scenario, bool after, uint64_t *seed)
{
    double ranks = 0;
    for (int leaf = 1; leaf < LEAVES; leaf++)
        ranks += 1.0 / leaf;
    SCOPED_BUFFER struct buffer text = {0};
    for (int leaf = 0; leaf < LEAVES; leaf++) {
        double mean = scenario->samples * (leaf ? (1 - scenario->hot_share) / leaf / ranks : scenario->hot_share);
        if (after)
            mean *= scenario->machine * (leaf ? 1 : scenario->hot_factor) *
                    (leaf % CALLERS == 1 ? scenario->caller_factor : 1);
        mean *= exp(scenario->scatter * normal(seed));
        buffer_printf(&text, "main;caller%d;leaf%d %ld\n", leaf % CALLERS, leaf, poisson(mean, seed));
    }
    struct profile *profile = profile_create();
    SCOPED_FILE FILE *stream = fmemopen(text.bytes, text.length, "r");
    assert_ok(profile_load_stream(profile, stream, "simulated", NULL));
    return profile;
}

static void add_trial(const struct comparison *comparison, struct trial_counts *tally)
{
    bool any = verdict_is_change(comparison->total.verdict), others = false;
    VEC_FOR_EACH (row, &comparison->rows) {
        bool hot = !strcmp(row->frame.name, "leaf0"), changed = verdict_is_change(comparison_row_verdict(row));
        any |= changed;
        others |= changed && !hot && strcmp(row->frame.name, "caller0") != 0 && strcmp(row->frame.name, "main") != 0;
        tally->hot += hot && row->self.verdict == VERDICT_HIGHER;
        tally->caller += !strcmp(row->frame.name, "caller1") && row->total.verdict == VERDICT_HIGHER;
    }
    tally->any += any;
    tally->others += others;
    tally->total_higher += comparison->total.verdict == VERDICT_HIGHER;
    tally->total_unclear += comparison->total.verdict == VERDICT_WITHIN_DRIFT;
}

/* In percent of the trials. Factors that are left out are 1. */
static struct trial_counts run(struct scenario scenario)
{
    scenario.hot_factor = scenario.hot_factor ?: 1;
    scenario.caller_factor = scenario.caller_factor ?: 1;
    scenario.machine = scenario.machine ?: 1;
    uint64_t seed = 1;
    struct trial_counts tally = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        SCOPED(profile_destroy_scoped) struct profile *before = simulate(&scenario, false, &seed);
        SCOPED(profile_destroy_scoped) struct profile *after = simulate(&scenario, true, &seed);
        SCOPED(comparison_destroy_scoped) struct comparison *comparison = NULL;
        struct query query = {0};
        struct comparison_options options = {.normalize = scenario.normalize, .noise_percent = 10, .drift_percent = 30};
        assert_ok(comparison_create(before, &query, after, &query, options, &comparison));
        add_trial(comparison, &tally);
    }
    int *counts[] = {&tally.any, &tally.hot, &tally.others, &tally.caller, &tally.total_higher, &tally.total_unclear};
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++)
        *counts[i] = (int)lround(100.0 * *counts[i] / TRIALS);
    print_message(
        "%g samples, hot %g x%g, caller x%g, machine x%g, scatter %g: any %d%%, hot %d%%, others %d%%, caller %d%%, "
        "total higher %d%%, unclear %d%%\n",
        scenario.samples, scenario.hot_share, scenario.hot_factor, scenario.caller_factor, scenario.machine,
        scenario.scatter, tally.any, tally.hot, tally.others, tally.caller, tally.total_higher, tally.total_unclear);
    return tally;
}

UNIT_TEST(an_unchanged_program_raises_no_alarm)
{
    for (int samples = 100; samples <= 1000 * 1000; samples *= 10)
        assert_in_range(run((struct scenario){.samples = samples, .hot_share = 0.2, .scatter = 0.01}).any, 0, 1);
    assert_in_range(run((struct scenario){.samples = 1e5, .hot_share = 0.2, .machine = 2, .normalize = true}).any, 0,
                    1);
}

UNIT_TEST(drift_is_no_change_and_is_not_called_noise)
{
    static const double speeds[] = {0.8, 0.9, 1.05, 1.15, 1.25};
    for (size_t i = 0; i < ARRAY_LENGTH(speeds); i++) {
        struct trial_counts tally =
            run((struct scenario){.samples = 1e5, .hot_share = 0.2, .machine = speeds[i], .scatter = 0.01});
        assert_in_range(tally.any, 0, 1);
        assert_in_range(tally.total_unclear, 99, 100);
    }
}

UNIT_TEST(uneven_drift_widens_the_margin)
{
    assert_in_range(run((struct scenario){.samples = 1e5, .hot_share = 0.2, .machine = 1.1, .scatter = 0.04}).any, 0,
                    20);
    assert_in_range(run((struct scenario){.samples = 1e5, .hot_share = 0.2, .machine = 1.1, .scatter = 0.02}).any, 0,
                    2);
    assert_in_range(run((struct scenario){.samples = 1e6, .hot_share = 0.2, .machine = 1.1, .scatter = 0.04}).any, 0,
                    10);
}

UNIT_TEST(a_rise_of_15_percent_in_one_function_is_found)
{
    static const double shares[] = {0.05, 0.1, 0.3, 0.6, 0.8}, speeds[] = {0.97, 1, 1.1, 1.25};
    for (size_t i = 0; i < ARRAY_LENGTH(shares); i++) {
        struct trial_counts tally = run((struct scenario){.samples = 1e5, .hot_share = shares[i], .hot_factor = 1.15});
        assert_in_range(tally.hot, i ? 95 : 70, 100);
        assert_in_range(tally.others, 0, 1);
        assert_in_range(tally.total_higher, shares[i] < 0.3 ? 0 : 95, 100);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(speeds); i++) {
        struct trial_counts tally = run((struct scenario){
            .samples = 1e5, .hot_share = 0.2, .hot_factor = 1.15, .machine = speeds[i], .scatter = 0.01});
        assert_in_range(tally.hot, 95, 100);
        assert_in_range(tally.others, 0, 1);
    }
    assert_in_range(
        run((struct scenario){.samples = 1e5, .hot_share = 0.5, .hot_factor = 1.15, .machine = 2, .normalize = true})
            .hot,
        98, 100);
}

UNIT_TEST(a_rise_that_is_spread_over_a_callers_callees_is_found)
{
    struct trial_counts tally = run((struct scenario){.samples = 1e5, .hot_share = 0.05, .caller_factor = 1.15});
    assert_in_range(tally.caller, 88, 100);
    assert_in_range(tally.total_higher, 88, 100);
}

UNIT_TEST(a_large_change_does_not_taint_the_rest)
{
    static const double factors[] = {0.3, 0.8, 2, 4};
    for (size_t i = 0; i < ARRAY_LENGTH(factors); i++) {
        struct trial_counts tally =
            run((struct scenario){.samples = 1e5, .hot_share = 0.6, .hot_factor = factors[i], .scatter = 0.01});
        assert_int_equal(tally.any, 100);
        assert_in_range(tally.others, 0, 1);
    }
}

UNIT_TEST(a_short_recording_shows_a_doubling)
{
    assert_in_range(run((struct scenario){.samples = 1000, .hot_share = 0.2, .hot_factor = 2}).hot, 98, 100);
}

UNIT_TEST(a_rise_past_any_drift_is_a_change)
{
    assert_int_equal(run((struct scenario){.samples = 1e5, .hot_share = 0.2, .machine = 1.4}).total_higher, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unchanged_program_raises_no_alarm),
        cmocka_unit_test(drift_is_no_change_and_is_not_called_noise),
        cmocka_unit_test(uneven_drift_widens_the_margin),
        cmocka_unit_test(a_rise_of_15_percent_in_one_function_is_found),
        cmocka_unit_test(a_rise_that_is_spread_over_a_callers_callees_is_found),
        cmocka_unit_test(a_large_change_does_not_taint_the_rest),
        cmocka_unit_test(a_short_recording_shows_a_doubling),
        cmocka_unit_test(a_rise_past_any_drift_is_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
