/* A pipeline for as long as its target lasts: starts the command, and watches for its end, a time limit and signals. */
#pragma once

#include "userspace/session/pipeline.h"
#include "userspace/session/survivors.h"
#include "userspace/system/child.h"

struct session {
    struct pipeline *pipeline; /* NULL once it has finished */
    struct child child;
    int command_status;       /* once the command has been waited for */
    VEC(int) pid_fds;         /* the session lasts until all these processes have ended */
    bool ends_with_processes; /* there were some */
    bool follows_survivors;   /* they are what is sampled, so it lasts while their descendants work, too */
    bool has_orphans;         /* the ptrace sampler makes the command's orphans ghcprof's children */
    bool attended;            /* the caller sets it if a person is watching, who will end it */
    struct survivors survivors;
    int signal_fd;
    sigset_t original_mask;
    uint64_t deadline_ns; /* or 0 */
    bool over;
    bool sampled_haskell; /* known once it has finished */
    bool interrupted;     /* one of the signals came, whether or not it ended the session */
};

/*
 * Starts sampling, and then the target's command. From here on SIGINT, SIGTERM, SIGHUP and SIGQUIT are blocked and end
 * the session instead. A command gets those that the terminal did not already give it, and decides for itself whether
 * SIGINT and SIGQUIT end it. `duration_ns` may be 0. Call it before any thread starts, and session_end afterwards
 * even if it fails.
 */
MUST_CHECK struct error *session_start(struct session *session, const struct pipeline_options *options,
                                       const struct invoker *invoker, uint64_t duration_ns);
/*
 * Waits, a quarter of a second at most, for work or for `extra_fd` (or -1) to be readable, and does the work. Sets
 * session->over when sampling should end.
 */
MUST_CHECK struct error *session_step(struct session *session, int extra_fd);
/* Ends the sampling and flushes the rest. The command runs on. */
MUST_CHECK struct error *session_finish(struct session *session);
/* Waits for the command, if there is one, and gives its exit status; otherwise 0. Releases everything. */
int session_end(struct session *session);
