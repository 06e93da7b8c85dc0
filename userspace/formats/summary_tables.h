/* The tables in the middle of the summary's screen, and what they share with the paragraphs around them. */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/summary.h"

enum {
    SUMMARY_OTHER_ROWS = 8 /* in a list of anything but functions */
};

#define SUMMARY_LEAST_PERCENT 0.5

struct summary_screen {
    FILE *out;
    const struct summary *summary;
    const struct view *view;
    const struct profile *profile;
    summary_process_ids processes;
    bool brief;         /* it is to fit one screen: short tables, and only those that say something */
    size_t brief_rows;  /* of each such table */
    struct buffer line; /* the paragraph so far */
};

double summary_percent(const struct summary_screen *screen, uint64_t weight);
/* How many rows a table may have: `usual`, or fewer on a brief screen, unless --limit says otherwise. */
size_t summary_row_limit(const struct summary_screen *screen, size_t usual);
/* What the view's event counts, such as "time". */
const char *summary_weight_word(const struct summary_screen *screen);
/* Whether the program has labelled threads that did a real part of the work. */
bool summary_has_labels(const struct summary_screen *screen);
/* Where most of the work is not compiling, as in ghci or cabal run, one screen has only a line for the build. */
bool summary_omits_build(const struct summary_screen *screen);
bool summary_shows_build(const struct summary_screen *screen);
/* The one screen of a build without plugins has no room for the functions of ghc and the linker. */
bool summary_omits_compiler(const struct summary_screen *screen);
void summary_tables_print(const struct summary_screen *screen);
