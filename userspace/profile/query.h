/*
 * A question put to a profile: which samples, and how their stacks are shown. A zeroed query asks for everything. It
 * borrows its strings, so a copy is as good as the original. commands/query_options.h fills one from a command line.
 */
#pragma once

#include "userspace/profile/profile.h"

enum unit {
    UNIT_FUNCTION,
    UNIT_LINE,
    UNIT_MODULE,
    UNIT_PACKAGE,
    UNIT_CLOSURE, /* functions, with what was allocated as the leaf */
    UNIT_KEY,     /* one frame: the sample's value of `by_key` */
};

enum {
    QUERY_MAX_TERMS = 32,
    QUERY_KEY_BYTES = 64,
};

/* Alternatives: any one may match. */
struct query_terms {
    const char *items[QUERY_MAX_TERMS];
    size_t count;
};

struct query_numbers {
    uint64_t items[QUERY_MAX_TERMS];
    size_t count;
};

/* Names from profile->keys. Which of them exist is known only once the profile is loaded. */
struct query_keys {
    char items[QUERY_MAX_TERMS][QUERY_KEY_BYTES];
    size_t count;
};

struct moment {
    enum {
        MOMENT_OPEN,
        MOMENT_ABSOLUTE,   /* since 1970 */
        MOMENT_FROM_START, /* of the profile */
        MOMENT_DURATION,   /* as typed, without a sign: from the start, unless query_count_back_from is called */
    } kind;
    uint64_t ns;
};

struct query {
    /* Which samples. */
    bool has_event;     /* otherwise the first that was recorded */
    bool idle_managers; /* they are left out otherwise, unless threads are chosen by id or label */
    enum event event;
    struct query_numbers pids, threads, os_threads, capabilities;
    struct query_terms processes, labels;
    struct moment since, until;
    struct query_terms focus;  /* only stacks through a match, from the outermost match on */
    struct query_terms ignore; /* no stack through a match */
    const char *callers;       /* only stacks through a match, up to the innermost match, inverted */

    /* How folded files are read: as in struct profile_load_options. */
    double folded_per_sample;
    enum folded_column folded_column;

    /* How their stacks are shown. */
    enum unit by;
    const char *renamed_program, *shown_program; /* in a comparison: the first is shown as the second */
    struct query_terms hide;                     /* matching frames are left out */
    struct query_terms own; /* the packages and modules that are the user's, if not the usual ones */
    const char *by_key;
    struct query_keys split;
    bool gc_caller, raw, invert, fold_recursion;
    bool show_arguments; /* they may hold passwords, so what people pass on has none otherwise */

    /* How much text is printed. */
    bool sort_by_total, has_limit, has_min_percent;
    uint64_t limit;     /* rows of a table; 0 for all */
    double min_percent; /* of a line of the tree */
};

/* Sets what the long option `name` sets, such as "focus" or "since". `value` is borrowed; NULL for a switch. */
MUST_CHECK struct error *query_set(struct query *query, const char *name, const char *value);
/* Makes bare durations mean "that long before `now_ns`", as they do for a daemon's folder. */
void query_count_back_from(struct query *query, uint64_t now_ns);
/* Without a profile, an end that is relative to its start is left open. */
struct time_range query_time_range(const struct query *query, const struct profile *profile);
/* The part of the profile's own span that lies in that range. Neither end is open. */
struct time_range query_span(const struct query *query, const struct profile *profile);
enum event query_event(const struct query *query, const struct profile *profile);
/* Fails, with the remedy, if the profile cannot answer: an event that was not recorded, say. */
MUST_CHECK struct error *query_check(const struct query *query, const struct profile *profile);

/* What a frame stands for: "function", "owner". */
const char *query_unit_name(const struct query *query);
bool query_is_by_owner(const struct query *query);
/* The keys of --split, as a bit for each index into profile->keys. */
uint64_t query_split_keys(const struct query *query, const struct profile *profile);

/* Whether it selects by anything finer than a process, or by the frames of a stack. */
bool query_filters_threads(const struct query *query);
bool query_filters_stacks(const struct query *query);
bool query_wants_process(const struct query *query, const struct recording_process *process);
/* Whether it leaves this sample out for being the waiting of a timer or I/O manager. */
bool query_hides_manager(const struct query *query, const struct profile *profile, const struct profile_sample *sample);
/* By process, thread, label, capability and role alone. */
bool query_wants_thread(const struct query *query, const struct profile *profile, const struct profile_sample *sample);
/* Whether a pattern of --focus, --hide, --ignore or --callers matches a function, its module or its package. */
bool query_pattern_matches(const char *pattern, const struct name *name);
