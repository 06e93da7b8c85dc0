/* Where a process has the user's own code, which tells a sampler how soon it may stop looking for a sample's owner. */
#pragma once

#include "bpf/protocol.h"
#include "userspace/process/space.h"

/* Sets the hint's fields about own code, from the files that have been read so far. */
void own_code_describe(struct space *space, struct process_hint *hint);
