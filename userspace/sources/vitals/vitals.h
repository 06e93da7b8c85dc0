/* The vital signs of each GHC program that is recorded. It emits no samples, and runs for every event. */
#pragma once

#include "userspace/recorder/source.h"

extern const struct source_kind vitals_source;
