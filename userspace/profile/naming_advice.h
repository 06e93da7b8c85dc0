/* What the user can do about code that has no names. */
#pragma once

#include "userspace/profile/summary.h"

/* For a package with unnamed samples. The text is static, and equal advice has the same address. */
const char *naming_advice(const struct profile *profile, const struct summary_group *package);

/* Whether it is a package that cabal and stack cannot rebuild, or by default do not. */
bool naming_comes_with_ghc(const char *package);
/* Whether -finfo-table-map is worth advising for this version, which may be "". */
bool naming_has_ipe(const char *ghc_version);
