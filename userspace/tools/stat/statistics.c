#include "userspace/tools/stat/statistics.h"

#include <math.h>

enum {
    MAX_STEPS = 500
};

/* The regularised incomplete beta function by its continued fraction, which is quick for x below a / (a + b). */
static double incomplete_beta(double a, double b, double x)
{
    double numerator = 1, denominator = 0, fraction = 1;
    for (int step = 1; step < MAX_STEPS; step++) {
        double m = floor(step / 2.0);
        double term = step % 2 ? -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
                               : m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        denominator = 1 / (1 + term * denominator);
        numerator = 1 + term / numerator;
        fraction *= numerator * denominator;
        if (fabs(numerator * denominator - 1) < 1e-15)
            break;
    }
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / (a * fraction);
}

/* The tail is convex, so Newton's method climbs to the answer from any t below it. */
double statistics_critical_t(double degrees_of_freedom)
{
    double n = degrees_of_freedom, t = 2;
    for (int step = 0; step < MAX_STEPS; step++) {
        double tails = incomplete_beta(n / 2, 0.5, n / (n + t * t));
        double density = exp(lgamma((n + 1) / 2) - lgamma(n / 2) - (n + 1) / 2 * log1p(t * t / n)) / sqrt(n * M_PI);
        double advance = (tails - (1 - CONFIDENCE)) / (2 * density);
        t += advance;
        if (advance < 1e-10)
            break;
    }
    return t;
}

/* Works from the first value, so that equal values give exactly themselves. */
static double mean_of(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] - values[0];
    return values[0] + sum / (double)count;
}

/* Of the two means, not of single values. */
static double covariance_of_means(const double *x, const double *y, size_t count)
{
    double x_mean = mean_of(x, count), y_mean = mean_of(y, count), sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (x[i] - x_mean) * (y[i] - y_mean);
    return sum / (double)(count - 1) / (double)count;
}

struct value_summary statistics_summarize(const double *values, size_t count)
{
    struct value_summary summary = {count, mean_of(values, count), NAN, values[0], values[0], NAN};
    for (size_t i = 0; i < count; i++) {
        summary.least = fmin(summary.least, values[i]);
        summary.most = fmax(summary.most, values[i]);
    }
    if (count > 1) {
        double variance = covariance_of_means(values, values, count);
        summary.deviation = sqrt(variance * (double)count);
        summary.margin = variance > 0 ? statistics_critical_t((double)count - 1) * sqrt(variance) : 0;
    }
    return summary;
}

/* Satterthwaite's, for a sum of variances. `squares` sums each variance's square over its degrees of freedom. */
static double pooled_freedom(double variance, double squares)
{
    return squares > 0 ? fmax(variance * variance / squares, 1) : 1;
}

struct ratio statistics_ratio(const double *before, size_t before_count, const double *after, size_t after_count,
                              bool paired)
{
    double b = mean_of(before, before_count), a = mean_of(after, after_count);
    struct ratio ratio = {.value = a == b ? 1 : NAN, .low = NAN, .high = NAN, .log_variance = NAN};
    if (b > 0)
        ratio.value = a / b;
    if (before_count < 2 || after_count < 2)
        return ratio;
    double vb = covariance_of_means(before, before, before_count), va = covariance_of_means(after, after, after_count);
    double shared = paired ? covariance_of_means(before, after, before_count) : 0;
    double free_b = (double)before_count - 1, free_a = (double)after_count - 1;
    double freedom = paired ? free_b : pooled_freedom(va + vb, va * va / free_a + vb * vb / free_b);
    double t2 = va + vb > 0 ? pow(statistics_critical_t(freedom), 2) : 0;
    if ((a - b) * (a - b) > t2 * fmax(va + vb - 2 * shared, 0))
        ratio.direction = a > b ? 1 : -1;
    /* The bounds solve (a - r b)^2 = t^2 Var(a - r b). There are none if `before` cannot be told from 0. */
    double spread = fmax(a * a * vb - 2 * a * b * shared + b * b * va, 0), leading = b * b - t2 * vb;
    if (va + vb == 0) {
        ratio.low = ratio.high = ratio.value;
    } else if (b > 0 && leading > 0) {
        double root = sqrt(fmax(t2 * spread - t2 * t2 * (va * vb - shared * shared), 0));
        ratio.low = (a * b - t2 * shared - root) / leading;
        ratio.high = (a * b - t2 * shared + root) / leading;
        if (a >= 0)
            ratio.low = fmax(ratio.low, 0);
    }
    if (a > 0 && b > 0) {
        double squares = pow(va / (a * a), 2) / free_a + pow(vb / (b * b), 2) / free_b;
        ratio.log_variance = spread / (a * a * b * b);
        ratio.log_freedom = paired ? free_b : pooled_freedom(ratio.log_variance, squares);
    }
    return ratio;
}

struct ratio statistics_geometric_mean(const struct ratio *ratios, size_t count)
{
    double logs = 0, variance = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        logs += log(ratios[i].value);
        variance += ratios[i].log_variance;
        squares += ratios[i].log_variance * ratios[i].log_variance / ratios[i].log_freedom;
    }
    struct ratio mean = {.value = exp(logs / (double)count), .low = NAN, .high = NAN, .log_variance = NAN};
    if (!isfinite(variance))
        return mean;
    mean.log_freedom = pooled_freedom(variance, squares);
    double margin = statistics_critical_t(mean.log_freedom) * sqrt(variance) / (double)count;
    mean.low = mean.value * exp(-margin);
    mean.high = mean.value * exp(margin);
    mean.direction = (mean.low > 1) - (mean.high < 1);
    return mean;
}
