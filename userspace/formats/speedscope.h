/* Writes speedscope's format: samples in time order, in a profile for each OS thread, or each part of a --split. */
#pragma once

#include "userspace/profile/query.h"

MUST_CHECK struct error *speedscope_render(const struct profile *profile, const struct query *query, FILE *out);
