/* perf's side-band records (fork, exec, mmap, exit), read from a ring on each CPU as changes. */
#pragma once

#include "userspace/process/change.h"

#include <linux/perf_event.h>

struct sideband_ring {
    int cpu, fd;
    struct perf_event_mmap_page *page;
};

struct sideband {
    VEC(struct sideband_ring) rings;
    VEC(int) watchers;
    struct file_table *files;
};

/* Where a perf event counts: a thread and its descendants, a cgroup, or everything. */
struct perf_scope {
    int pid; /* a thread, a cgroup's descriptor, or -1 */
    bool is_cgroup;
    bool from_exec; /* it starts when the thread calls exec */
};

/* Gives a descriptor, or -1 with errno. */
int perf_scope_open(struct perf_scope scope, int cpu, struct perf_event_attr attributes);

MUST_CHECK struct error *sideband_init(struct sideband *sideband, struct file_table *files);
void sideband_deinit(struct sideband *sideband);
/* Reports a scope's changes on one CPU while the descriptor, whose reading is its time enabled, is open. Or -1. */
int sideband_open_watcher(const struct sideband_ring *ring, struct perf_scope scope);
/* Reports the changes of a thread and its descendants from now on. Gives 0 or an errno. */
int sideband_watch(struct sideband *sideband, struct perf_scope scope);
/* Whether any thread that is watched, or that inherited the watch, is left. */
bool sideband_has_threads(const struct sideband *sideband);
/* Appends that changes may have been missed from `since_ns` until now. */
void sideband_add_loss(change_list *changes, uint64_t since_ns);
/* Appends the new changes, in no order. Each mapped file is opened before this returns. */
void sideband_drain(struct sideband *sideband, change_list *changes);
