/* What a file is to GHC: whether it holds or needs Haskell code, and its runtime's version, layout and addresses. */
#pragma once

#include "symbolize/rts/rts_code.h"
#include "symbolize/symbolizer.h"

/* Whether it is, or needs, a libHS library. */
bool rts_links_haskell(const struct image *image);
/* Whether it is the runtime's shared library. */
bool rts_is_own_library(const struct image *image);
void rts_describe(const struct rts_code *code, struct rts_info *info);
