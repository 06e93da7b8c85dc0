/* Where a runtime keeps its statistics, which it gives no symbol. */
#pragma once

#include "symbolize/rts/rts_code.h"

/* The address in the file, or 0 unless exactly one fits. */
uint64_t rts_find_statistics(const struct rts_code *code);
