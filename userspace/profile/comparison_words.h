/* The phrases of a comparison that tables and pictures share, so that they cannot disagree. */
#pragma once

#include "userspace/profile/comparison.h"

struct units_text comparison_amount_text(const struct comparison *comparison, double amount);
/* A percentage, "new" or "gone". It is empty if neither side has any weight. */
struct units_text comparison_relative_text(const struct weight_change *change);
/* The total and its verdict, which head tables and pictures alike. The caller frees it. */
char *comparison_total_text(const struct comparison *comparison);
/* "significant", "cannot tell" or "within noise". */
const char *comparison_verdict_text(enum verdict verdict);
