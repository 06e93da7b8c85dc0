/*
 * The whole path from the kernel's ticks to a recording's chunks, shared by record, top and daemon, which differ in
 * their sink. The caller's thread does the walking and naming, inside pipeline_step; the sink is called from there.
 */
#pragma once

#include "userspace/process/processes.h"
#include "userspace/process/target.h"
#include "userspace/recorder/sampling.h"
#include "userspace/recording/writer.h"

struct pipeline;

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
    bool unattended;     /* it may be started again in this process, and having nothing to record is normal */
};

struct pipeline_progress {
    uint64_t elapsed_ns, samples, lost, haskell_samples;
    uint64_t processed_ns; /* monotonic; the next flush has every sample from before it */
};

/*
 * The checks that pipeline_create starts with: the kernel, the privileges, the rate, and that the PIDs exist. Settles
 * sampling->sampler.
 */
MUST_CHECK struct error *pipeline_check(const struct target *target, struct sampling *sampling);
/* Starts sampling, and gives up the capabilities that are then not needed. No other thread may exist yet. */
MUST_CHECK struct error *pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline);
void pipeline_destroy(struct pipeline *pipeline);

/* Records the GHC programs that the target has now. Otherwise a process appears only with its first sample. */
void pipeline_add_idle_programs(struct pipeline *pipeline);

/* The table of processes while any descendant of the target is running, else NULL. Not for one that spans the CPUs. */
struct processes *pipeline_processes_left(struct pipeline *pipeline);
/* Call it around a stop of ghcprof itself, which must not take a thread of the target along. */
void pipeline_suspend(struct pipeline *pipeline, bool suspended);
/* Tells the user, and keeps it in the recording. */
void pipeline_warn(struct pipeline *pipeline, const char *message);

/* Readable, about five times a second, when pipeline_step has work. */
int pipeline_fd(const struct pipeline *pipeline);
/*
 * Processes what has been sampled, and flushes once a second. An error is the sink's: what it refused is lost, and
 * sampling carries on in a new segment.
 */
MUST_CHECK struct error *pipeline_step(struct pipeline *pipeline);
/* These flush now; after an error they too carry on in a new segment. */
MUST_CHECK struct error *pipeline_flush(struct pipeline *pipeline);
MUST_CHECK struct error *pipeline_end_segment(struct pipeline *pipeline);
/* Ends the sampling and flushes the rest. */
MUST_CHECK struct error *pipeline_finish(struct pipeline *pipeline);
struct pipeline_progress pipeline_progress(const struct pipeline *pipeline);
