/* Turns batches of raw samples into a recording: applies changes in time order, walks each stack, and writes it. */
#pragma once

#include "userspace/process/locations.h"
#include "userspace/recorder/allocated.h"
#include "userspace/recorder/sampler.h"
#include "userspace/recorder/source.h"

enum {
    RECORDER_MAX_SOURCES = 8
};

struct recorder {
    struct recording_writer *writer;
    struct sampler *sampler;
    const struct warnings *warnings;
    VEC(struct event_source *) sources;
    uint64_t period[EVENT_COUNT]; /* of all sources together; 0 for an event that none emits */
    bool retired, own_code_is_named, without_build_tags;
    struct processes processes;
    struct locations locations;
    uint32_t segment;  /* counts from 1 */
    uint64_t start_ns; /* of the first */

    change_list changes; /* sorted; those from `next_change` on are later than every sample so far */
    size_t next_change;
    uint64_t processed_ns; /* the latest watermark */

    struct snapshot snapshot;
    struct stack stack;
    struct work_reader *work_reader; /* NULL until a compiler is met */
    struct map warned_runtimes;
    uint32_t warned_fork_in;   /* the segment that last said that a child lacks its baseline */
    uint64_t unread_programs;  /* that ended before any tick or probe had found their counters */
    struct error *refusal;     /* why the last of those cannot be walked, or NULL */
    bool met_readable_runtime; /* one with tables-next-to-code */

    struct recording_counters counters; /* not yet written */
    uint64_t samples, lost, haskell_samples;
};

struct recorder_options {
    struct recording_sink sink;
    struct file_table *files;
    struct sampler *sampler;
    const struct warnings *warnings;
    bool only_haskell, without_build_tags;
    bool own_code_is_named; /* by --own, so that it may lie anywhere */
    struct selector selector;
};

/* The recorder must not move afterwards. */
void recorder_init(struct recorder *recorder, const struct recorder_options *options);
/* Destroys the sources too, so the sampler must have stopped. */
void recorder_deinit(struct recorder *recorder);
/* Takes over the source. All are added before the first segment. */
void recorder_add_source(struct recorder *recorder, struct event_source *source);
void recorder_stop_sources(struct recorder *recorder);

/* Comes first, and again only straight after a flush. */
void recorder_begin_segment(struct recorder *recorder, const struct recording_segment *segment);
/* Takes the batch's changes. */
void recorder_add_batch(struct recorder *recorder, struct batch *batch);
/*
 * Writes a sample whose stack was walked. `frames` are innermost first; `sample` has all else but the process, the
 * frames and their depth.
 */
void recorder_add_sample(struct recorder *recorder, struct process *process, const address_list *frames,
                         struct recording_sample *sample);
/* Writes what a process's runtime did since the previous call, unless that is nothing. Fills in the time and process.
 */
void recorder_add_runtime(struct recorder *recorder, struct process *process, struct recording_runtime runtime);
/* Both fill in the process. */
void recorder_add_pause(struct recorder *recorder, struct process *process, struct recording_pause pause);
void recorder_add_vitals(struct recorder *recorder, struct process *process, struct recording_vitals vitals);
/* For a source's catch_up: whether the process has become another program by that time. */
bool recorder_execs_by(const struct recorder *recorder, const struct process *process, uint64_t time_ns);
/* What the process's own counters have shown since the recording began. */
const struct allocated *recorder_allocated(struct process *process);
/* The source's own `state_bytes` for this process, zeroed at first. */
void *recorder_source_state(const struct event_source *source, struct process *process);
/* Shows the sources the processes that are known now. Each batch does that too. */
void recorder_show_processes(struct recorder *recorder);
/* Records a process that has no sample yet, if it is a GHC program that is kept. */
void recorder_add_if_haskell(struct recorder *recorder, pid_t pid);
/* Writes the last totals of each process. Only a flush may follow. */
void recorder_retire_all(struct recorder *recorder);
/* Names what is new and hands everything to the sink. */
MUST_CHECK struct error *recorder_flush(struct recorder *recorder);
