/*
 * The sampler seam. A sampler yields snapshots of the target's threads, and the changes to its processes, in batches.
 * Nothing after it knows how they were taken. An implementation starts its own struct with a struct sampler.
 */
#pragma once

#include "base/buffer.h"
#include "bpf/protocol.h"
#include "userspace/model/model.h"
#include "userspace/process/change.h"
#include "userspace/recorder/stop_watcher.h"

struct batch {
    struct buffer records; /* end to end; each starts with its length */
    change_list changes;   /* at least all those that came before any of the records */
    uint64_t watermark_ns; /* no record older than this is still to come */
    struct batch *next;
};

/* Is told of each newly mapped file at once, on the sampler's thread, until the sampler stops. */
struct mapping_watcher {
    void (*see)(void *context, const struct change *change);
    void *context;
};

struct sampler {
    /* Starts its thread, which inherits the caller's privileges: give those up first. */
    struct error *(*start)(struct sampler *sampler);
    /* What was taken until then can be had from `take` when this returns. */
    void (*stop)(struct sampler *sampler);
    void (*destroy)(struct sampler *sampler);
    bool holds_threads; /* so it must be stopped before ghcprof is. It can be started again */

    /* The oldest batch, or NULL. Give it back with `recycle`, which discards any changes left in it. */
    struct batch *(*take)(struct sampler *sampler);
    void (*recycle)(struct sampler *sampler, struct batch *batch);
    /* Adds the losses and the CPU time since the previous call. */
    void (*count)(struct sampler *sampler, struct recording_counters *counters);
    /* For a target that does not span the CPUs: whether any thread of it, or of its descendants, is left. */
    bool (*has_threads)(struct sampler *sampler);

    /* Passes on what is now known of a process, which makes its later samples cheaper. */
    void (*hint)(struct sampler *sampler, const struct process_key *key, const struct process_hint *hint);
    /* Passes on the constructors of a ghc, as in bpf/compiler_constructors.h. NULL if it has no use for them. */
    void (*teach)(struct sampler *sampler, const uint64_t *constructors, size_t count);
    /* NULL unless probes can be attached. */
    void (*watch_mappings)(struct sampler *sampler, struct mapping_watcher watcher);
    /* NULL unless it stops threads. The watcher must last until the sampler has stopped. */
    void (*watch_stops)(struct sampler *sampler, struct stop_watcher watcher);
    /* The kernel function that holds `address`, or NULL. It lasts until the next call. */
    const char *(*kernel_name)(struct sampler *sampler, uint64_t address);

    int ready_fd; /* once it has started: readable when `take` may have a batch */
};

/* Both samplers copy with the code in bpf/. This gives it the sizes and the layouts. */
struct sampler_settings sampler_settings_for(uint32_t stack_bytes);
/* Puts constructors into that code's table of TAUGHT_CONSTRUCTORS. */
void sampler_add_constructors(__u64 *taught, const uint64_t *constructors, size_t count);
