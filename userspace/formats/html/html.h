/* The viewer: one offline HTML file that holds its script and the profile. docs/viewer.md describes it. */
#pragma once

#include "userspace/profile/comparison.h"

/* Holds every recorded event, and opens on the query's. */
MUST_CHECK struct error *html_render(const struct profile *profile, const struct query *query, FILE *out);
MUST_CHECK struct error *html_render_comparison(const struct comparison *comparison, FILE *out);
