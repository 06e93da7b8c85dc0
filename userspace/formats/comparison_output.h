/* A comparison in words: as a table for a terminal, as Markdown and as JSON. */
#pragma once

#include "userspace/profile/comparison.h"

MUST_CHECK struct error *comparison_write_text(const struct comparison *comparison, FILE *out);
MUST_CHECK struct error *comparison_write_markdown(const struct comparison *comparison, FILE *out);
MUST_CHECK struct error *comparison_write_json(const struct comparison *comparison, FILE *out);
