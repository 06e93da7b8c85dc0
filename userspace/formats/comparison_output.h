/* A comparison in words: as a table for a terminal, as Markdown and as JSON. */
#pragma once

#include "userspace/profile/comparison.h"

/* The total and its verdict, which head tables and pictures alike. The caller frees it. */
char *comparison_total_text(const struct comparison *comparison);
/* "significant", "cannot tell" or "within noise". */
const char *comparison_verdict_text(enum verdict verdict);

MUST_CHECK struct error *comparison_write_text(const struct comparison *comparison, FILE *out);
MUST_CHECK struct error *comparison_write_markdown(const struct comparison *comparison, FILE *out);
MUST_CHECK struct error *comparison_write_json(const struct comparison *comparison, FILE *out);
