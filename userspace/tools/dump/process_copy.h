/* All that is copied from a process while it is paused. Walking and naming wait until it runs again. */
#pragma once

#include "userspace/heap/census.h"
#include "userspace/heap/thread_copy.h"
#include "userspace/system/pause.h"
#include "userspace/tools/dump/held_heap.h"

struct copied_os_thread {
    struct paused_thread paused;
    uint64_t stack_address;
    struct buffer stack;
};

struct copied_thread {
    struct thread_copy copy;
    pid_t os_thread;         /* that runs it or makes its call, or 0 */
    VEC(char *) annotations; /* the text of each annotation frame, or NULL; innermost first */
};

struct process_copy {
    struct census *census;
    uint64_t code_start, code_end; /* the runtime's, where annotation frames point */
    enum census_result result;
    uint64_t collections; /* that had ended when the copy began */
    VEC(struct copied_thread) threads;
    VEC(struct copied_os_thread) os_threads;
    struct map hosts; /* by thread: the OS thread that works for it */
    struct held_heap held;
    bool threads_pending; /* they are still to be read from `held` */
};

/* Does before a pause what would lengthen it. */
void process_copy_prepare(struct process_copy *copied);
/* For pause_and_look. Each pause replaces what the copy held. */
struct pause_observer process_copy_observer(struct process_copy *copied);
/* After a pause, and before `result` or `threads` is used. */
void process_copy_finish(struct process_copy *copied);
void process_copy_deinit(struct process_copy *copied);
