/*
 * The whole path from the kernel's ticks to a recording's chunks, shared by record, top and daemon, which differ in
 * their sink. The caller's thread does the walking and naming, inside pipeline_step; the sink is called from there.
 */
#pragma once

#include "userspace/alloc/options.h"
#include "userspace/capture/target.h"
#include "userspace/pipeline/processes.h"
#include "userspace/recording/writer.h"

struct pipeline;

enum {
    PIPELINE_DEFAULT_HZ = 997,
    PIPELINE_MAX_HZ = 50000,
    PIPELINE_DEFAULT_WALL_HZ = 49,
    PIPELINE_MAX_WALL_HZ = 1000,
};

/* What the user chooses about sampling. Zero means the default. */
struct sampling {
    uint32_t frequency_hz;
    uint32_t stack_bytes;
    bool allow_unsafe_kernel;
    enum event first_event;
    bool without_cpu;
    uint32_t wall_hz; /* 0 without -e wall */
    struct alloc_options alloc;
};

/* Everything that it points at must outlive the pipeline. */
struct pipeline_options {
    const struct target *target;
    pid_t held_child; /* the target's command, before its exec; or 0 */
    struct sampling sampling;
    struct selector selector; /* narrows target->everything */
    struct symbolizer_options symbolizer;
    struct recording_sink sink;
    struct warnings warnings; /* they are written into the recording too */
    const char *command_line; /* ghcprof's own */
    const struct recording_label *labels;
    size_t label_count;
    uint64_t segment_ns; /* how long a segment lasts; 0 for the default */
};

struct pipeline_progress {
    uint64_t elapsed_ns, samples, lost;
};

/* The checks that pipeline_create starts with: the kernel, the privileges, the rate, and that the PIDs exist. */
MUST_CHECK struct error *pipeline_check(const struct target *target, const struct sampling *sampling);
/* Starts sampling. */
MUST_CHECK struct error *pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline);
void pipeline_destroy(struct pipeline *pipeline);

/* Records the GHC programs that the target has now. Otherwise a process appears only with its first sample. */
void pipeline_add_idle_programs(struct pipeline *pipeline);

/* Readable, about ten times a second, when pipeline_step has work. */
int pipeline_fd(const struct pipeline *pipeline);
/*
 * Processes what has been sampled, and flushes once a second. An error is the sink's: what it refused is lost, and
 * sampling carries on in a new segment.
 */
MUST_CHECK struct error *pipeline_step(struct pipeline *pipeline);
/* Ends the sampling and flushes the rest. */
MUST_CHECK struct error *pipeline_finish(struct pipeline *pipeline);
struct pipeline_progress pipeline_progress(const struct pipeline *pipeline);
