/* The source lines on which samples fell, with the text of the hottest. A zeroed table is empty. */
#pragma once

#include "userspace/formats/flame/graph.h"

enum {
    HOT_LINES_MAX_TEXTS = 500,
    HOT_LINES_MAX_TEXT_BYTES = 200,
};

struct quoted_line {
    uint32_t function;
    const struct recording_location *location; /* one on this line */
    uint32_t process;                          /* one that ran it */
    double share;
    char *text; /* or NULL */
};

struct hot_lines {
    VEC(struct quoted_line) lines;

    /* Private. */
    struct strings keys;
    struct map by_location;
};

/* The index of the sample's line, or -1 if it has none. All samples come from one profile. */
int64_t hot_lines_add(struct hot_lines *lines, const struct view *view, const struct profile_sample *sample,
                      struct graph_place place);
/* Fills in the text of the hottest lines, from those source files that are safe to put in a page. */
void hot_lines_read_text(struct hot_lines *lines, const struct profile *profile);
void hot_lines_deinit(struct hot_lines *lines);
