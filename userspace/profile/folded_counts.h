/*
 * What the counts of folded stacks mean. The format does not say: they may be samples, fractions of some unit, or the
 * sums of perf's periods. Weights are whole numbers, and a comparison must know how many samples stand behind them.
 */
#pragma once

#include "userspace/profile/profile.h"

#define FOLDED_MAX_COUNT 9e18

/*
 * Gives the profile's last `count` samples these counts, each above 0, and sets its folded_decimals and
 * folded_sample_weight. The weights of earlier files may be multiplied to match. `per_sample` is the count of one
 * sample, or 0 if it is to be worked out.
 */
MUST_CHECK struct error *folded_counts_set(struct profile *profile, const long double *counts, size_t count,
                                           enum event event, double per_sample);
/* "hundredths" for 2. */
const char *folded_counts_fraction_name(unsigned decimals);
