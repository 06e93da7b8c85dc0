/* -e cpu: each tick of the CPU timers is a sample. */
#pragma once

#include "userspace/recorder/source.h"

extern const struct source_kind cpu_source;
