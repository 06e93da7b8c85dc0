/*
 * Findings: what is wrong with a program, in plain words, and what to try. A wrong one is worse than none, so each kind
 * needs strong evidence. docs/findings.md has the rules.
 */
#pragma once

#include "userspace/profile/summary.h"

enum finding_kind {
    FINDING_UNSPECIALISED,
    FINDING_GC_BOUND,
    FINDING_SLOW_SYNC,
    FINDING_IDLE_CAPABILITIES,
    FINDING_CONTENTION,
    FINDING_GROWING_HEAP,
    FINDING_INTERPRETED,
    FINDING_KIND_COUNT,
};

enum {
    FINDINGS_SHOWN = 3
};

/* Promised: they appear in JSON. */
extern const char *const finding_keys[FINDING_KIND_COUNT];

/* The strings are plain text, and may hold any name or label. */
struct finding {
    enum finding_kind kind;
    double share;   /* from 0 to 1. `text` states it, and says of what */
    char *text;     /* whole sentences */
    char *advice;   /* whole sentences */
    char *function; /* the user's function that `text` names, as --by owner calls it; or NULL */
};

/* Zeroed is empty. The most important comes first. */
struct findings {
    size_t count;
    struct finding items[FINDINGS_SHOWN];
};

/* Of what the summary has accumulated. */
void findings_init(struct findings *findings, const struct summary *summary);
void findings_deinit(struct findings *findings);
