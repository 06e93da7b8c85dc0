/*
 * Samples and process changes, taken from the kernel by a thread of their own and queued in batches. That thread never
 * waits for parsing: it only copies records and opens files.
 */
#pragma once

#include "userspace/model/model.h"
#include "userspace/process/change.h"
#include "userspace/process/target.h"
#include "userspace/sources/bpf/sampler.h"

struct capture;

struct batch {
    struct buffer records; /* end to end; each starts with its length */
    change_list changes;   /* at least all those that came before any of the records */
    uint64_t watermark_ns; /* no record older than this is still to come */
    struct batch *next;
};

struct capture_options {
    const struct target *target;
    pid_t held_child; /* the target's command, before its exec; or 0 */
    struct sampler_options sampler;
};

/* Starts the timers. `files` must outlive the capture. */
MUST_CHECK struct error *capture_create(const struct capture_options *options, struct file_table *files,
                                        struct capture **capture);
/* Starts the thread. */
MUST_CHECK struct error *capture_start(struct capture *capture);
void capture_destroy(struct capture *capture);
/* Ends the sampling. What was taken until then is in the queue when this returns. */
void capture_stop(struct capture *capture);

struct sampler *capture_sampler(const struct capture *capture);
/* Is told of each newly mapped file at once, on the capture's thread, until the capture stops. */
struct mapping_watcher {
    void (*see)(void *context, const struct change *change);
    void *context;
};

void capture_watch_mappings(struct capture *capture, struct mapping_watcher watcher);
/* Readable when capture_take may have a batch. */
int capture_fd(const struct capture *capture);
/* The oldest batch, or NULL. Give it back with capture_recycle, which discards any changes left in it. */
struct batch *capture_take(struct capture *capture);
void capture_recycle(struct capture *capture, struct batch *batch);

/* Adds the losses and the CPU time since the previous call. */
void capture_count(struct capture *capture, struct recording_counters *counters);
