/* -e pause: each collection, and who kept it waiting. Its probes are put in with those of -e alloc. */
#pragma once

#include "userspace/recorder/source.h"

extern const struct source_kind pause_source;
