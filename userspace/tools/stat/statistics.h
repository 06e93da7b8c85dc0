/* Means, and the ratio of two means, with confidence intervals. NAN stands for what the values cannot give. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A comparison has many rows. At 95%, one in twenty of them would show a change that is not there. */
#define CONFIDENCE 0.99

struct value_summary {
    size_t count;
    double mean, deviation, least, most;
    double margin; /* half of the mean's confidence interval */
};

struct ratio {
    double value, low, high;          /* after / before */
    int direction;                    /* 1 or -1 if the difference is significant, or 0 */
    double log_variance, log_freedom; /* of the logarithm of `value`, and that estimate's degrees of freedom */
};

/* The t for which Student's distribution has the share CONFIDENCE between -t and t. */
double statistics_critical_t(double degrees_of_freedom);
/* `count` is at least 1. */
struct value_summary statistics_summarize(const double *values, size_t count);
/*
 * Fieller's interval, which leaves out 1 exactly when the t test finds a difference: the paired test if `paired`, for
 * which the counts must be equal, and otherwise Welch's.
 */
struct ratio statistics_ratio(const double *before, size_t before_count, const double *after, size_t after_count,
                              bool paired);
/* The ratios are independent and above 0. The interval covers their noise, and not the choice of programs. */
struct ratio statistics_geometric_mean(const struct ratio *ratios, size_t count);
