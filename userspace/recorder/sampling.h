/* What the user chooses about sampling. */
#pragma once

#include "base/error.h"
#include "userspace/model/model.h"
#include "userspace/sources/alloc/options.h"

enum {
    PIPELINE_DEFAULT_HZ = 997,
    PIPELINE_MAX_HZ = 50000,
    PIPELINE_DEFAULT_WALL_HZ = 49,
    PIPELINE_MAX_WALL_HZ = 1000,
};

/* Zero means the default. */
struct sampling {
    uint32_t frequency_hz;
    uint32_t stack_bytes;
    bool allow_unsafe_kernel;
    enum event first_event;
    bool without_cpu;
    uint32_t wall_hz; /* 0 without -e wall */
    struct alloc_options alloc;
};

/* Takes a list such as "cpu,alloc". `what` names the option in an error. */
MUST_CHECK struct error *sampling_set_events(struct sampling *sampling, const char *what, const char *list);
/* The rate of the CPU timers, which run for any event. */
uint32_t sampling_frequency_hz(const struct sampling *sampling);
