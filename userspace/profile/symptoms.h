/*
 * The evidence for findings, added up for each process over all events. Like the summary that holds it, it accumulates,
 * so the samples may be dropped.
 */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/view.h"

enum symptom {
    /* CPU time. */
    SYMPTOM_CPU,
    SYMPTOM_GC,
    SYMPTOM_GC_WAIT, /* the collector's threads spin, waiting for one another */
    SYMPTOM_BYTECODE,
    SYMPTOM_COMPILING,
    SYMPTOM_TRANSACTION,
    SYMPTOM_LOOKUP,         /* of a method in a dictionary */
    SYMPTOM_LIBRARY_LOOKUP, /* the same, but by a library's function */
    SYMPTOM_OVERHEAD,       /* see dispatch.h */
    SYMPTOM_OWN_CODE,
    SYMPTOM_LIBRARY,
    /* Wall-clock time, summed over threads. */
    SYMPTOM_WORKING, /* running, collecting, or holding a lock for which another waits */
    SYMPTOM_RUNNING, /* outside the collector */
    SYMPTOM_LOCK_WAIT,
    SYMPTOM_LOCK_HELD,
    SYMPTOM_RERUN,
    /* Time for which a collection waited for a stack. */
    SYMPTOM_HOLDS_UP,
    SYMPTOM_HOLDS_UP_IN_C,
    SYMPTOM_COUNT,
};

struct symptom_sum {
    uint64_t ns, samples;
    uint64_t guessed_ns; /* in which the owner's name is a guess */
};

struct class_lookups {
    const char *name;
    uint64_t samples;
};

struct owner_symptoms {
    uint32_t frame; /* in the view of owners */
    struct symptom_sum sums[SYMPTOM_COUNT];
    VEC(struct class_lookups) classes;
};

struct heap_point {
    uint64_t time_ns, live_bytes, major_live_bytes;
};

/* From the readings of the vital signs that knew the capabilities. Each time is a sum of their intervals. */
struct load_symptoms {
    uint64_t readings, ns;
    uint64_t no_work_ns, one_job_ns;
    bool ended;                               /* the latest reading is the one at its exit */
    double capability_ns, idle_capability_ns; /* the latter had no thread or spark to run */
};

struct process_symptoms {
    uint32_t process;
    struct symptom_sum sums[SYMPTOM_COUNT];
    VEC(struct owner_symptoms) owners;
    struct map thread_cpu_ns; /* outside the collector, of its first threads */
    struct load_symptoms load;
    VEC(struct heap_point) heap; /* oldest first, and thinned out if there are many */
    uint64_t heap_step_ns;       /* private */
};

/* Zeroed but for `owners_view`, it is empty. */
struct symptoms {
    struct view *owners_view;
    VEC(struct process_symptoms) processes; /* only those of Haskell */

    /* Private. */
    struct map process_index, owner_index;
    VEC(struct location_traits) traits;
    uint64_t location_generation;
    bool any_bytecode, any_transaction;
    uint32_t module_key;
    VEC(uint32_t) stack;
};

/* Adds the vital signs that the profile holds now, and prepares for its samples. */
void symptoms_begin_update(struct symptoms *symptoms);
/* `owned` is the sample's stack in the view of owners, or NULL if the caller does not have it. */
void symptoms_add(struct symptoms *symptoms, const struct profile_sample *sample, const struct view_stack *owned);
void symptoms_deinit(struct symptoms *symptoms);

/* One owner's part of a symptom. The name is the view's. */
struct culprit {
    const char *name;
    uint64_t ns, guessed_ns;
};

static inline void culprit_print(struct buffer *text, const char *lead, struct culprit culprit)
{
    buffer_printf(text, "%s%s%s", lead, view_guess_mark(culprit.guessed_ns, culprit.ns), culprit.name);
}

typedef VEC(struct culprit) culprit_list;

/* Fills an empty list with the user's functions that have the symptom, worst first. A NULL process stands for all. */
void symptoms_list_culprits(const struct symptoms *symptoms, const struct process_symptoms *process,
                            enum symptom symptom, culprit_list *list);
void symptoms_sort_culprits(culprit_list *list);
/* Of all processes. */
struct symptom_sum symptoms_total(const struct symptoms *symptoms, enum symptom symptom);
