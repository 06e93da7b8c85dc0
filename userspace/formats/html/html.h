/* The viewer: one offline HTML file that holds its script and the profile. docs/viewer.md describes it. */
#pragma once

#include "userspace/profile/comparison.h"

/* Holds every recorded event, and opens on the query's. */
MUST_CHECK struct error *html_render(const struct profile *profile, const struct query *query, FILE *out);
MUST_CHECK struct error *html_render_comparison(const struct comparison *comparison, FILE *out);

/* What the daemon was asked for. Its page shows the clock, and can ask for another time. No end is open. */
struct html_window {
    const char *host;
    struct time_range range;
    struct time_range before; /* of a comparison; otherwise zeroed */
};

MUST_CHECK struct error *html_render_window(const struct profile *profile, const struct query *query,
                                            const struct html_window *window, FILE *out);
MUST_CHECK struct error *html_render_window_comparison(const struct comparison *comparison,
                                                       const struct html_window *window, FILE *out);
