/*
 * -e wall: turns polls into wall-clock samples. A thread that waits has its stack in the heap. A running one has its Sp
 * in a register, so its time goes to the stack of the next CPU tick on its capability. Where a look came late,
 * or not at all, the ticks from that time place the threads that ran, and what nothing shows is [unsampled].
 */
#pragma once

#include "userspace/recorder/source.h"

extern const struct source_kind wall_source;
