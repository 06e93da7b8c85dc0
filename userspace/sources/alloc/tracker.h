/*
 * The pipeline's one door to -e alloc and --count: it has processes probed, completes their samples, and reads the
 * totals that the probes keep.
 */
#pragma once

#include "userspace/process/processes.h"
#include "userspace/sources/alloc/attribution.h"
#include "userspace/sources/alloc/options.h"
#include "userspace/sources/bpf/capture.h"

struct tracker;

/* Everything that it points at must outlive the tracker. */
struct tracker_options {
    const struct alloc_options *alloc;
    const struct target *target;
    pid_t held_child;
    struct capture *capture;
    struct file_table *files;
    const struct symbolizer_options *symbolizer;
    const struct warnings *warnings;
};

/* Probes the target's processes, and its command before that starts. Fails for a function that cannot be counted. */
MUST_CHECK struct error *tracker_create(const struct tracker_options *options, struct tracker **tracker);
/* Both accept NULL. Stopping ends the counting; destroying, after the capture has stopped, takes the probes out. */
void tracker_stop(struct tracker *tracker);
void tracker_destroy(struct tracker *tracker);

/* Has a process that is recorded probed, if it is not yet. */
void tracker_notice(struct tracker *tracker, struct process *process);
/* See attribution_complete. */
bool tracker_complete_sample(struct tracker *tracker, const struct attribution_input *input, struct stack *stack,
                             struct recording_sample *sample);

/* What a process did since the previous call. */
struct tracker_news {
    struct recording_runtime runtime; /* without its time and process */
    uint64_t unsampled_bytes;         /* at its end: what no sample stands for */
    struct {
        uint64_t runtime_address, entries;
    } calls[ALLOC_MAX_COUNTED];
};

/* With `last`, the process is forgotten. False if the probes have seen nothing of it. */
bool tracker_take_news(struct tracker *tracker, struct process *process, bool last, struct tracker_news *news);
/* Passes on what went wrong in the background; with `last`, also which functions were never found. */
void tracker_warn(struct tracker *tracker, bool last);
