/* The source lines on which samples fell, with the text around the hottest. A zeroed table is empty. */
#pragma once

#include "userspace/formats/flame/graph.h"

enum {
    HOT_LINES_MAX_QUOTED = 500,
    HOT_LINES_AROUND = 3,
    HOT_LINES_MAX_TEXT_BYTES = 2000,
};

struct sampled_line {
    uint32_t function; /* RECORDING_NONE for a line that ghc was compiling */
    uint32_t file, number;
    bool inferred;
    double share;
};

struct quoted_line {
    uint32_t number;
    char *text;
};

struct hot_file {
    const char *path;
    const struct recording_location *location; /* one in the binary that names it */
    uint32_t process;                          /* one that ran it */
    uint64_t compiled_ns;                      /* when ghc was first seen compiling it, or 0 */
    VEC(struct quoted_line) quoted;            /* in order */
};

struct hot_lines {
    VEC(struct sampled_line) lines;
    VEC(struct hot_file) files;

    /* Private. */
    struct strings keys;
    struct map file_index, line_index, by_location, by_tags;
};

/*
 * The index of the line of one frame of the sample, or -1 if it has none. An owner without a frame has the line of its
 * definition. All samples come from one profile.
 */
int64_t hot_lines_add(struct hot_lines *lines, const struct graph *graph, struct view *view,
                      const struct profile_sample *sample, struct graph_frame frame);
/* The same for the line that ghc was compiling. */
int64_t hot_lines_add_compiled(struct hot_lines *lines, struct view *view, const struct profile_sample *sample);
/* Quotes the hottest lines and those around them, from those source files that are safe to put in a page. */
void hot_lines_read_text(struct hot_lines *lines, const struct profile *profile);
void hot_lines_deinit(struct hot_lines *lines);
