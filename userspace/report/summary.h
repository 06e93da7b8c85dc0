/*
 * The figures of a whole profile: what `record` prints at its end, and what -f summary and -f json show. It
 * accumulates, so the samples may be dropped after each summary_update.
 */
#pragma once

#include "userspace/report/function_table.h"

struct summary_amount {
    uint64_t weight, samples;
};

struct summary_process {
    struct summary_amount amount;
    uint64_t allocated_bytes;
};

struct summary_thread {
    uint32_t process;
    uint64_t thread;
    char label[64]; /* the latest, cut to fit */
    struct summary_amount amount;
    uint64_t allocated_bytes;
};

/* A package, or a plugin. */
struct summary_group {
    const char *name;
    uint64_t self, total;
    uint64_t unnamed;         /* the part of `self` whose function has no name, or only a guess */
    uint32_t unnamed_process; /* a process in which that was so */
    uint8_t kind;             /* enum name_kind */
    bool plugin;
    uint64_t last_stack; /* private */
};

typedef VEC(struct summary_group) summary_groups;

struct summary {
    struct view *view;
    struct function_table functions;

    /* Of the view's event. */
    struct summary_amount all, named, haskell_complete;
    struct summary_amount by_activity[ACTIVITY_COUNT], by_walk_end[WALK_END_COUNT];
    VEC(struct summary_process) processes; /* by the profile's process id */
    summary_groups packages, plugins;

    /* Of every event. */
    struct summary_amount by_event[EVENT_COUNT];
    VEC(struct summary_thread) threads; /* when there are very many, those that did least are left out */
    struct view *calls_view;
    struct function_table calls; /* `self` is the entries of each --count function */

    /* Sums of the records in the query's time range. */
    struct recording_counters counters;
    struct recording_runtime runtime;
    bool has_runtime;

    struct summary_index *index; /* private */
};

/* The profile may still be empty. It and the query's strings must outlive the summary. `query` may be NULL. */
struct summary *summary_create(const struct profile *profile, const struct query *query);
void summary_destroy(struct summary *summary);
DEFINE_SCOPED(struct summary, summary_destroy)

/* Adds all that the profile holds now. Call profile_drop_samples before calling it again. */
void summary_update(struct summary *summary);
uint64_t summary_lost(const struct summary *summary);

/* The screen, within 100 columns. */
void summary_print(const struct summary *summary, FILE *out);
MUST_CHECK struct error *summary_write_json(const struct summary *summary, FILE *out);
