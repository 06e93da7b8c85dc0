#include "tests/unit/unit.h"
#include "userspace/sources/wall/schedule.h"

enum {
    PERIOD_NS = 1000000,
    LOOKS = 1000,
    RUNS = 40,
};

UNIT_TEST(varied_strides_keep_their_mean_and_always_advance)
{
    for (uint64_t stride = 1; stride < 40; stride++) {
        uint64_t total = 0, choices = stride | 1;
        for (uint64_t random = 0; random < choices; random++) {
            assert_in_range(wall_vary_stride(stride, random), 1, 2 * stride - 1);
            total += wall_vary_stride(stride, random);
        }
        assert_int_equal(total, stride * choices);
    }
}

/* What the looks give to a state that fills the first half of each round. */
static double measured_share(uint64_t stride, uint64_t round_ns, uint64_t *seed)
{
    struct wall_schedule schedule = {PERIOD_NS, unit_random(seed)};
    uint64_t offset_ns = unit_random(seed) % round_ns, period = 0, in_state = 0;
    for (int i = 0; i < LOOKS; i++) {
        uint64_t periods = wall_vary_stride(stride, unit_random(seed));
        period += periods;
        in_state += (wall_instant_ns(&schedule, period) + offset_ns) % round_ns < round_ns / 2 ? periods : 0;
    }
    return (double)in_state / (double)period;
}

UNIT_TEST(no_length_of_round_keeps_step_with_the_looks)
{
    /* Independent looks would have a variance of 0.25 / LOOKS. */
    const double most_variance = 3 * 0.25 / LOOKS;
    uint64_t seed = 1;
    for (uint64_t stride = 4; stride <= 32; stride *= 2)
        for (uint64_t eighths = 2; eighths <= 16; eighths++) {
            double squares = 0;
            for (int run = 0; run < RUNS; run++) {
                double error = measured_share(stride, stride * PERIOD_NS * eighths / 8, &seed) - 0.5;
                squares += error * error;
            }
            assert_true(squares / RUNS < most_variance);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(varied_strides_keep_their_mean_and_always_advance),
                                       cmocka_unit_test(no_length_of_round_keeps_step_with_the_looks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
