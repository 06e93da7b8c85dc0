/* What a build's time or bytes went on, in its author's terms. It accumulates, as a summary does. Zeroed is empty. */
#pragma once

#include "base/buffer.h"
#include "userspace/model/build_keys.h"
#include "userspace/profile/profile.h"

enum build_table {
    BUILD_PACKAGES,
    BUILD_MODULES,
    BUILD_PHASES,
    BUILD_DECLARATIONS,
    BUILD_LINES,
    BUILD_FAMILIES,
    BUILD_SPLICES,
    BUILD_PLUGIN_MODULES,
    BUILD_PLUGIN_LINES,
    BUILD_TABLE_COUNT,
};

extern const struct build_table_words {
    const char *key, *title;
} build_table_words[BUILD_TABLE_COUNT];

struct build_row {
    const char *name;
    uint64_t weight, inferred;
};

typedef VEC(struct build_row) build_rows;

struct build_costs {
    uint64_t weight; /* of the samples that have a module or a phase */

    /* Private. */
    struct strings names;
    struct map weights[BUILD_TABLE_COUNT]; /* by name */
    struct map inferred;                   /* the part of those that was inferred */
    struct map moments;                    /* the one module that was being compiled in each short stretch of time */
    uint64_t moment_ns;
    struct buffer text;
};

/* `key` is one of BUILD_KEYS. Gives "" for a sample without it. */
const char *build_tag(const struct profile *profile, const struct profile_sample *sample, const char *key);
/* The file of the sample's line, with the directory that ghc ran in; or NULL. The caller frees it. */
char *build_compiled_path(const struct profile *profile, const struct profile_sample *sample, uint32_t *line);
bool build_has_sample(const struct profile *profile, const struct profile_sample *sample);
/* The row that a sample counts for, or "". It lasts until `text` next changes. */
const char *build_row_name(const struct profile *profile, const struct profile_sample *sample, enum build_table table,
                           struct buffer *text);
/* Whether so much of a profile is a build that its tables come first. */
bool build_leads(uint64_t build_weight, uint64_t whole);

void build_costs_add(struct build_costs *costs, const struct profile *profile, const struct profile_sample *sample);
void build_costs_deinit(struct build_costs *costs);

/* Each fills an empty list, heaviest first. */
void build_costs_list(const struct build_costs *costs, enum build_table table, build_rows *rows);
/* For how many nanoseconds each module was the only one being compiled. */
void build_costs_list_alone(const struct build_costs *costs, build_rows *rows);
/* For how long anything was being compiled; 0 unless the samples are of CPU time. */
uint64_t build_costs_busy_ns(const struct build_costs *costs);
/* Whether two modules were ever compiled at once for longer than it takes to go from one to the next. */
bool build_costs_overlapped(const struct build_costs *costs);
