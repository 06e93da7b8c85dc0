/*
 * ghcprof's capabilities. Those of root, and those that its caller handed down, are the caller's own to use. Those
 * that come from the executable's file are borrowed: anyone who can run it gets them, so they must serve only to sample
 * that user's own processes. They stay switched off except between privileges_raise and privileges_lower, and so the
 * kernel judges every other call, such as opening a file, by the user's own rights.
 */
#pragma once

#include "base/error.h"

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PRIVILEGE(capability) (1ULL << (capability))

/* The first thing that ghcprof does. Refuses setuid and setgid, and switches borrowed capabilities off. */
MUST_CHECK struct error *privileges_start(void);
/* Whether ghcprof started with borrowed capabilities, even if it has since given them up. */
bool privileges_are_borrowed(void);
/* Whether sampling can use this capability. */
bool privileges_has(int capability);

/* Gives up borrowed capabilities for good. Returns 0 or an errno, and is safe between fork and exec. */
int privileges_drop_borrowed(void);
/*
 * Keeps only these capabilities, for good: no exec brings others back. It holds for the calling thread and those that
 * it starts, so it must come before any other thread does.
 */
MUST_CHECK struct error *privileges_keep(uint64_t kept);

/* False if the capabilities are borrowed and this process or thread is one that the user could not look into. */
bool privileges_may_sample(pid_t pid);
MUST_CHECK struct error *privileges_check_process(pid_t pid);
/* Switches borrowed capabilities on for this thread. Until privileges_lower, use nothing that the user has named. */
void privileges_raise(void);
/* Keeps errno. */
void privileges_lower(void);

struct perf_event_attr;
/*
 * perf_event_open, with the capabilities on. A process that may not be sampled gives ESRCH, so that callers pass it
 * over as they do one that has ended. An event on a whole CPU sees everyone, and its user must filter.
 */
int privileges_open_perf_event(struct perf_event_attr *attributes, pid_t pid, int cpu, unsigned long flags);
