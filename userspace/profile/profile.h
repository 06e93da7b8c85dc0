/*
 * The in-memory profile that every view reads: one or more recordings or folded files, merged. Files, processes and
 * locations are shared across segments, and every time is wall-clock time. Strings live as long as the profile, except
 * the values of tags, and have been through text_clean.
 *
 * A long-running reader feeds chunks, hands the new samples to accumulators (summary.h, function_table.h), and then
 * calls profile_drop_samples, which keeps its memory flat.
 */
#pragma once

#include "base/strings.h"
#include "userspace/model/model.h"

enum {
    PROFILE_MAX_SAMPLES = 20 * 1000 * 1000,
    PROFILE_MAX_STORED_FRAMES = 500 * 1000 * 1000,
    PROFILE_MAX_LOCATIONS = 4 * 1000 * 1000,
    PROFILE_MAX_PROCESSES = 4 * 1000 * 1000,
    PROFILE_MAX_NOTES = 100,
    PROFILE_MAX_KEYS = 64,
    PROFILE_MAX_OWN_NAMES = 1024,
};

/* What tells samples apart, as indices into profile->keys. Every profile has these; the keys of other tags follow. */
enum sample_key {
    SAMPLE_KEY_PID,
    SAMPLE_KEY_CAPABILITY,
    SAMPLE_KEY_OS_THREAD,
    SAMPLE_KEY_THREAD,
    SAMPLE_KEY_LABEL,
    SAMPLE_KEY_OWNER, /* only a view knows its values, as a query may say what own code is */
};

/* The fields mean what they do in struct recording_sample. */
struct profile_sample {
    uint64_t time_ns; /* since 1970 */
    uint64_t weight;
    uint64_t thread, thread_allocated;
    uint32_t process, os_thread;
    uint32_t tags;    /* for profile_tag */
    uint32_t closure; /* a location, or RECORDING_NONE */
    uint32_t stack;   /* for profile_stack */
    uint32_t depth, caller_depth;
    uint32_t held; /* for profile_held_closures */
    uint8_t held_count, event, activity, walk_end;
};

struct profile_file {
    struct recording_file file;
    bool rebuilt; /* set by a comparison whose other side lacks this very file: its addresses identify nothing */
};

/* Both ends are nanoseconds since 1970; the first is included and the second is not. 0 leaves an end open. */
struct time_range {
    uint64_t since_ns, until_ns;
};

struct profile {
    VEC(struct profile_sample) samples; /* in the order read, which is only nearly that of time */
    VEC(struct recording_location) locations;
    VEC(struct profile_file) files;
    VEC(struct recording_process) processes;
    VEC(struct recording_counters) counters; /* time_ns is since 1970 here too */
    VEC(struct recording_runtime) runtimes;
    VEC(struct recording_vitals) vitals; /* those of one process are in the order of time */
    VEC(struct recording_pause) pauses;
    VEC(struct recording_heap) heaps;
    VEC(struct recording_suspect) suspects;
    VEC(const char *) notes;
    VEC(const char *) own_names;        /* from `record --own` */
    VEC(const char *) keys;             /* "pid", "label" and so on: see enum sample_key */
    VEC(struct recording_label) labels; /* those of every segment, once each */

    const char *command, *host, *kernel, *sampler; /* of the first segment, or "" */
    uint64_t period[EVENT_COUNT]; /* the shortest of any segment; 0 for an event that was not recorded */
    bool mixed_periods;           /* the segments were sampled at different rates */
    uint64_t start_ns, end_ns;    /* since 1970; 0 for folded files */
    /* From folded files: a sample is a line, which stands for many, and has no time, thread or process frame. */
    bool folded;
    bool folded_two_columns;      /* the last file had the two counts of a comparison */
    uint8_t folded_decimals;      /* the weights are the files' counts times 10 to this power */
    double folded_sample_weight;  /* of one sample: 1 if the counts are samples, and otherwise an estimate */
    uint64_t location_generation; /* changes when location ids are given out afresh */
    size_t sample_limit;          /* if not 0, replaces PROFILE_MAX_SAMPLES, and allows 64 stored frames for each */

    struct profile_store *store; /* private */
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_SCOPED(struct profile, profile_destroy)

/* Which count to read, where each line has two. */
enum folded_column {
    FOLDED_ANY_COLUMN, /* the second, with a warning */
    FOLDED_BEFORE,
    FOLDED_AFTER,
};

struct profile_load_options {
    struct time_range range; /* files and chunks wholly outside it are skipped; a query makes the exact cut */
    enum event folded_event; /* what the counts of a folded file are */
    enum folded_column folded_column;
    double folded_per_sample; /* the count of one sample, or 0 to work it out */
    struct warnings warnings;
};

/*
 * Adds a recording, a folded file, or each *.data file of a folder. "-" is standard input. A recording that was cut
 * short is read up to its last whole chunk, with a warning; in a folder, so is a damaged one. `options` may be NULL.
 */
MUST_CHECK struct error *profile_load(struct profile *profile, const char *path,
                                      const struct profile_load_options *options);
/* The same from an open stream. `name` is for messages. */
MUST_CHECK struct error *profile_load_stream(struct profile *profile, FILE *stream, const char *name,
                                             const struct profile_load_options *options);
/* Adds whole chunks, as a recording_sink gets them. */
MUST_CHECK struct error *profile_feed(struct profile *profile, const uint8_t *bytes, size_t length);

/* Forgets the samples and all other records of events; and the locations, once the next segment begins. */
void profile_drop_samples(struct profile *profile);

/* Writes the sample's `depth` locations, root first, as recorded. */
void profile_stack(const struct profile *profile, const struct profile_sample *sample, uint32_t *locations);
/* The sample's `held_count` closures, until more samples are read. */
const struct held_closure *profile_held_closures(const struct profile *profile, const struct profile_sample *sample);
/* A location in the only function of the user's own code that calls this one or passes it on; or RECORDING_NONE. */
uint32_t profile_own_user(const struct profile *profile, uint32_t location);
/* The index of a key, or RECORDING_NONE if no sample can have it. */
uint32_t profile_find_key(const struct profile *profile, const char *name);
/* A number that is equal for two samples exactly if their values of this key are; 0 for a sample without one. */
uint64_t profile_key_value(const struct profile *profile, const struct profile_sample *sample, uint32_t key);
/* The text of a tag, or "" for a sample without it. The pid and the threads are numbers, and no tags. */
const char *profile_tag(const struct profile *profile, const struct profile_sample *sample, uint32_t key);

static inline const char *profile_label(const struct profile *profile, const struct profile_sample *sample)
{
    return profile_tag(profile, sample, SAMPLE_KEY_LABEL);
}

static inline const char *profile_role(const struct profile *profile, const struct profile_sample *sample)
{
    uint32_t key = profile_find_key(profile, TAG_ROLE);
    return key == RECORDING_NONE ? "" : profile_tag(profile, sample, key);
}

/* How many samples this one stands for. */
static inline uint64_t profile_sample_count(const struct profile *profile, const struct profile_sample *sample)
{
    if (!profile->folded)
        return 1;
    if (profile->folded_sample_weight == 1)
        return sample->weight;
    double count = (double)sample->weight / profile->folded_sample_weight;
    return count < 1 ? 1 : (uint64_t)MIN(count + 0.5, 1e18);
}

static inline bool time_range_holds(struct time_range range, uint64_t time_ns)
{
    return time_ns >= range.since_ns && (!range.until_ns || time_ns < range.until_ns);
}
