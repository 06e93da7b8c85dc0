#include "userspace/profile/folded_counts.h"

#include <math.h>

/* Of the total. Counts such as a third have no exact decimals. */
#define MOST_ROUNDING 1e-6L

enum {
    MOST_DECIMALS = 12,
    /* The kernel's shortest timer, in nanoseconds. Few lines of a file of samples have so many. */
    SHORTEST_PERIOD = 10 * 1000,
    /* 10 ms of nanoseconds or cycles, but nearly three hours of samples at 1,000 Hz. */
    LEAST_TOTAL_OF_PERIODS = 10 * 1000 * 1000,
    /* A 5 GHz clock sampled at 99 Hz. A file of a few heavy lines would otherwise pass for a few samples. */
    LONGEST_PERIOD = 50 * 1000 * 1000,
    LONGEST_PERIOD_BYTES = 16 << 20, /* the daemon's */
};

static const char *const fraction_names[MOST_DECIMALS + 1] = {
    [0] = "units",      [1] = "tenths",     [2] = "hundredths",   [3] = "thousandths",
    [6] = "millionths", [9] = "billionths", [12] = "trillionths",
};

const char *folded_counts_fraction_name(unsigned decimals)
{
    return fraction_names[decimals];
}

static bool rounds_well(const long double *counts, size_t count, long double factor, long double total)
{
    long double lost = 0;
    for (size_t i = 0; i < count; i++)
        lost += fabsl(fmaxl(roundl(counts[i] * factor), 1) - counts[i] * factor);
    return lost <= MOST_ROUNDING * total * factor;
}

static struct error *set_weights(struct profile *profile, const long double *counts, size_t count)
{
    struct profile_sample *samples = profile->samples.items;
    size_t earlier = profile->samples.count - count;
    long double total = 0;
    for (size_t i = 0; i < earlier; i++)
        total += (long double)samples[i].weight;
    total /= powl(10, profile->folded_decimals);
    for (size_t i = 0; i < count; i++)
        total += counts[i];

    unsigned decimals = profile->folded_decimals;
    while (!fraction_names[decimals] || !rounds_well(counts, count, powl(10, decimals), total))
        if (++decimals > MOST_DECIMALS)
            return error_create(ERROR_LIMIT, "the counts need more than %d decimals; multiply them", MOST_DECIMALS);
    long double factor = powl(10, decimals);
    if (total * factor > FOLDED_MAX_COUNT)
        return error_create(ERROR_LIMIT, "the counts add up to more than %g; divide them", FOLDED_MAX_COUNT);

    uint64_t finer = (uint64_t)llroundl(powl(10, decimals - profile->folded_decimals));
    for (size_t i = 0; i < earlier; i++)
        samples[i].weight *= finer;
    for (size_t i = 0; i < count; i++)
        samples[earlier + i].weight = (uint64_t)MAX(llroundl(counts[i] * factor), 1);
    profile->folded_decimals = (uint8_t)decimals;
    return NULL;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static int compare_weights(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/*
 * A fixed period divides every weight. Where it varies, many of a profile's stacks were seen only once, so a light
 * line weighs about one sample. If none was, the estimate is too heavy, which hides changes but invents none.
 */
static uint64_t estimate_sample_weight(const struct profile *profile, enum event event)
{
    if (!event_is_sampled(event))
        return 1;
    bool fractions = profile->folded_decimals, time = event_measures_time(event);
    SCOPED_VEC VEC(uint64_t) weights = {0};
    uint64_t total = 0, divisor = 0;
    VEC_FOR_EACH (sample, &profile->samples) {
        total += sample->weight;
        divisor = common_divisor(sample->weight, divisor);
        /* perf starts each process on tiny periods, which say nothing of the rest. */
        if (fractions || sample->weight >= SHORTEST_PERIOD)
            VEC_PUSH(&weights, sample->weight);
    }
    bool periods = total >= LEAST_TOTAL_OF_PERIODS && 4 * weights.count >= profile->samples.count;
    if (!weights.count || (time && !fractions && !periods))
        return 1;
    VEC_SORT(&weights, compare_weights);
    uint64_t light = weights.items[(weights.count - 1) / 4];
    if (fractions)
        return light;
    return MIN(divisor >= SHORTEST_PERIOD ? divisor : light, time ? LONGEST_PERIOD : LONGEST_PERIOD_BYTES);
}

struct error *folded_counts_set(struct profile *profile, const long double *counts, size_t count, enum event event,
                                double per_sample)
{
    TRY(set_weights(profile, counts, count));
    double given = per_sample * pow(10, profile->folded_decimals);
    profile->folded_sample_weight = given ?: (double)estimate_sample_weight(profile, event);
    return NULL;
}
