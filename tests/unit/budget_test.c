#include "bpf/alloc_protocol.h"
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
        budget_init(&budget, (struct budget_terms){.options = &options, .trap_ns = TRAP_NS}, 0);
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
    budget_init(&budget, (struct budget_terms){.options = &options, .trap_ns = TRAP_NS}, 0);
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

UNIT_TEST(pooled_objects_of_each_size_get_their_own_bytes)
{
    uint64_t seed = 2;
    for (int round = 0; round < 30; round++) {
        const uint64_t sizes[] = {4096, 8000 + unit_random(&seed) % 16000};
        uint64_t interval = 100000 + unit_random(&seed) % 200000, period = 2 + unit_random(&seed) % 12;
        double allocated[2] = {0}, sampled[2] = {0};
        struct large_pool pool = {0};
        for (uint64_t i = 0; i < 500000; i++) {
            size_t which = i % period == 0;
            allocated[which] += (double)sizes[which];
            sampled[which] += (double)large_pool_add(&pool, sizes[which], interval, (uint32_t)unit_random(&seed));
        }
        assert_float_equal(sampled[1] / (sampled[0] + sampled[1]), allocated[1] / (allocated[0] + allocated[1]), 0.015);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(samples_keep_to_their_share_at_any_rate_of_allocation),
                                       cmocka_unit_test(only_a_probe_that_overspends_is_withdrawn_and_it_comes_back),
                                       cmocka_unit_test(pooled_objects_of_each_size_get_their_own_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
