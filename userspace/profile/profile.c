#include "userspace/profile/profile.h"

#include "userspace/model/build_keys.h"
#include "userspace/profile/profile_store.h"
#include "userspace/profile/tag_sets.h"
#include "userspace/recording/reader.h"
#include "userspace/recording/wire.h"
#include "userspace/system/units.h"

#include <errno.h>

/*
 * Stacks stay as the recording has them: each adds a run of frames to the start of an earlier one. Nearly every stack
 * of ghc is distinct, so a prefix tree would cost a hash lookup a frame and save nothing.
 */
struct run {
    uint32_t parent; /* the run that holds the frames before `start` */
    uint32_t start;  /* the depth of its first frame */
    uint32_t offset; /* into `frames` */
};

struct profile_store {
    struct strings strings;
    struct tag_sets tag_sets;
    VEC(struct run) runs;
    VEC(uint32_t) frames;
    VEC(uint32_t) lane_runs;
    VEC(struct held_closure) held;
    size_t busy_count;    /* of the capabilities in all vital signs */
    struct map own_users; /* by location */
    struct map file_index, process_index, location_index;
    struct recording_reader *fed_reader;
    bool seen_segment, dropped;
};

struct profile *profile_create(void)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));
    profile->command = profile->host = profile->kernel = profile->sampler = "";
    profile->store = xcalloc(1, sizeof(*profile->store));
    static const char *const keys[] = {
        [SAMPLE_KEY_PID] = "pid",       [SAMPLE_KEY_CAPABILITY] = TAG_CAPABILITY, [SAMPLE_KEY_OS_THREAD] = "os-thread",
        [SAMPLE_KEY_THREAD] = "thread", [SAMPLE_KEY_LABEL] = TAG_LABEL,           [SAMPLE_KEY_OWNER] = "owner"};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        VEC_PUSH(&profile->keys, keys[i]);
    /* So that a build in which no family was met can still be asked for its families. */
    static const char *const build_keys[] = {BUILD_KEYS};
    for (size_t i = 0; i < ARRAY_LENGTH(build_keys); i++)
        VEC_PUSH(&profile->keys, build_keys[i]);
    return profile;
}

static void drop_vitals(struct profile *profile)
{
    VEC_FOR_EACH (vitals, &profile->vitals)
        free((void *)vitals->busy_ns);
    profile->vitals.count = profile->store->busy_count = 0;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    struct profile_store *store = profile->store;
    drop_vitals(profile);
    strings_deinit(&store->strings);
    tag_sets_deinit(&store->tag_sets);
    VEC_DEINIT(&store->runs);
    VEC_DEINIT(&store->frames);
    VEC_DEINIT(&store->lane_runs);
    VEC_DEINIT(&store->held);
    map_deinit(&store->own_users);
    map_deinit(&store->file_index);
    map_deinit(&store->process_index);
    map_deinit(&store->location_index);
    recording_reader_destroy(store->fed_reader);
    free(store);
    VEC_DEINIT(&profile->samples);
    VEC_DEINIT(&profile->locations);
    VEC_DEINIT(&profile->files);
    VEC_DEINIT(&profile->processes);
    VEC_DEINIT(&profile->counters);
    VEC_DEINIT(&profile->runtimes);
    VEC_DEINIT(&profile->vitals);
    VEC_DEINIT(&profile->pauses);
    VEC_DEINIT(&profile->heaps);
    VEC_DEINIT(&profile->suspects);
    VEC_DEINIT(&profile->notes);
    VEC_DEINIT(&profile->own_names);
    VEC_DEINIT(&profile->keys);
    VEC_DEINIT(&profile->labels);
    free(profile);
}

static struct error *check_room(size_t count, size_t most, const char *what)
{
    if (count < most)
        return NULL;
    return error_create(ERROR_LIMIT, "the profile has more than %s %s; read less of it, as with --since 1h or --until",
                        units_count(most).text, what);
}

/*
 * The index of the item that starts with `key`, or else `count`, which is then entered for it. Strings are interned, so
 * equal things have equal bytes.
 */
static uint32_t find_or_enter(struct map *index, const void *items, size_t count, size_t item_bytes, const void *key,
                              size_t key_bytes)
{
    for (uint64_t hash = strings_hash(key, key_bytes);; hash++) {
        bool added;
        uint64_t *id = map_upsert(index, hash, &added);
        if (added)
            *id = count;
        if (added || !memcmp((const char *)items + *id * item_bytes, key, key_bytes))
            return (uint32_t)*id;
    }
}

#define FIND_OR_ENTER(index, vec, key, key_bytes)                                                                      \
    find_or_enter(index, (vec)->items, (vec)->count, sizeof(*(vec)->items), key, key_bytes)

static void add_label(struct profile *profile, struct recording_label label)
{
    VEC_FOR_EACH (known, &profile->labels)
        if (known->key == label.key && known->value == label.value)
            return;
    if (profile->labels.count < RECORDING_MAX_LABELS)
        VEC_PUSH(&profile->labels, label);
}

static struct error *add_segment(void *context, const struct recording_segment *segment)
{
    struct profile *profile = context;
    struct profile_store *store = profile->store;
    if (!store->seen_segment) {
        profile->command = segment->command;
        profile->host = segment->host;
        profile->kernel = segment->kernel;
        profile->sampler = segment->sampler;
        profile->start_ns = segment->realtime_ns;
        store->seen_segment = true;
    }
    profile->start_ns = MIN(profile->start_ns, segment->realtime_ns);
    profile->end_ns = MAX(profile->end_ns, segment->realtime_ns);
    for (size_t event = 0; event < EVENT_COUNT; event++) {
        uint64_t known = profile->period[event], period = segment->period[event];
        profile->mixed_periods |= known && period && known != period;
        profile->period[event] = known && period ? MIN(known, period) : known + period;
    }
    for (size_t i = 0; i < segment->label_count; i++)
        add_label(profile, segment->labels[i]);

    if (store->dropped && !profile->samples.count) {
        profile->locations.count = profile->files.count = 0;
        map_clear(&store->location_index);
        map_clear(&store->file_index);
        map_clear(&store->own_users);
        profile->location_generation++;
    }
    return NULL;
}

static struct error *add_file(void *context, const struct recording_file *file, uint32_t *id)
{
    struct profile *profile = context;
    TRY(check_room(profile->files.count, PROFILE_MAX_LOCATIONS, "files"));
    *id = FIND_OR_ENTER(&profile->store->file_index, &profile->files, file, sizeof(*file));
    if (*id == profile->files.count)
        VEC_PUSH(&profile->files, (struct profile_file){.file = *file});
    return NULL;
}

static struct error *add_process(void *context, const struct recording_process *process, uint32_t *id)
{
    struct profile *profile = context;
    TRY(check_room(profile->processes.count, PROFILE_MAX_PROCESSES, "processes"));
    /* The pid, the start and the name identify it. A later record may know more, such as the GHC version. */
    uint64_t key[] = {process->pid, process->start_ns, (uintptr_t)process->name};
    bool added;
    uint64_t *index = map_upsert(&profile->store->process_index, strings_hash(key, sizeof(key)), &added);
    if (added) {
        *index = profile->processes.count;
        VEC_PUSH(&profile->processes, *process);
    } else if (process->haskell || !profile->processes.items[*index].haskell) {
        profile->processes.items[*index] = *process;
    }
    *id = (uint32_t)*index;
    return NULL;
}

static struct error *add_location(void *context, const struct recording_location *location, uint32_t *id)
{
    struct profile *profile = context;
    TRY(check_room(profile->locations.count, PROFILE_MAX_LOCATIONS, "code addresses"));
    *id = FIND_OR_ENTER(&profile->store->location_index, &profile->locations, location, sizeof(*location));
    if (*id == profile->locations.count) {
        VEC_RESERVE(&profile->locations, *id + 1);
        memcpy(&profile->locations.items[profile->locations.count++], location, sizeof(*location));
    }
    return NULL;
}

static struct error *add_own_user(void *context, uint32_t location, uint32_t user)
{
    *map_upsert(&((struct profile *)context)->store->own_users, location, NULL) = user;
    return NULL;
}

static uint32_t store_stack(struct profile_store *store, const struct recording_sample *sample,
                            struct stack_delta delta)
{
    if (delta.lane >= store->lane_runs.count)
        VEC_RESIZE(&store->lane_runs, delta.lane + 1);
    uint32_t run = delta.shared ? store->lane_runs.items[delta.lane] : RECORDING_NONE;
    while (run != RECORDING_NONE && store->runs.items[run].start >= delta.shared)
        run = store->runs.items[run].parent;
    size_t added = sample->depth - delta.shared;
    if (added) {
        VEC_PUSH(&store->runs, (struct run){run, delta.shared, (uint32_t)store->frames.count});
        run = (uint32_t)store->runs.count - 1;
        VEC_RESERVE(&store->frames, store->frames.count + added);
        memcpy(store->frames.items + store->frames.count, sample->frames, added * sizeof(*sample->frames));
        store->frames.count += added;
    }
    return store->lane_runs.items[delta.lane] = run;
}

static struct error *store_tags(struct profile *profile, const struct tags *tags, uint32_t *set)
{
    struct profile_store *store = profile->store;
    struct stored_tag stored[MAX_TAGS];
    for (uint32_t i = 0; i < tags->count; i++) {
        uint32_t key = profile_find_key(profile, tags->items[i].key);
        if (key == RECORDING_NONE) {
            TRY(check_room(profile->keys.count, PROFILE_MAX_KEYS, "kinds of tag"));
            key = (uint32_t)profile->keys.count;
            VEC_PUSH(&profile->keys, strings_keep(&store->strings, tags->items[i].key));
        }
        stored[i] = (struct stored_tag){key, strings_intern(&store->tag_sets.values, tag_value(&tags->items[i]))};
    }
    *set = tag_sets_enter(&store->tag_sets, stored, tags->count);
    return NULL;
}

static struct error *add_sample(void *context, const struct recording_sample *sample, struct stack_delta delta)
{
    struct profile *profile = context;
    struct profile_store *store = profile->store;
    TRY(check_room(profile->samples.count, profile->sample_limit ?: PROFILE_MAX_SAMPLES, "samples"));
    TRY(check_room(store->frames.count,
                   MIN((profile->sample_limit ?: PROFILE_MAX_SAMPLES) * 64, PROFILE_MAX_STORED_FRAMES), "frames"));
    uint32_t tags;
    TRY(store_tags(profile, &sample->tags, &tags));
    struct profile_sample kept = {
        .time_ns = sample->time_ns,
        .weight = sample->weight,
        .thread = sample->thread,
        .thread_allocated = sample->thread_allocated,
        .process = sample->process,
        .os_thread = sample->os_thread,
        .tags = tags,
        .held = (uint32_t)store->held.count,
        .held_count = (uint8_t)sample->held_count,
        .closure = sample->closure,
        .stack = store_stack(store, sample, delta),
        .depth = sample->depth,
        .caller_depth = sample->caller_depth,
        .event = sample->event,
        .activity = sample->activity,
        .walk_end = sample->walk_end,
    };
    VEC_PUSH(&profile->samples, kept);
    for (uint32_t i = 0; i < sample->held_count; i++)
        VEC_PUSH(&store->held, sample->held[i]);
    if (!profile->period[sample->event])
        profile->period[sample->event] = event_is_sampled(sample->event) ? MAX(sample->weight, 1) : 1;
    profile->start_ns = MIN(profile->start_ns, sample->time_ns);
    profile->end_ns = MAX(profile->end_ns, sample->time_ns);
    return NULL;
}

static struct error *add_counters(void *context, const struct recording_counters *counters)
{
    struct profile *profile = context;
    TRY(check_room(profile->counters.count, PROFILE_MAX_SAMPLES, "counter records"));
    VEC_PUSH(&profile->counters, *counters);
    profile->end_ns = MAX(profile->end_ns, counters->time_ns);
    return NULL;
}

static struct error *add_runtime(void *context, const struct recording_runtime *runtime)
{
    struct profile *profile = context;
    TRY(check_room(profile->runtimes.count, PROFILE_MAX_SAMPLES, "runtime records"));
    VEC_PUSH(&profile->runtimes, *runtime);
    return NULL;
}

static struct error *add_vitals(void *context, const struct recording_vitals *vitals)
{
    struct profile *profile = context;
    TRY(check_room(profile->vitals.count, profile->sample_limit ?: PROFILE_MAX_SAMPLES, "readings of vital signs"));
    TRY(check_room(profile->store->busy_count, PROFILE_MAX_STORED_FRAMES / 2, "readings of capabilities"));
    profile->store->busy_count += vitals->capability_count;
    struct recording_vitals kept = *vitals;
    size_t bytes = vitals->capability_count * sizeof(*vitals->busy_ns);
    kept.busy_ns = bytes ? memcpy(xmalloc(bytes), vitals->busy_ns, bytes) : NULL;
    VEC_PUSH(&profile->vitals, kept);
    return NULL;
}

static struct error *add_pause(void *context, const struct recording_pause *pause)
{
    struct profile *profile = context;
    TRY(check_room(profile->pauses.count, profile->sample_limit ?: PROFILE_MAX_SAMPLES, "pauses"));
    VEC_PUSH(&profile->pauses, *pause);
    return NULL;
}

static struct error *add_heap(void *context, const struct recording_heap *heap)
{
    struct profile *profile = context;
    TRY(check_room(profile->heaps.count, PROFILE_MAX_PROCESSES, "heaps"));
    VEC_PUSH(&profile->heaps, *heap);
    return NULL;
}

static struct error *add_suspect(void *context, const struct recording_suspect *suspect)
{
    struct profile *profile = context;
    TRY(check_room(profile->suspects.count, PROFILE_MAX_PROCESSES, "suspects"));
    VEC_PUSH(&profile->suspects, *suspect);
    profile->suspects.items[profile->suspects.count - 1].heap = profile->heaps.count - 1;
    return NULL;
}

static struct error *add_note(void *context, const char *note)
{
    struct profile *profile = context;
    VEC_FOR_EACH (known, &profile->notes)
        if (*known == note)
            return NULL;
    if (profile->notes.count < PROFILE_MAX_NOTES)
        VEC_PUSH(&profile->notes, profile->notes.count + 1 < PROFILE_MAX_NOTES ? note : "further notes are left out");
    return NULL;
}

static struct error *add_own_name(void *context, const char *name)
{
    struct profile *profile = context;
    VEC_FOR_EACH (known, &profile->own_names)
        if (*known == name)
            return NULL;
    TRY(check_room(profile->own_names.count, PROFILE_MAX_OWN_NAMES, "names of own code"));
    VEC_PUSH(&profile->own_names, name);
    return NULL;
}

struct recording_visitor profile_visitor(struct profile *profile)
{
    return (struct recording_visitor){
        .context = profile,
        .strings = &profile->store->strings,
        .segment = add_segment,
        .file = add_file,
        .process = add_process,
        .location = add_location,
        .own_user = add_own_user,
        .sample = add_sample,
        .counters = add_counters,
        .runtime = add_runtime,
        .vitals = add_vitals,
        .pause = add_pause,
        .heap = add_heap,
        .suspect = add_suspect,
        .note = add_note,
        .own_name = add_own_name,
    };
}

struct error *profile_feed(struct profile *profile, const uint8_t *bytes, size_t length)
{
    struct profile_store *store = profile->store;
    if (!length)
        return NULL;
    if (!store->fed_reader) {
        struct recording_visitor visitor = profile_visitor(profile);
        store->fed_reader = recording_reader_create(&visitor);
    }
    SCOPED_FILE FILE *stream = fmemopen((void *)bytes, length, "r");
    if (!stream)
        return error_from_errno(errno, "cannot read the recording");
    struct recording_extent extent;
    TRY(recording_read(store->fed_reader, stream, &extent));
    return extent.cut ? error_create(ERROR_DAMAGED, "the recording ends inside a chunk") : NULL;
}

void profile_drop_samples(struct profile *profile)
{
    struct profile_store *store = profile->store;
    profile->samples.count = profile->counters.count = profile->runtimes.count = profile->pauses.count = 0;
    drop_vitals(profile);
    store->runs.count = store->frames.count = store->held.count = 0;
    tag_sets_deinit(&store->tag_sets);
    store->dropped = true;
}

void profile_stack(const struct profile *profile, const struct profile_sample *sample, uint32_t *locations)
{
    const struct profile_store *store = profile->store;
    for (uint32_t index = sample->stack, end = sample->depth; end;) {
        const struct run *run = &store->runs.items[index];
        memcpy(locations + run->start, store->frames.items + run->offset, (end - run->start) * sizeof(*locations));
        end = run->start;
        index = run->parent;
    }
}

const struct held_closure *profile_held_closures(const struct profile *profile, const struct profile_sample *sample)
{
    return sample->held_count ? &profile->store->held.items[sample->held] : NULL;
}

uint32_t profile_own_user(const struct profile *profile, uint32_t location)
{
    const uint64_t *user = map_find(&profile->store->own_users, location);
    return user ? (uint32_t)*user : RECORDING_NONE;
}

uint32_t profile_find_key(const struct profile *profile, const char *name)
{
    for (uint32_t key = 0; key < profile->keys.count; key++)
        if (!strcmp(profile->keys.items[key], name))
            return key;
    return RECORDING_NONE;
}

uint64_t profile_key_value(const struct profile *profile, const struct profile_sample *sample, uint32_t key)
{
    switch (key) {
    case SAMPLE_KEY_PID:
        return profile->processes.items[sample->process].pid;
    case SAMPLE_KEY_OS_THREAD:
        return sample->os_thread;
    case SAMPLE_KEY_THREAD:
        return sample->thread;
    default:
        return tag_sets_find(&profile->store->tag_sets, sample->tags, key);
    }
}

const char *profile_tag(const struct profile *profile, const struct profile_sample *sample, uint32_t key)
{
    const struct tag_sets *sets = &profile->store->tag_sets;
    return strings_text(&sets->values, tag_sets_find(sets, sample->tags, key));
}
