/* A timeline in the Trace Event format, which Perfetto and Chromium read. docs/formats.md lists its tracks. */
#pragma once

#include "userspace/profile/query.h"

MUST_CHECK struct error *trace_render(const struct profile *profile, const struct query *query, FILE *out);
