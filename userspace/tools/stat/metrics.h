/* What ghcprof knows about a metric from its label: a short name, its unit, and how it varies from run to run. */
#pragma once

#include <stdbool.h>

enum metric_unit {
    METRIC_COUNT,
    METRIC_SECONDS,
    METRIC_MILLISECONDS,
    METRIC_BYTES,
};

struct metric_traits {
    const char *name; /* for people; may point into the label */
    enum metric_unit unit;
    bool principal; /* shown without being asked for */
    bool drifts;    /* follows the state of the machine, as time does */
    bool repeats;   /* nearly the same in each run, so that one run says something */
};

/* `metric` is a series' metric. */
struct metric_traits metric_traits(const char *metric);
/* Whether `word` names the metric: by its short name, or by the last parts of its label. */
bool metric_matches(const char *metric, const char *word);
