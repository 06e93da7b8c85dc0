/*
 * Makes a record of a stopped thread, with the very code that BPF runs on an interrupted one. That code keeps its
 * state in globals, so there is one copier at a time, and one thread at a time may use it.
 */
#pragma once

#include "base/buffer.h"
#include "bpf/protocol.h"
#include "userspace/recorder/sampling.h"
#include "userspace/recorder/stop_watcher.h"
#include "userspace/sources/ptrace/code_cache.h"
#include "userspace/sources/ptrace/stopped_memory.h"

/* What BPF keeps in its maps for one program. Zero it but for the key, and again after an exec. */
struct copier_program {
    struct process_key key;
    uint64_t stack_start, data_start, data_end; /* runtime addresses, as /proc gives them */
    char name[16];
    struct process_hint hint;
    bool has_hint;
    void *known_runtime;
    struct code_cache code;
};

/* The same for one of its threads. Zeroed is ready. */
struct copier_thread {
    void *facts;
    struct block_history history;
};

struct copy_request {
    struct copier_program *program;
    struct copier_thread *thread;
    pid_t tid;
    uint64_t thread_pointer, time_ns, weight;
    struct user_registers registers;
    uint16_t flags;
    const struct watched_allocation *allocation; /* NULL for a tick */
};

void copier_init(const struct sampling *sampling);
void copier_deinit(void);
void copier_teach(const uint64_t *constructors, size_t count);
void copier_program_deinit(struct copier_program *program);
void copier_thread_deinit(struct copier_thread *thread);

/* For a thread that has just stopped: fetches what its sample is likely to need. */
void copier_prepare(const struct copier_thread *thread, pid_t tid);
/* Then reads it. Gives its capability if it is in Haskell code, else 0. */
uint64_t copier_read(const struct copy_request *request);
/* Appends the record of the latest copier_read, once the thread runs again. Its request must still be there. */
void copier_finish(struct buffer *records);
