/*
 * The figures of a whole profile: what `record` prints at its end, and what -f summary and -f json show. It
 * accumulates, so the samples may be dropped after each summary_update.
 */
#pragma once

#include "userspace/profile/build_costs.h"
#include "userspace/profile/function_table.h"
#include "userspace/profile/symptoms.h"
#include "userspace/profile/vital_signs.h"

struct summary_amount {
    uint64_t weight, samples;
};

struct summary_process {
    struct summary_amount amount;
    uint64_t allocated_bytes;
};

/* One Haskell thread while it had one label: a worker that is labelled for each job has a row for each. */
struct summary_thread {
    uint32_t process;
    uint64_t thread;
    char label[64]; /* cut to fit */
    struct summary_amount amount;
    uint64_t allocated_bytes;
    uint64_t key; /* private */
};

/* A package, or a plugin. */
struct summary_group {
    const char *name;
    uint64_t self, total;
    uint64_t unnamed;                    /* the part of `self` whose function has no name, or only a guess */
    uint64_t despite_dwarf, despite_ipe; /* the parts of `unnamed` in code that has that data */
    uint32_t unnamed_process;            /* a process in which that was so */
    uint8_t kind;                        /* enum name_kind */
    bool plugin;
    uint64_t last_stack; /* private */
};

typedef VEC(struct summary_group) summary_groups;
typedef VEC(struct summary_thread) summary_threads;
typedef VEC(uint32_t) summary_process_ids;

struct summary {
    struct view *view;
    struct function_table functions;
    struct view *owners_view;
    struct function_table owners;

    /* Of the view's event. */
    struct summary_amount all, named, haskell_complete;
    struct summary_amount walked; /* all but the unsampled, which have no stack that could be complete or named */
    struct summary_amount by_activity[ACTIVITY_COUNT], by_walk_end[WALK_END_COUNT];
    VEC(struct summary_process) processes; /* by the profile's process id */
    summary_groups packages, plugins;
    struct build_costs build;

    /* Of every event. */
    struct summary_amount by_event[EVENT_COUNT];
    summary_threads threads; /* when there are very many, those that did least are left out */
    struct symptoms symptoms;
    struct view *calls_view;
    struct function_table calls; /* `self` is the entries of each --count function */

    /* Sums of the records in the query's time range. */
    struct recording_counters counters;
    struct recording_runtime runtime;
    uint64_t untimed_collections; /* those of the runtime's that its pauses leave out */
    bool has_runtime;
    bool hid_managers; /* the query left out the wall-clock time of some */
    struct vital_signs vitals;

    struct summary_index *index; /* private */
};

/* The profile may still be empty. It and the query's strings must outlive the summary. `query` may be NULL. */
struct summary *summary_create(const struct profile *profile, const struct query *query);
void summary_destroy(struct summary *summary);
DEFINE_SCOPED(struct summary, summary_destroy)

/* Adds all that the profile holds now. Call profile_drop_samples before calling it again. */
void summary_update(struct summary *summary);
uint64_t summary_lost(const struct summary *summary);

/* Each is false if the figure was not measured, or not for what the query selects. */
bool summary_allocated_bytes(const struct summary *summary, uint64_t *bytes);
bool summary_kernel_cpu_ns(const struct summary *summary, uint64_t *ns);
/* Whether the runtime's records, which are a process's, describe what the query selects. */
bool summary_runtime_applies(const struct summary *summary);
/* An activity's fraction of the view's event. */
bool summary_shows_activity(const struct summary *summary, enum activity activity);
double summary_activity_share(const struct summary *summary, enum activity activity);
/* If the samples are too few to trust: a warning with the remedy, which the caller frees. Otherwise NULL. */
char *summary_sparse_warning(enum event event, uint64_t samples);

/* Each fills an empty list, heaviest first. */
void summary_list_groups(const summary_groups *groups, summary_groups *listed);
void summary_list_unnamed(const struct summary *summary, summary_groups *listed);
void summary_list_processes(const struct summary *summary, summary_process_ids *ids);
void summary_list_threads(const struct summary *summary, summary_threads *listed);
