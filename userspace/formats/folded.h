/* Writes folded stacks: one line a stack, root first. */
#pragma once

#include "userspace/profile/comparison.h"

MUST_CHECK struct error *folded_render(const struct profile *profile, const struct query *query, FILE *out);
/* "stack BEFORE AFTER", as flamegraph.pl reads it. */
MUST_CHECK struct error *comparison_write_folded(const struct comparison *comparison, FILE *out);
