/* The GHC program whose heap is wanted: a running process, or one in a core file. */
#pragma once

#include "userspace/heap/extent.h"
#include "userspace/heap/roots.h"
#include "userspace/process/processes.h"

/* It must not move once it is open. */
struct heap_subject {
    struct processes processes;
    struct process *process;
    struct census census;
    int memory_fd;                  /* /proc/PID/mem or the core file; or -1 */
    struct memory_reader elsewhere; /* reads that descriptor and needs no other right */
    memory_ranges core_ranges;      /* sorted */
    struct process core_process;
};

/* One instant of it. Zeroed is empty. */
struct heap_copy {
    struct heap_subject *subject;
    struct heap_image image;
    struct heap_roots roots;
    uint64_t realtime_ns, pause_ns;
    uint64_t major_collections, generation_bytes; /* by the census of a running process */
    uint64_t heap_resident_bytes, file_resident_bytes, other_resident_bytes;
};

/* The subject needs deinitialising after a failure too. */
MUST_CHECK struct error *heap_subject_open(struct heap_subject *subject, struct file_table *files, pid_t pid);
/* The part of opening that follows once `process` has its mappings. `holder` names it in an error. */
MUST_CHECK struct error *heap_subject_find_runtime(struct heap_subject *subject, const char *holder);
void heap_subject_deinit(struct heap_subject *subject);

/* Makes room for the heap, and maps the code. */
MUST_CHECK struct error *heap_copy_init(struct heap_copy *copy, struct heap_subject *subject,
                                        const memory_ranges *ranges);
void heap_copy_deinit(struct heap_copy *copy);
/* Fails if this machine, or ghcprof's cgroup, cannot spare the memory for the blocks that the image has surveyed. */
MUST_CHECK struct error *heap_copy_check_room(const struct heap_copy *copy);
void heap_copy_count_resident(struct heap_copy *copy, const memory_ranges *ranges);
