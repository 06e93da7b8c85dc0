/* The unwind rule at any address of one file, from the best evidence there is. Runs inside the symbolizer's process. */
#pragma once

#include "symbolize/rts/rts_code.h"

struct rule_finder;

/* Cheap: tables are read when first needed. `rts` is NULL without a runtime; it and `image` must outlive the finder. */
struct rule_finder *rule_finder_create(const struct image *image, bool haskell, const struct rts_code *rts);
void rule_finder_destroy(struct rule_finder *finder);
void rule_finder_find(struct rule_finder *finder, uint64_t address, struct unwind_rule *rule);
