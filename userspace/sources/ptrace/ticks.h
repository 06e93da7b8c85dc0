/* One tick of the ptrace sampler: each thread of the target that is running is asked to stop. */
#pragma once

#include "userspace/sources/ptrace/stops.h"

void ticks_take(struct stops *stops, uint64_t due_ns);
