/* All that is copied from a process while it is paused. Walking and naming wait until it runs again. */
#pragma once

#include "userspace/heap/census.h"
#include "userspace/heap/thread_copy.h"
#include "userspace/system/pause.h"

struct copied_os_thread {
    struct paused_thread paused;
    uint64_t stack_address;
    struct buffer stack;
};

struct copied_thread {
    struct thread_copy copy;
    uint64_t thread_pointer; /* of the OS thread that runs it or makes its call, or 0 */
    VEC(char *) annotations; /* the text of each annotation frame, or NULL; innermost first */
};

struct process_copy {
    struct census *census;
    uint64_t code_start, code_end; /* the runtime's, where annotation frames point */
    enum census_result result;
    VEC(struct copied_thread) threads;
    VEC(struct copied_os_thread) os_threads;
};

/* For pause_and_look. It replaces what the copy held. */
void process_copy_take(void *copied, const paused_threads *paused);
void process_copy_deinit(struct process_copy *copied);
