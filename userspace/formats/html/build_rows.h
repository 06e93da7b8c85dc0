/* The rows of a build's tables for the page, and which of them each sample counts for. Zeroed is empty. */
#pragma once

#include "userspace/profile/build_costs.h"

struct page_build_row {
    enum build_table table;
    const char *name;
};

/* For each table, an index into the rows, or -1. */
struct page_build_work {
    int rows[BUILD_TABLE_COUNT];
};

struct page_build {
    VEC(struct page_build_row) rows;
    VEC(struct page_build_work) works;

    /* Private. */
    struct strings names;
    struct map row_index, work_index;
    struct buffer text;
};

/* Gives an index into the works, or -1. It goes by name, so the two sides of a comparison share their rows. */
int page_build_add(struct page_build *build, const struct profile *profile, const struct profile_sample *sample);
void page_build_deinit(struct page_build *build);
