/* The processes that are known, each as it was at the time of the sample being processed. */
#pragma once

#include "bpf/protocol.h"
#include "userspace/model/model.h"
#include "userspace/process/change.h"

enum {
    PROCESSES_EXIT_GRACE_MS = 1500, /* its last totals are written this long after a process ends */
    MAX_PROCESSES = 32768
};

/* One program run by one process. */
struct process {
    pid_t pid, parent_pid;
    uint64_t start_ns;    /* of the fork or exec, or when it was found */
    uint64_t identity_ns; /* its start in recordings; 0 until it is in one */
    char *name;
    struct process_details *details; /* or NULL */
    struct space space;
    struct process_key key; /* zero until its first sample */
    bool from_exec;         /* its exec was seen, so its runtime's counters began at zero while we watched */
    bool stale;             /* changes may have been missed */
    bool under_selected;    /* it descends from a selected GHC program */
    uint64_t exit_ns;       /* of its last thread; 0 for as long as it may be running */

    bool main_thread_ended;           /* so the exit of any thread may be its end */
    uint32_t exits_since_main_thread; /* that it has outlived; each may have taken along what was attached to it */
    bool may_be_replaced;             /* changes were lost, and an exec may be among them */
    uint64_t check_ns;                /* from when to ask /proc about it, as no change may tell of its end; or 0 */

    struct runtime runtime;
    uint32_t examined_changes; /* space.changes + 1 when `runtime` was found */
    bool examined_thoroughly;

    uint32_t recorded_in;              /* the segment that has its description; 0 once that is out of date */
    struct recorded_process *recorded; /* the recorder's, which `release` frees; or NULL */
};

/* Says whether a GHC program is wanted. */
struct selector {
    bool (*wants)(void *context, const struct recording_process *process); /* NULL wants every one */
    void *context;
};

struct processes {
    struct map by_pid;
    struct file_table *files;
    struct selector selector;
    char *cgroup;      /* the path of the target's, which the table owns; or NULL */
    bool only_haskell; /* keep only selected GHC programs and their descendants */
    uint64_t swept_ns;
    bool may_lack_some; /* changes were lost, so the owner should get each of its target's processes, and clear this */
    /* Called before a process is forgotten. */
    void (*retire)(void *context, struct process *process);
    /* Called before a process whose `recorded` is set is freed, also by processes_deinit. */
    void (*release)(void *context, struct process *process);
    void *context;
};

void processes_deinit(struct processes *processes);
/* Takes over what the change holds. */
void processes_apply(struct processes *processes, struct change *change);
/* Forgets the processes that ended a while ago, and makes up for lost changes. All up to `now_ns` were applied. */
void processes_sweep(struct processes *processes, uint64_t now_ns);
#define PROCESSES_FOR_EACH(slot, processes) MAP_FOR_EACH (slot, &(processes)->by_pid)

/* NULL if it is not known. */
struct process *processes_find(const struct processes *processes, pid_t pid);
/* The process, from /proc if it is not known yet. NULL past MAX_PROCESSES. */
struct process *processes_get(struct processes *processes, pid_t pid);
/* The same for a sample's process, whose key may show that the PID now stands for another program. */
struct process *processes_get_sampled(struct processes *processes, const struct record_header *header);
/* Brings process->runtime up to date. `thorough` is for a process known to run Haskell. */
void process_examine(struct process *process, bool thorough);
bool processes_keep(const struct processes *processes, struct process *process);
/*
 * The table of a cgroup holds outsiders too, as any may be moved in. They give no ticks, but whatever acts on a process
 * without a tick must ask this first. Any thread may.
 */
bool processes_target_holds(const struct processes *processes, pid_t pid);
/* Settles process->identity_ns, so that every recording of a process agrees on it. */
void process_identify(struct process *process);
/* Its strings are the process's own. */
struct recording_process process_describe(const struct process *process);
