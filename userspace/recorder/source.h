/*
 * The event-source seam. A source is told of processes, records and ticks, emits samples with recorder_add_sample, and
 * owns its state for each process. An implementation starts its own struct with a struct event_source, and is listed
 * in session/sources.c. Every call comes on the recorder's thread, and any that a source has no use for may be NULL.
 */
#pragma once

#include "userspace/process/processes.h"
#include "userspace/process/target.h"
#include "userspace/recorder/sampling.h"
#include "userspace/unwind/stack.h"

struct recorder;
struct sampler_bpf;

/* A snapshot whose stack has been walked. */
struct walked_snapshot {
    struct process *process;
    const struct snapshot *snapshot;
    const struct rts_layout *layout; /* NULL unless the process has a runtime whose layout is confirmed */
    struct stack *stack;
    uint32_t capability;            /* or RECORDING_NONE */
    struct recording_sample sample; /* as a CPU sample, without its process and frames */
};

struct event_source {
    /* A process that is recorded has a new snapshot, which has yet to be walked, or has just been forked. */
    void (*see_process)(struct event_source *source, struct process *process);
    /* A tick of a CPU timer. The timers run whichever events are wanted. */
    void (*see_tick)(struct event_source *source, const struct walked_snapshot *tick);
    /* A record that is no tick. If it is the source's own, it makes a sample of it, and true has that written. */
    bool (*complete_record)(struct event_source *source, struct walked_snapshot *record);
    /* A record without a stack. */
    void (*see_totals)(struct event_source *source, struct process *process, const struct snapshot *snapshot);
    /* The processes are about to be changed to how they were at this time: emit what came before. */
    void (*catch_up)(struct event_source *source, uint64_t time_ns);
    /* The process table may have new entries. */
    void (*see_processes)(struct event_source *source);
    /* Before each flush, for each process. With `last`, the process or the recording is over. */
    void (*write_totals)(struct event_source *source, struct process *process, bool last);
    /* Before each flush: the time to pass on warnings. With `last`, no call follows but `destroy`. */
    void (*before_flush)(struct event_source *source, bool last);
    /* Ends its sampling, just before the sampler stops. What it has taken is still asked for. */
    void (*stop)(struct event_source *source);
    /* Comes after the sampler has stopped. Never NULL. */
    void (*destroy)(struct event_source *source);

    size_t state_bytes; /* of what recorder_source_state gives */
    void (*deinit_state)(void *state);
    uint64_t period[EVENT_COUNT]; /* the nominal weight of a sample of each event that it emits */

    /* Set by recorder_add_source. */
    struct recorder *recorder;
    size_t index;
};

/* Everything that it points at outlives the source. */
struct source_options {
    const struct sampling *sampling;
    const struct target *target;
    pid_t held_child; /* the target's command, before its exec; or 0 */
    struct recorder *recorder;
    struct sampler_bpf *bpf; /* NULL under the ptrace sampler */
    const struct symbolizer_options *symbolizer;
};

struct source_kind {
    bool (*is_wanted)(const struct sampling *sampling);
    /* The capabilities that it needs beyond the sampler's, as PRIVILEGE bits. May be NULL. */
    uint64_t (*privileges)(const struct sampling *sampling);
    /* The option that asks for what only BPF can do, or NULL. May itself be NULL. */
    const char *(*needs_bpf)(const struct sampling *sampling);
    struct error *(*create)(const struct source_options *options, struct event_source **source);
    bool samples_idle_programs; /* so they are looked for, and do not wait for a first tick */
};
