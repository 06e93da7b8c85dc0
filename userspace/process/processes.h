/* The processes that are known, each as it was at the time of the sample being processed. */
#pragma once

#include "userspace/model/model.h"
#include "userspace/process/change.h"
#include "userspace/recorder/allocated.h"
#include "userspace/sources/alloc/ledger.h"
#include "userspace/sources/wall/debts.h"

enum {
    MAX_PROCESSES = 32768
};

/* The stack of an OS thread's previous sample, root first, with the locations that its addresses became. */
struct previous_stack {
    address_list addresses;
    VEC(uint32_t) locations;
    uint64_t validity; /* the segment and the mappings under which that holds */
};

enum {
    PREVIOUS_STACKS = 8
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
    uint64_t exit_ns;       /* or 0 */

    struct runtime runtime;
    uint32_t examined_changes; /* space.changes + 1 when `runtime` was found */
    bool examined_thoroughly;
    struct process_verdict verdict; /* as BPF last got it */

    bool sampled;
    uint64_t sampled_ns;                /* of its latest sample */
    uint32_t recording_id, recorded_in; /* the id holds for that segment; 0 when it has to be recorded again */
    struct allocated allocated;
    struct alloc_ledger ledger;
    struct wall_debts wall;
    struct previous_stack previous[PREVIOUS_STACKS];
    address_list gc_caller; /* innermost first: what began the latest collection that was sampled */
    uint64_t gc_caller_ns;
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
    bool only_haskell; /* keep only selected GHC programs and their descendants */
    /* Called before a process is forgotten. */
    void (*retire)(void *context, struct process *process);
    void *context;
};

void processes_deinit(struct processes *processes);
/* Takes over what the change holds. */
void processes_apply(struct processes *processes, struct change *change);
/* Forgets the processes that ended a while ago. */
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
/* Settles process->identity_ns, so that every recording of a process agrees on it. */
void process_identify(struct process *process);
/* Its strings are the process's own. */
struct recording_process process_describe(const struct process *process);
