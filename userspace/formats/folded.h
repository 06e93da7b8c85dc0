/* Writes folded stacks: one line a stack, root first. */
#pragma once

#include "userspace/profile/query.h"

MUST_CHECK struct error *folded_render(const struct profile *profile, const struct query *query, FILE *out);
