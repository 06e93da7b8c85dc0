/*
 * What was measured, as ghc_perf.py keeps it: rows of a label and a number, where a repeat repeats the label. A label
 * is a path that starts with a program's name. The rest of it, such as "run//rts//bytes allocated", is the metric.
 */
#pragma once

#include "base/strings.h"

/* Between the parts of a row's label. No cleaned text holds it, so a part may itself hold "//". */
#define LABEL_SEPARATOR "\x1f"

/* The second part of a label. */
#define PHASE_RUN "run"
#define PHASE_FAILED "failed run"
#define PHASE_PARAM "param" /* then KEY and VALUE; the number means nothing */

enum {
    RESULTS_MAX_LABEL_BYTES = 4096
};

struct result_row {
    const char *label;
    double value;
    uint32_t series;
    uint32_t repeat; /* from 1 */
};

/* Every value of one metric of one program, in the order of the runs. */
struct series {
    const char *program, *metric;
    VEC(double) values;
};

/* A zeroed one is empty. */
struct results {
    struct strings strings;
    VEC(struct result_row) rows;
    VEC(struct series) series;
    VEC(const char *) programs; /* in the order of first appearance */
    struct map series_by_name, series_by_label, known_programs;
    bool from_file; /* then an accent that is stored apart, as macOS does, makes no other series */
};

#define SCOPED_RESULTS SCOPED(results_deinit)

/* Cleans the parts. Fails on a label without a program or a metric, an overlong one, or a number out of range. */
MUST_CHECK struct error *results_add(struct results *results, const char *const *parts, size_t part_count,
                                     double value);
/* The same for a label whose parts are joined by "//". */
MUST_CHECK struct error *results_add_joined(struct results *results, const char *label, double value);
void results_copy_rows(struct results *into, const struct results *from, size_t first_row);
/* NULL if there is none. */
const struct series *results_find(const struct results *results, const char *program, const char *metric);
void results_deinit(struct results *results);

/* The row's label with its parts joined by "//". The caller frees it. */
char *result_row_joined(const struct result_row *row);
/* What follows "PHASE//" in the series' metric, or NULL if it is of another phase. */
const char *series_in_phase(const struct series *series, const char *phase);
