/*
 * Tells a change in a weight from sampling error, from run-to-run noise and from the drift of the machine's speed.
 * Tables, pictures and the exit status all ask here, so they agree. The page's significance.js has the same rule.
 */
#pragma once

#include "userspace/profile/verdict.h"

#include <stddef.h>

/* Of the total: a smaller part of the program says too little of the machine's speed. */
#define LEAST_CONTROL_SHARE 0.1

struct weight_pair {
    double before, after;
};

/* Fractions are of the weight before. */
struct change_test {
    struct weight_pair sample; /* the weight of one sample; 0 if the weights are exact */
    struct weight_pair whole;
    enum verdict whole_verdict;
    double deviations;       /* how many standard errors sampling may account for */
    double whole_deviations; /* fewer, as there is one total and there are many functions */
    double noise;            /* the fraction by which a function's cost varies from run to run */
    double scatter;          /* the same, as far as these two profiles show it */
    double drift;            /* the most by which the machine's speed moves; 0 if it does not matter */
    double control; /* after / before in the part that did not change; 0 if there is none, or it is past drift */
    double control_variance; /* of its logarithm */
    bool shares;             /* the totals were made equal */
};

/* The standard errors that, of so many tests, any one exceeds by chance in 1 comparison of 200. */
double significance_deviations(size_t tests);
/* Makes this part of the program the control, if it can be one. */
void significance_set_control(struct change_test *test, struct weight_pair part);
/* Sets whole_verdict. `unchanged` is the part of the program outside the functions that changed. */
void significance_judge_whole(struct change_test *test, struct weight_pair unchanged);

/* The largest difference that chance explains on a steady machine. */
double significance_noise(const struct change_test *test, struct weight_pair weights);
double significance_whole_noise(const struct change_test *test);
double significance_standard_error(const struct change_test *test, struct weight_pair weights);
enum verdict significance_judge(const struct change_test *test, struct weight_pair weights);
/*
 * For one call path of a function whose total and self have these verdicts. A function that changed may be spread over
 * paths that each have too few samples to show it, and must not be drawn as if it had not.
 */
enum verdict significance_judge_path(const struct change_test *test, struct weight_pair weights, enum verdict total,
                                     enum verdict self);
