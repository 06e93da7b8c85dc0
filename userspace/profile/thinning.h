/* Loading a recording that is larger than a picture needs. */
#pragma once

#include "userspace/profile/profile.h"

/*
 * Adds a random one in `factor` of the samples, each with `factor` times its weight, and a note that says so. Counts of
 * calls, and all that is not a sample, stay exact.
 */
MUST_CHECK struct error *thinning_load(struct profile *profile, FILE *recording, uint64_t factor);
