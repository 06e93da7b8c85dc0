/* What the user can do about code that has no names. */
#pragma once

#include "userspace/report/summary.h"

/* For a package with unnamed samples. The text is static, and equal advice has the same address. */
const char *naming_advice(const struct profile *profile, const struct summary_group *package);
