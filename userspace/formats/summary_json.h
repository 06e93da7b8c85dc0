/* The summary as JSON. docs/formats.md promises its fields. */
#pragma once

#include "userspace/profile/summary.h"

MUST_CHECK struct error *summary_write_json(const struct summary *summary, FILE *out);
