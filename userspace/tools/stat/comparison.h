/* Did it change? Each metric of a program against the same metric of another, with a verdict, and limits for CI. */
#pragma once

#include "userspace/profile/verdict.h"
#include "userspace/tools/stat/results.h"
#include "userspace/tools/stat/statistics.h"

/* How far times measured on separate occasions wander, which the runs of one occasion cannot show. */
#define DEFAULT_DRIFT_PERCENT 3.0

struct metric_change {
    const char *metric;
    struct value_summary before, after; /* unset in a geometric mean */
    size_t program_count;               /* set only in a geometric mean */
    struct ratio ratio;
    enum verdict verdict;
    bool limited, above_limit; /* a limit names it; it is past that limit */
};

typedef VEC(struct metric_change) metric_change_list;

struct program_pair {
    const char *before, *after;
    metric_change_list changes;
};

/* Borrows its names from the results. A zeroed one is empty. */
struct result_comparison {
    bool interleaved;
    double drift_percent;
    VEC(struct program_pair) pairs;
    metric_change_list geometric_means;
    VEC(char *) notes; /* what was left out, and the parameters that differ */
};

struct limit {
    const char *metric; /* not terminated */
    int metric_length;
    double percent;
};

typedef VEC(struct limit) limit_list;

/* Compares each program with the first. Their runs were made in rounds, so they pair up. */
void comparison_of_rounds(const struct results *results, struct result_comparison *comparison);
/* Pairs programs by name, or the only program of each side. */
MUST_CHECK struct error *comparison_of_files(const struct results *before, const struct results *after,
                                             double drift_percent, struct result_comparison *comparison);
void comparison_deinit(struct result_comparison *comparison);

/* Adds METRIC=PERCENT, which must outlive the list. */
MUST_CHECK struct error *limit_parse(const char *text, limit_list *limits);
/*
 * Marks, and reports through `breaches`, each detected rise that is larger than its limit. It is an error if a limit
 * names no metric, or one with too few runs to judge: a check that cannot fail must not pass.
 */
MUST_CHECK struct error *comparison_apply_limits(struct result_comparison *comparison, const limit_list *limits,
                                                 const struct warnings *breaches, enum limit_outcome *outcome);
