/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the programs of -e pause tell userspace. docs/pauses.md has the method. */
#pragma once

#include "bpf/protocol.h"

/* The `detail` of a SECTION_PAUSE. PAUSE_ASLEEP comes with a stack, and the others with a struct pause_times. */
enum pause_step {
    PAUSE_NO_STEP,
    PAUSE_REQUESTED, /* a thread wants a collection; of several at once, one will lead it */
    PAUSE_ENDED,
    PAUSE_ASLEEP, /* an OS thread sleeps in the kernel, and may keep its capability meanwhile */
    PAUSE_AWAKE,
};

/* The record's own time is the end. */
struct pause_times {
    __u64 requested_ns; /* 0 without threads, where there is nobody to wait for */
    __u64 collecting_ns;
    __u32 generation, padding;
};
_Static_assert(sizeof(struct pause_times) == 24, "shared with BPF");
