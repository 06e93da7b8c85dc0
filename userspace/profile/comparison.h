/* Two profiles side by side: functions matched by name, and each change told from sampling noise. */
#pragma once

#include "userspace/profile/view.h"

struct comparison_options {
    bool normalize;       /* scale BEFORE to the total of AFTER, and so compare shares */
    double noise_percent; /* a smaller relative change is never significant */
};

struct weight_change {
    double before, after;  /* in the comparison's unit, scaled */
    double noise;          /* the largest difference that chance explains */
    double sampling_error; /* the standard error of the difference */
    bool significant;
};

struct comparison_row {
    struct view_frame frame; /* from AFTER, unless it vanished */
    struct weight_change self, total;
    double evidence; /* the order of the rows */
};

struct comparison {
    /* The same function has the same frame name in both, but not the same id. */
    struct view *before, *after;
    double before_scale, after_scale; /* multiply each view's weights by these to compare them */
    const struct view *unit_view;     /* the results are in its unit: for view_unit and view_weight_text */
    struct comparison_options options;
    struct weight_change total;
    VEC(struct comparison_row) rows; /* significant changes first, the best supported at the top */
};

/* The profiles and the queries' strings must outlive the comparison. */
MUST_CHECK struct error *comparison_create(struct profile *before, const struct query *before_query,
                                           struct profile *after, const struct query *after_query,
                                           struct comparison_options options, struct comparison **comparison);
void comparison_destroy(struct comparison *comparison);
DEFINE_SCOPED(struct comparison, comparison_destroy)

/*
 * Whether the total grew by more than `percent`, and by more than sampling explains. Between normalized profiles:
 * whether a significant change gave a function more than that many points of the total.
 */
bool comparison_exceeds(const struct comparison *comparison, double percent);

MUST_CHECK struct error *comparison_write_text(const struct comparison *comparison, FILE *out);
MUST_CHECK struct error *comparison_write_markdown(const struct comparison *comparison, FILE *out);
MUST_CHECK struct error *comparison_write_json(const struct comparison *comparison, FILE *out);
/* "stack BEFORE AFTER", as flamegraph.pl reads it. */
MUST_CHECK struct error *comparison_write_folded(const struct comparison *comparison, FILE *out);
