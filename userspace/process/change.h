/* Something that happened to a process, with its time, so that it can be put in order with the samples. */
#pragma once

#include "userspace/process/space.h"

/* What /proc says of a process. No string is NULL. */
struct process_details {
    char *command_line, *directory, *cgroup;
    uid_t uid;
};

/* NULL if the process has gone. */
struct process_details *process_details_read(pid_t pid);
/* Also NULL if it no longer has this name: after another exec, /proc describes another program. */
struct process_details *process_details_read_named(pid_t pid, const char *name);
/* Both accept NULL. */
struct process_details *process_details_copy(const struct process_details *details);
void process_details_destroy(struct process_details *details);

enum change_kind {
    CHANGE_FORK,  /* of a process, or of a thread if pid == parent_pid */
    CHANGE_FOUND, /* a process whose origin is unknown */
    CHANGE_EXEC,
    CHANGE_DETAILS, /* follows an exec */
    CHANGE_MAP,
    CHANGE_EXIT,
    CHANGE_LOST, /* some changes were missed */
};

struct change {
    uint64_t time_ns;
    enum change_kind kind;
    pid_t pid, tid, parent_pid;
    char name[16];                   /* CHANGE_EXEC */
    struct mapping mapping;          /* CHANGE_MAP; holds a reference to its file */
    struct process_details *details; /* CHANGE_DETAILS; owned */
};

typedef VEC(struct change) change_list;

/* Releases what a change that is not applied holds. */
void change_discard(struct change *change, struct file_table *files);
