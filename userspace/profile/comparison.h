/* Two profiles side by side: functions matched by name, and each change told from noise and from drift. */
#pragma once

#include "userspace/profile/significance.h"
#include "userspace/profile/view.h"

#define DEFAULT_NOISE_PERCENT 10
#define DEFAULT_DRIFT_IN_NOISES 3 /* so that --noise alone describes a quieter machine */

struct comparison_options {
    bool normalize;       /* scale BEFORE to the total of AFTER, and so compare shares */
    double noise_percent; /* how much a function's cost varies from run to run */
    double drift_percent; /* the most by which the machine's speed differs between the sides */
};

struct weight_change {
    struct weight_pair weights; /* in the comparison's unit */
    double noise;               /* the largest difference that chance explains on a steady machine */
    enum verdict verdict;
};

struct comparison_row {
    struct view_frame frame; /* from AFTER, unless it vanished */
    struct weight_change self, total;
    double evidence; /* the order of the rows */
};

/* The same function has the same frame name on both sides, but not the same id. */
struct comparison_side {
    struct view *view;
    double scale;              /* brings its weights to the comparison's unit */
    VEC(uint32_t) row_numbers; /* by frame: the row's index plus 1, until the rows are sorted */
};

struct comparison {
    struct comparison_side before, after;
    const struct view *unit_view; /* the results are in its unit: for view_unit and view_weight_text */
    struct comparison_options options;
    struct change_test test;
    struct weight_change total;
    VEC(struct comparison_row) rows; /* changes first, the best supported at the top; then those that drift hides */
    struct strings texts;            /* private */
};

/* The profiles and the queries' strings must outlive the comparison. */
MUST_CHECK struct error *comparison_create(struct profile *before, const struct query *before_query,
                                           struct profile *after, const struct query *after_query,
                                           struct comparison_options options, struct comparison **comparison);
void comparison_destroy(struct comparison *comparison);
DEFINE_SCOPED(struct comparison, comparison_destroy)

/* The stronger of the verdicts on its self and its total. */
enum verdict comparison_row_verdict(const struct comparison_row *row);
/*
 * Whether the total grew by more than `percent`. Between normalized profiles: whether a change gave a function more
 * than that many points of the total.
 */
enum limit_outcome comparison_check_limit(const struct comparison *comparison, double percent);
