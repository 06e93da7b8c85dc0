/* The static flame graph: an SVG without scripts, with the root at the top. docs/viewer.md describes it. */
#pragma once

#include "userspace/profile/comparison.h"

MUST_CHECK struct error *svg_render(const struct profile *profile, const struct query *query, FILE *out);
MUST_CHECK struct error *svg_render_comparison(const struct comparison *comparison, FILE *out);
