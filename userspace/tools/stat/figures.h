/* The named numbers that other programs leave in files after a run: the RTS's statistics, and cachegrind's totals. */
#pragma once

#include "base/vec.h"

enum {
    FIGURES_MAX = 4096
};

struct figure {
    char name[64];
    double value;
};

typedef VEC(struct figure) figure_list;

/* What `+RTS --machine-readable -tFILE` wrote. Values that are no finite numbers are left out. */
MUST_CHECK struct error *figures_parse_rts(const char *text, figure_list *figures);
/* Adds the totals of one process's output file to `figures`. */
MUST_CHECK struct error *figures_add_cachegrind(FILE *file, figure_list *figures);
