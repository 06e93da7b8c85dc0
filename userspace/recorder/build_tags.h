/* Tags the samples of a build with what was being compiled. Private to this folder. */
#pragma once

#include "userspace/recorder/recorder.h"

bool build_tags_is_compiler(struct recorder *recorder, struct process *process);
/* The tags last until the next sample. */
void build_tags_add(struct recorder *recorder, struct walked_snapshot *walked);
