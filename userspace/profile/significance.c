#include "userspace/profile/significance.h"

#include <math.h>

/* Once for the functions and once for the total, so 1% in all. */
#define FALSE_ALARM_CHANCE 0.005

double significance_deviations(size_t tests)
{
    double low = 0, high = 10;
    while (high - low > 1e-3) {
        double middle = (low + high) / 2;
        *((double)tests * erfc(middle / M_SQRT2) > FALSE_ALARM_CHANCE ? &low : &high) = middle;
    }
    return high;
}

/* Of after - factor * before, if that is truly 0. A count of samples is taken as Poisson. */
static double variance(const struct change_test *test, struct weight_pair weights, double factor)
{
    return (weights.after + factor * weights.before) / 2 * (test->sample.after + factor * test->sample.before);
}

double significance_standard_error(const struct change_test *test, struct weight_pair weights)
{
    return sqrt(variance(test, weights, 1));
}

/* How far `after` may lie from factor * before by chance. */
static double margin(const struct change_test *test, struct weight_pair weights, double factor, double noise)
{
    return hypot(test->deviations * sqrt(variance(test, weights, factor)), noise * factor * weights.before);
}

static double control_margin(const struct change_test *test, struct weight_pair weights, double noise)
{
    return margin(test, weights, test->control, hypot(noise, test->deviations * sqrt(test->control_variance)));
}

static enum verdict direction(struct weight_pair weights)
{
    return weights.after > weights.before ? VERDICT_HIGHER : VERDICT_LOWER;
}

/* How far `after` lies past factor * before, in the direction of the change. */
static double excess(struct weight_pair weights, double factor)
{
    return (weights.after - factor * weights.before) * (weights.after > weights.before ? 1 : -1);
}

static bool exceeds_drift(const struct change_test *test, struct weight_pair weights, double noise)
{
    double factor = weights.after > weights.before ? 1 + test->drift : 1 / (1 + test->drift);
    return excess(weights, factor) > margin(test, weights, factor, noise);
}

void significance_set_control(struct change_test *test, struct weight_pair part)
{
    test->control = test->control_variance = 0;
    if (part.before <= LEAST_CONTROL_SHARE * test->whole.before ||
        part.after <= LEAST_CONTROL_SHARE * test->whole.after)
        return;
    if (fabs(log(part.after / part.before)) > log1p(test->drift))
        return;
    test->control = part.after / part.before;
    test->control_variance = test->sample.before / part.before + test->sample.after / part.after;
}

double significance_whole_noise(const struct change_test *test)
{
    return test->whole_deviations * significance_standard_error(test, test->whole);
}

void significance_judge_whole(struct change_test *test, struct weight_pair unchanged)
{
    struct change_test one_test = *test;
    one_test.deviations = test->whole_deviations;
    double difference = excess(test->whole, 1);
    bool any_changed = unchanged.before < test->whole.before || unchanged.after < test->whole.after;
    /* What is left once the control's own change is taken out belongs to the functions that changed. */
    bool accounted_for = any_changed && test->control != 0 && excess(test->whole, test->control) > difference / 2;
    if (test->shares || difference <= significance_whole_noise(test))
        test->whole_verdict = VERDICT_NO_CHANGE;
    else if (accounted_for || exceeds_drift(&one_test, test->whole, 0))
        test->whole_verdict = direction(test->whole);
    else
        test->whole_verdict = VERDICT_WITHIN_DRIFT;
}

/* A share moves less than the cost behind it, as the total moves too. */
static double noise_of(const struct change_test *test, struct weight_pair weights)
{
    return test->shares && test->whole.before > 0 ? test->noise * fmax(1 - weights.before / test->whole.before, 0)
                                                  : test->noise;
}

double significance_noise(const struct change_test *test, struct weight_pair weights)
{
    /* The last term keeps the rounding of scaled weights from passing for a change. */
    return fmax(margin(test, weights, 1, noise_of(test, weights)), 1e-9 * weights.before);
}

/* Such a function has no rest to be held against, and must not contradict the total. */
static bool is_nearly_whole(const struct change_test *test, struct weight_pair weights)
{
    return !test->shares && weights.before >= (1 - LEAST_CONTROL_SHARE) * test->whole.before &&
           weights.after >= (1 - LEAST_CONTROL_SHARE) * test->whole.after;
}

enum verdict significance_judge(const struct change_test *test, struct weight_pair weights)
{
    double difference = excess(weights, 1);
    if (is_nearly_whole(test, weights)) {
        if (difference <= test->whole_deviations * significance_standard_error(test, weights))
            return VERDICT_NO_CHANGE;
        if (test->whole_verdict != VERDICT_NO_CHANGE && direction(weights) == direction(test->whole))
            return test->whole_verdict;
    }
    bool moved = difference > significance_noise(test, weights);
    if (test->drift == 0)
        return moved ? direction(weights) : VERDICT_NO_CHANGE;
    if (moved && exceeds_drift(test, weights, test->control != 0 ? test->noise : 0))
        return direction(weights);
    if (test->control == 0)
        return moved ? VERDICT_WITHIN_DRIFT : VERDICT_NO_CHANGE;

    /*
     * Either the machine moved the control, or the control's own code changed. A change must hold both ways, or making
     * most of a program faster would make the rest of it look slower.
     */
    double past_control = excess(weights, test->control);
    if (past_control > control_margin(test, weights, fmax(test->noise, test->scatter)) &&
        difference > margin(test, weights, 1, fmin(test->noise, fabs(log(test->control)))))
        return direction(weights);
    return moved || fabs(past_control) > control_margin(test, weights, test->noise) ? VERDICT_WITHIN_DRIFT
                                                                                    : VERDICT_NO_CHANGE;
}

enum verdict significance_judge_path(const struct change_test *test, struct weight_pair weights, enum verdict total,
                                     enum verdict self)
{
    enum verdict own = significance_judge(test, weights), known = verdict_is_change(total) ? total : self;
    if (verdict_is_change(own) || !verdict_is_change(known))
        return own;
    struct change_test lenient = *test;
    lenient.deviations = 0;
    /* A change in self is diluted by the callees. */
    if (known != total)
        lenient.noise = lenient.scatter = 0;
    return significance_judge(&lenient, weights) == known ? known : own;
}
