/* Which samples a view has, and their stacks. */
#include "userspace/model/build_keys.h"
#include "userspace/profile/catch_runs.h"
#include "userspace/profile/view_rules.h"

#include <inttypes.h>

enum mark {
    MARK_KNOWN = 1,
    MARK_FOCUS = 2,
    MARK_IGNORE = 4,
    MARK_CALLERS = 8,
    MARK_HIDDEN = 16,
    MARK_PLUMBING = 32,
};

/* The frames that a stack may gain: its process, its splits, its owner, its closure, and a placeholder if it is empty.
 */
#define ADDED_FRAMES (QUERY_MAX_TERMS + 4)

/* A run of rules->recorded. */
struct extent {
    uint32_t start, end;
};

static bool any_matches(const struct query_terms *patterns, const struct name *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (query_pattern_matches(patterns->items[i], name))
            return true;
    return false;
}

static __attribute__((noinline)) void work_out(struct view *view, uint32_t id)
{
    const struct query *query = &view->query;
    const struct recording_location *location = &view->profile->locations.items[id];
    const struct name *name = &location->name;
    uint32_t marks = MARK_KNOWN;
    marks |= any_matches(&query->focus, name) ? MARK_FOCUS : 0;
    marks |= any_matches(&query->ignore, name) ? MARK_IGNORE : 0;
    marks |= any_matches(&query->hide, name) ? MARK_HIDDEN : 0;
    marks |= query->callers && query_pattern_matches(query->callers, name) ? MARK_CALLERS : 0;
    marks |= name->flags & NAME_PLUMBING && !query->raw ? MARK_PLUMBING : 0;
    view->rules->shown.items[id].frame = view_code_frame(view, location);
    view->rules->shown.items[id].marks = marks;
    view->rules->catch_parts.items[id] = query->raw || marks & (MARK_FOCUS | MARK_CALLERS) ? 0 : catch_part_of(name);
}

static inline struct shown_location shown(struct view *view, uint32_t location)
{
    if (!view->rules->shown.items[location].marks)
        work_out(view, location);
    return view->rules->shown.items[location];
}

/* Puts an inferred owner into rules->recorded, so that every choice counts it as a frame of that function. */
static void add_owner(struct view *view, const struct profile_sample *sample, uint32_t start)
{
    struct view_rules *rules = view->rules;
    rules->owner = owner_find(&rules->owners, sample, rules->recorded.items, start);
    rules->for_index = rules->owner.inferred && !view->query.raw ? rules->owner.frame : RECORDING_NONE;
    if (rules->for_index != RECORDING_NONE)
        VEC_INSERT(&rules->recorded, rules->for_index, rules->owner.location);
}

/* Fills rules->recorded, and narrows it to what the query keeps. False if it drops the sample. */
static bool load_stack(struct view *view, const struct profile_sample *sample, struct extent *kept)
{
    struct view_rules *rules = view->rules;
    const struct query *query = &view->query;
    if (rules->location_generation != view->profile->location_generation)
        rules->shown.count = 0;
    rules->location_generation = view->profile->location_generation;
    VEC_RESIZE(&rules->shown, view->profile->locations.count);
    VEC_RESIZE(&rules->catch_parts, view->profile->locations.count);
    VEC_RESERVE(&rules->recorded, sample->depth);
    profile_stack(view->profile, sample, rules->recorded.items);
    rules->recorded.count = sample->depth;
    kept->start = query->gc_caller ? 0 : sample->caller_depth;
    add_owner(view, sample, kept->start);
    kept->end = (uint32_t)rules->recorded.count;
    if (!query_filters_stacks(query))
        return true;

    bool focused = !query->focus.count, called = !query->callers;
    for (uint32_t i = kept->start; i < rules->recorded.count; i++) {
        uint32_t marks = shown(view, rules->recorded.items[i]).marks;
        if (marks & MARK_IGNORE)
            return false;
        if (marks & MARK_FOCUS && !focused) {
            focused = true;
            kept->start = i;
        }
        if (marks & MARK_CALLERS && focused) {
            called = true;
            kept->end = i + 1;
        }
    }
    /* A function's local bindings match too: the callers wanted are those of the whole run of matches. */
    for (uint32_t i = kept->end; query->callers && called && i-- > kept->start;) {
        uint32_t marks = shown(view, rules->recorded.items[i]).marks;
        if (marks & MARK_CALLERS)
            kept->end = i + 1;
        else if (!(marks & MARK_PLUMBING))
            break;
    }
    return focused && called;
}

bool view_selects(struct view *view, const struct profile_sample *sample)
{
    struct extent kept;
    return time_range_holds(query_time_range(&view->query, view->profile), sample->time_ns) &&
           query_wants_thread(&view->query, view->profile, sample) &&
           (!query_filters_stacks(&view->query) || load_stack(view, sample, &kept));
}

static uint32_t process_frame(struct view *view, uint32_t process)
{
    struct view_rules *rules = view->rules;
    VEC_RESIZE(&rules->process_frames, view->profile->processes.count);
    if (!rules->process_frames.items[process]) {
        const char *name = view->profile->processes.items[process].name;
        rules->process_frames.items[process] = view_plain_frame(view, FRAME_PROCESS, *name ? name : "[unknown]") + 1;
    }
    return rules->process_frames.items[process] - 1;
}

const uint32_t *view_locations(struct view *view, const struct profile_sample *sample, uint32_t *depth)
{
    struct extent kept;
    load_stack(view, sample, &kept);
    *depth = (uint32_t)view->rules->recorded.count;
    return view->rules->recorded.items;
}

/* Of the stack that was loaded last. */
static uint32_t loaded_owner(struct view *view, const struct profile_sample *sample)
{
    if (view->rules->owner.location != RECORDING_NONE)
        return view_owner_frame(view, view->rules->owner.location, view->rules->owner.inferred);
    return view_plain_frame(view, FRAME_CODE,
                            sample->activity == ACTIVITY_GC          ? "[gc]"
                            : sample->activity == ACTIVITY_UNSAMPLED ? "[unsampled]"
                                                                     : "[no owner]");
}

static bool loaded_owner_is_guessed(const struct view *view)
{
    uint32_t location = view->rules->owner.location;
    return location != RECORDING_NONE && view_is_guessed_function(&view->profile->locations.items[location].name);
}

static bool loaded_owner_is_inferred(const struct view *view)
{
    return view->rules->owner.inferred || loaded_owner_is_guessed(view);
}

uint32_t view_owner(struct view *view, const struct profile_sample *sample, bool *inferred)
{
    struct extent kept;
    load_stack(view, sample, &kept);
    *inferred = loaded_owner_is_inferred(view);
    return loaded_owner(view, sample);
}

bool view_has_own_code(struct view *view)
{
    return owner_finder_has_own_code(&view->rules->owners);
}

bool view_is_own(const struct view *view, const struct name *name)
{
    return owner_finder_is_own(&view->rules->owners, name);
}

uint64_t view_key_value(struct view *view, const struct profile_sample *sample, uint32_t key)
{
    bool inferred;
    return key == SAMPLE_KEY_OWNER ? 1 + view_owner(view, sample, &inferred)
                                   : profile_key_value(view->profile, sample, key);
}

const char *view_key_text(struct view *view, const struct profile_sample *sample, uint32_t key)
{
    if (key == SAMPLE_KEY_OWNER) {
        uint64_t frame = view_key_value(view, sample, key) - 1;
        return view->frames.items[frame].name;
    }
    const char *tag = profile_tag(view->profile, sample, key);
    uint64_t value = profile_key_value(view->profile, sample, key);
    /* A thread may have no label, but ghc is always working on something. */
    if (*tag || !value)
        return *tag ? tag : is_build_key(view->profile->keys.items[key]) ? "[unknown]" : "[none]";
    snprintf(view->rules->digits, sizeof(view->rules->digits), "%" PRIu64, value);
    return view->rules->digits;
}

const char *view_split_name(struct view *view, const struct profile_sample *sample, uint32_t key)
{
    const char *value = view_key_text(view, sample, key);
    struct buffer *text = &view->rules->text;
    text->length = 0;
    buffer_printf(text, "%s:%s", view->profile->keys.items[key], value);
    return (const char *)text->bytes;
}

static void push(struct view_rules *rules, uint32_t frame, uint32_t location)
{
    rules->frames.items[rules->frames.count++] = frame;
    rules->locations.items[rules->locations.count++] = location;
}

static void push_code(struct view *view, struct extent kept)
{
    struct view_rules *rules = view->rules;
    const uint32_t *recorded = rules->recorded.items;
    uint32_t *frames = rules->frames.items, *locations = rules->locations.items;
    size_t depth = rules->frames.count;
    bool repeats = view->query.raw;
    for (uint32_t i = kept.start, previous = RECORDING_NONE; i < kept.end; i++) {
        struct shown_location location = shown(view, recorded[i]);
        if (location.marks & (i + 1 < kept.end ? MARK_HIDDEN | MARK_PLUMBING : MARK_HIDDEN))
            continue;
        if (i == rules->for_index) {
            frames[depth] = previous = view_for_frame(view, recorded[i]);
            locations[depth++] = RECORDING_NONE;
            continue;
        }
        /* A repeat takes the earlier frame's place, so that the leaf keeps its own line. */
        depth -= location.frame == previous && !repeats;
        frames[depth] = previous = location.frame;
        locations[depth++] = recorded[i];
    }
    rules->frames.count = rules->locations.count =
        catch_runs_fold(frames, locations, depth, rules->catch_parts.items, rules->catch_parts.count);
}

/* Cuts each cycle out, so that every call that is left really happened, and the leaf stays. */
static void fold_recursion(struct view *view)
{
    struct view_rules *rules = view->rules;
    VEC_RESIZE(&rules->positions, view->frames.count);
    uint32_t depth = 0;
    for (size_t i = 0; i < rules->frames.count; i++) {
        uint32_t frame = rules->frames.items[i], *position = &rules->positions.items[frame];
        if (*position >= depth || rules->frames.items[*position] != frame)
            *position = depth;
        rules->frames.items[*position] = frame;
        rules->locations.items[*position] = rules->locations.items[i];
        depth = *position + 1;
    }
    rules->frames.count = rules->locations.count = depth;
}

static void reverse(uint32_t *items, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        uint32_t first = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = first;
    }
}

static uint32_t running_location(const struct view *view, const struct profile_sample *sample)
{
    const uint32_t *recorded = view->rules->recorded.items;
    uint32_t depth = (uint32_t)view->rules->recorded.count;
    while (sample->activity == ACTIVITY_BLOCKED && depth > 1 &&
           view->profile->locations.items[recorded[depth - 1]].name.kind == NAME_MARKER)
        depth--;
    return depth ? recorded[depth - 1] : RECORDING_NONE;
}

static uint32_t key_frame(struct view *view, const struct profile_sample *sample)
{
    uint32_t key = view->rules->by_key;
    if (key == SAMPLE_KEY_OWNER)
        return loaded_owner(view, sample);
    bool known = key != RECORDING_NONE && profile_key_value(view->profile, sample, key);
    return view_plain_frame(view, FRAME_CODE, known ? view_key_text(view, sample, key) : "[unknown]");
}

struct view_stack view_stack(struct view *view, const struct profile_sample *sample)
{
    struct view_rules *rules = view->rules;
    struct extent kept;
    load_stack(view, sample, &kept);
    rules->frames.count = rules->locations.count = 0;
    VEC_RESERVE(&rules->frames, sample->depth + ADDED_FRAMES);
    VEC_RESERVE(&rules->locations, sample->depth + ADDED_FRAMES);

    if (!view->profile->folded)
        push(rules, process_frame(view, sample->process), RECORDING_NONE);
    for (uint32_t key = 0; key < view->profile->keys.count; key++)
        if (rules->split_keys >> key & 1)
            push(rules, view_plain_frame(view, FRAME_SPLIT, view_split_name(view, sample, key)), RECORDING_NONE);
    size_t roots = rules->frames.count;
    if (view->query.by == UNIT_KEY)
        push(rules, key_frame(view, sample), RECORDING_NONE);
    else
        push_code(view, kept);
    if (rules->frames.count == roots)
        push(rules, view_plain_frame(view, FRAME_CODE, sample->depth ? "[hidden]" : "[unknown]"), RECORDING_NONE);
    if (view->query.fold_recursion)
        fold_recursion(view);
    if (view->query.by == UNIT_CLOSURE && event_kinds[sample->event].unit == IN_BYTES)
        push(rules, view_closure_frame(view, sample->closure), RECORDING_NONE);

    uint32_t depth = (uint32_t)rules->frames.count;
    if (view->inverted) {
        reverse(rules->frames.items, depth);
        reverse(rules->locations.items, depth);
    }
    return (struct view_stack){
        .frames = rules->frames.items,
        .locations = rules->locations.items,
        .depth = depth,
        .leaf = view->inverted ? 0 : depth - 1,
        .running = running_location(view, sample),
        .inferred = rules->by_key == SAMPLE_KEY_OWNER && loaded_owner_is_inferred(view),
        .guessed = rules->by_key == SAMPLE_KEY_OWNER && loaded_owner_is_guessed(view),
    };
}

static int compare_times(const void *a, const void *b, void *context)
{
    const struct profile_sample *samples = context;
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return COMPARE(samples[first].time_ns, samples[second].time_ns) ?: COMPARE(first, second);
}

void view_refresh(struct view *view)
{
    const struct profile *profile = view->profile;
    view->event = query_event(&view->query, profile);
    view->rules->by_key = view->query.by == UNIT_KEY ? profile_find_key(profile, view->query.by_key) : RECORDING_NONE;
    view->rules->split_keys = query_split_keys(&view->query, profile);
    view->samples.count = view->weight = view->sample_count = 0;
    bool ordered = true;
    uint64_t latest_ns = 0;
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (sample->event != view->event || !view_selects(view, sample))
            continue;
        VEC_PUSH(&view->samples, i);
        view->weight += sample->weight;
        view->sample_count += profile_sample_count(profile, sample);
        ordered &= sample->time_ns >= latest_ns;
        latest_ns = sample->time_ns;
    }
    if (!ordered)
        qsort_r(view->samples.items, view->samples.count, sizeof(uint32_t), compare_times, profile->samples.items);
}

struct view *view_create(const struct profile *profile, const struct query *query)
{
    struct view *view = xcalloc(1, sizeof(*view));
    view->profile = profile;
    if (query)
        view->query = *query;
    view->inverted = view->query.invert || view->query.callers;
    view->rules = xcalloc(1, sizeof(*view->rules));
    view->rules->owners = (struct owner_finder){.profile = profile, .own_names = &view->query.own};
    view_refresh(view);
    return view;
}

void view_destroy(struct view *view)
{
    if (!view)
        return;
    struct view_rules *rules = view->rules;
    strings_deinit(&rules->strings);
    map_deinit(&rules->frame_index);
    map_deinit(&rules->ambiguous_sources);
    VEC_DEINIT(&rules->shown);
    owner_finder_deinit(&rules->owners);
    VEC_DEINIT(&rules->process_frames);
    VEC_DEINIT(&rules->positions);
    VEC_DEINIT(&rules->catch_parts);
    VEC_DEINIT(&rules->recorded);
    VEC_DEINIT(&rules->frames);
    VEC_DEINIT(&rules->locations);
    buffer_deinit(&rules->text);
    free(rules);
    VEC_DEINIT(&view->samples);
    VEC_DEINIT(&view->frames);
    VEC_DEINIT(&view->counts_as);
    free(view);
}
