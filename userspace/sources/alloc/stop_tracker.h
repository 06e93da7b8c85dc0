/* -e alloc under the ptrace sampler: watchpoints alone, with no probe. */
#pragma once

#include "userspace/recorder/source.h"

struct event_source *stop_tracker_create(const struct source_options *options);
