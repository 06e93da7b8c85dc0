/* The summary as a screen, within 100 columns. */
#pragma once

#include "userspace/profile/summary.h"

void summary_print(const struct summary *summary, FILE *out);
