/*
 * The descendants that outlive a command, or the processes of -p. They may be the very program to be sampled, which
 * has put itself in the background, or a server that a build left behind and that will never end. Nothing tells the
 * two apart for sure, so they are sampled for as long as they work, within a limit.
 */
#pragma once

#include "userspace/process/processes.h"

/* Zeroed is ready. */
struct survivors {
    uint64_t since_ns;          /* when they were left alone */
    uint64_t active_ns, cpu_ns; /* when they last worked, and their CPU time then */
    size_t count;
    pid_t pid; /* one of them, a GHC program if there is one */
    char name[64];
    bool haskell;
};

/* Takes in the processes of the table that are running now. */
void survivors_update(struct survivors *survivors, struct processes *processes, uint64_t now_ns);
/*
 * NULL while they should be sampled; then the reason to stop, for the user. `unlimited` says that something else will
 * end the sampling of a GHC program. The caller frees it.
 */
char *survivors_reason_to_stop(const struct survivors *survivors, bool unlimited, uint64_t now_ns);
/* Such as "server (PID 42) and 2 more". The caller frees it. */
char *survivors_describe(const struct survivors *survivors);
