#include "tests/unit/unit.h"
#include "userspace/sources/alloc/budget.h"
#include "userspace/system/units.h"

enum {
    TRAP_NS = 4000,
    SAMPLE_COST = 45,
};

UNIT_TEST(samples_keep_to_their_share_at_any_rate_of_allocation)
{
    const struct alloc_options options = {.bytes = true, .every_bytes = ALLOC_MIN_INTERVAL_BYTES};
    uint64_t seed = 1;
    for (int round = 0; round < 50; round++) {
        struct budget budget;
        budget_init(&budget, (struct budget_terms){&options, TRAP_NS}, 0);
        uint64_t bytes_per_ms = 100000ULL << unit_random(&seed) % 9, samples = 0, cpu_ns = 0;
        for (; cpu_ns < 2 * NS_PER_SECOND; samples++) {
            uint64_t bytes = budget.interval_bytes;
            budget_spend(&budget, BUDGET_SMALL_OBJECTS, SAMPLE_COST);
            budget_advance(&budget, cpu_ns += bytes * NS_PER_MS / bytes_per_ms, bytes);
        }
        assert_in_range(1000 * samples * SAMPLE_COST * TRAP_NS / COST_TRAP / cpu_ns, 25, 40);
    }
}

UNIT_TEST(only_a_probe_that_overspends_is_withdrawn_and_it_comes_back)
{
    const struct alloc_options options = {.bytes = true};
    struct budget budget;
    budget_init(&budget, (struct budget_terms){&options, TRAP_NS}, 0);
    for (uint64_t ms = 1; ms <= 1000; ms++) {
        budget_spend(&budget, BUDGET_HEAP_CHECKS, 5);
        budget_spend(&budget, BUDGET_LARGE_OBJECTS, ms == 500 ? 5000 : 0);
        budget_advance(&budget, ms * NS_PER_MS, 0);
    }
    assert_true(budget.withdrawn_until_ns[BUDGET_LARGE_OBJECTS]);
    assert_false(budget.withdrawn_until_ns[BUDGET_HEAP_CHECKS]);
    budget_advance(&budget, 6 * NS_PER_SECOND, 0);
    assert_false(budget.withdrawn_until_ns[BUDGET_LARGE_OBJECTS]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(samples_keep_to_their_share_at_any_rate_of_allocation),
                                       cmocka_unit_test(only_a_probe_that_overspends_is_withdrawn_and_it_comes_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
