/* What the user chooses about sampling. */
#pragma once

#include "base/error.h"
#include "userspace/model/model.h"
#include "userspace/recorder/alloc_options.h"

enum {
    PIPELINE_DEFAULT_HZ = 997,
    PIPELINE_DEFAULT_PTRACE_HZ = 199,
    PIPELINE_DEFAULT_PAUSE_HZ = 199, /* the ticks cost far more than the probes, and only name long waits */
    PIPELINE_DEFAULT_ALLOC_HZ = 499, /* the ticks give no samples, and only guide the watchpoints */
    PIPELINE_MAX_HZ = 50000,
    PIPELINE_DEFAULT_WALL_HZ = 49,
    PIPELINE_MAX_WALL_HZ = 1000,
    SAMPLER_DEFAULT_STACK_BYTES = 64 << 10,
    SAMPLER_MIN_STACK_BYTES = 16 << 10,
    SAMPLING_MAX_OWN_NAMES = 32,
};

enum sampler_kind {
    SAMPLER_ANY, /* BPF where it is allowed */
    SAMPLER_BPF,
    SAMPLER_PTRACE,
};

/* Zero means the default. */
struct sampling {
    enum sampler_kind sampler;
    uint32_t frequency_hz;
    uint32_t stack_bytes;
    bool allow_unsafe_kernel, without_closures, without_build_tags;
    enum event first_event;
    uint32_t events;  /* a bit for each; ask sampling_wants */
    uint32_t wall_hz; /* 0 without -e wall */
    struct alloc_options alloc;
    const char *own_names[SAMPLING_MAX_OWN_NAMES]; /* from --own */
    size_t own_name_count;
};

/* Takes a list such as "cpu,alloc". `what` names the option in an error. */
MUST_CHECK struct error *sampling_set_events(struct sampling *sampling, const char *what, const char *list);
MUST_CHECK struct error *sampling_set_sampler(struct sampling *sampling, const char *word);
/* "bpf" or "ptrace", once it has been chosen. */
const char *sampling_sampler_name(const struct sampling *sampling);
bool sampling_wants(const struct sampling *sampling, enum event event);
/* The rate of the CPU timers, which run for any event. */
uint32_t sampling_frequency_hz(const struct sampling *sampling);
uint64_t sampling_period_ns(const struct sampling *sampling);
uint32_t sampling_stack_bytes(const struct sampling *sampling);
