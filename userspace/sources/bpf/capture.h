/*
 * The BPF sampler. A thread of its own takes samples and process changes from the kernel, and queues them in batches.
 * That thread never waits for parsing: it only copies records and opens files.
 */
#pragma once

#include "userspace/process/target.h"
#include "userspace/recorder/sampler.h"
#include "userspace/sources/bpf/programs.h"

struct capture_options {
    const struct target *target;
    pid_t held_child; /* the target's command, before its exec; or 0 */
    struct programs_options programs;
};

/* Loads the programs and starts the timers. `files` must outlive the sampler. */
MUST_CHECK struct error *capture_create(const struct capture_options *options, struct file_table *files,
                                        struct sampler **sampler);
/* The loaded programs of a sampler from capture_create, for the sources that attach more of them. */
struct sampler_bpf *capture_bpf(struct sampler *sampler);
