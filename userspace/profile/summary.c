#include "userspace/profile/summary.h"

#include "base/text.h"
#include "userspace/model/build_keys.h"
#include "userspace/model/words.h"

#include <math.h>

enum {
    MAX_THREADS = 8192,   /* a server may start one for each request */
    ENOUGH_SAMPLES = 400, /* a share is then within 5 points, 19 times in 20 */
};

/* Each is an index plus 1. A `plugin` of 0 is none; a `package` of 0 is not yet known. */
struct location_groups {
    uint32_t package, plugin;
};

struct summary_index {
    struct strings names;
    struct map packages, plugins; /* by the id of the name */
    struct map threads;
    VEC(struct location_groups) by_location;
    uint64_t location_generation;
    uint64_t stacks;
    uint64_t thread_allocated_bytes;
};

static void add_amount(struct summary_amount *amount, struct summary_amount more)
{
    amount->weight += more.weight;
    amount->samples += more.samples;
}

static uint32_t group_number(struct summary *summary, summary_groups *groups, struct map *index, const char *name,
                             const struct name *member)
{
    uint64_t *number = map_upsert(index, strings_intern(&summary->index->names, name), NULL);
    if (!*number) {
        VEC_PUSH(groups, (struct summary_group){.name = name, .kind = member->kind});
        *number = groups->count;
    }
    struct summary_group *group = &groups->items[*number - 1];
    group->plugin |= (member->flags & NAME_PLUGIN) != 0;
    if (member->kind == NAME_HASKELL)
        group->kind = NAME_HASKELL;
    return (uint32_t)*number;
}

static __attribute__((noinline)) void find_groups(struct summary *summary, uint32_t id)
{
    struct summary_index *index = summary->index;
    const struct recording_location *location = &summary->view->profile->locations.items[id];
    const struct name *name = &location->name;
    const char *package = view_package_name(summary->view->profile, location);
    index->by_location.items[id].package = group_number(summary, &summary->packages, &index->packages, package, name);
    if (!(name->flags & NAME_PLUGIN))
        return;
    index->by_location.items[id].plugin = group_number(summary, &summary->plugins, &index->plugins,
                                                       *name_of_plugin(name) ? name_of_plugin(name) : package, name);
}

static inline struct location_groups groups_of(struct summary *summary, uint32_t location)
{
    if (!summary->index->by_location.items[location].package)
        find_groups(summary, location);
    return summary->index->by_location.items[location];
}

static void add_total(struct summary_group *group, uint64_t stack, uint64_t weight)
{
    group->total += group->last_stack == stack ? 0 : weight;
    group->last_stack = stack;
}

static void add_to_groups(struct summary *summary, const struct view_stack *stack, uint64_t weight)
{
    uint64_t this_stack = ++summary->index->stacks;
    struct location_groups groups = {0};
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t location = stack->locations[stack->leaf ? i : stack->depth - 1 - i];
        if (location == RECORDING_NONE)
            continue;
        groups = groups_of(summary, location);
        add_total(&summary->packages.items[groups.package - 1], this_stack, weight);
        if (groups.plugin)
            add_total(&summary->plugins.items[groups.plugin - 1], this_stack, weight);
    }
    if (groups.package)
        summary->packages.items[groups.package - 1].self += weight;
    if (groups.plugin)
        summary->plugins.items[groups.plugin - 1].self += weight;
}

static void add_naming(struct summary *summary, const struct profile_sample *sample, uint32_t running,
                       struct summary_amount amount)
{
    if (running == RECORDING_NONE)
        return;
    const struct name *name = &summary->view->profile->locations.items[running].name;
    if (name->kind != NAME_MARKER && *name->function && !(name->flags & (NAME_GUESS | NAME_UNNAMED))) {
        add_amount(&summary->named, amount);
        return;
    }
    /* [byte array] is all that such an object can be called, so there is no remedy to give. */
    if (sample->event == EVENT_LIVE && name->kind == NAME_MARKER)
        return;
    uint32_t number = groups_of(summary, running).package;
    struct summary_group *package = &summary->packages.items[number - 1];
    package->unnamed += amount.weight;
    package->despite_dwarf += name->evidence == EVIDENCE_DWARF ? amount.weight : 0;
    package->despite_ipe += name->evidence == EVIDENCE_IPE ? amount.weight : 0;
    package->unnamed_process = sample->process;
}

static void add_stack(struct summary *summary, const struct profile_sample *sample, struct summary_amount amount)
{
    struct view_stack stack = view_stack(summary->view, sample);
    function_table_add_stack(&summary->functions, summary->view, &stack, amount.weight, amount.samples);
    add_to_groups(summary, &stack, amount.weight);
    struct view_stack owner = view_stack(summary->owners_view, sample);
    function_table_add_stack(&summary->owners, summary->owners_view, &owner, amount.weight, amount.samples);
    symptoms_add(&summary->symptoms, sample, &owner);
    build_costs_add(&summary->build, summary->view->profile, sample);
    add_amount(&summary->all, amount);
    add_amount(&summary->by_activity[sample->activity], amount);
    /* A collection is timed as a whole, and has no stack either. */
    if (sample->activity != ACTIVITY_UNSAMPLED && !(sample->event == EVENT_PAUSE && sample->activity == ACTIVITY_GC)) {
        add_amount(&summary->walked, amount);
        add_amount(&summary->by_walk_end[sample->walk_end], amount);
        add_naming(summary, sample, stack.running, amount);
    }
    if (sample->activity == ACTIVITY_HASKELL && sample->walk_end == WALK_COMPLETE)
        add_amount(&summary->haskell_complete, amount);
    add_amount(&summary->processes.items[sample->process].amount, amount);
}

/* By the label's text, as its id is given out afresh when the samples are dropped. */
static uint64_t thread_key(uint32_t process, uint64_t thread, const char *label)
{
    uint64_t parts[] = {process, thread, strings_hash(label, strlen(label))};
    return strings_hash(parts, sizeof(parts));
}

static int compare_threads(const void *a, const void *b)
{
    const struct summary_thread *first = a, *second = b;
    return COMPARE(second->amount.weight, first->amount.weight)
               ?: COMPARE(second->allocated_bytes, first->allocated_bytes)
               ?: COMPARE(first->process, second->process) ?: COMPARE(first->thread, second->thread) ?: strcmp(first->label, second->label);
}

static void forget_idlest_threads(struct summary *summary)
{
    VEC_SORT(&summary->threads, compare_threads);
    summary->threads.count /= 2;
    map_clear(&summary->index->threads);
    for (size_t i = 0; i < summary->threads.count; i++)
        *map_upsert(&summary->index->threads, summary->threads.items[i].key, NULL) = i + 1;
}

static void add_to_thread(struct summary *summary, const struct profile_sample *sample, struct summary_amount amount)
{
    if (summary->threads.count == MAX_THREADS)
        forget_idlest_threads(summary);
    const char *label = profile_label(summary->view->profile, sample);
    uint64_t key = thread_key(sample->process, sample->thread, label);
    uint64_t *number = map_upsert(&summary->index->threads, key, NULL);
    if (!*number) {
        struct summary_thread added = {.process = sample->process, .thread = sample->thread, .key = key};
        snprintf(added.label, sizeof(added.label), "%s", label);
        text_clean(added.label);
        VEC_PUSH(&summary->threads, added);
        *number = summary->threads.count;
    }
    struct summary_thread *thread = &summary->threads.items[*number - 1];
    if (sample->event == summary->view->event)
        add_amount(&thread->amount, amount);
    thread->allocated_bytes += sample->thread_allocated;
    summary->index->thread_allocated_bytes += sample->thread_allocated;
}

static void add_counters(struct recording_counters *sum, const struct recording_counters *more)
{
    for (size_t i = 0; i < LOSS_COUNT; i++)
        sum->lost[i] += more->lost[i];
    sum->other_ticks += more->other_ticks;
    sum->cpu_ns += more->has_cpu_ns ? more->cpu_ns : 0;
    sum->has_cpu_ns |= more->has_cpu_ns;
}

static void add_runtime(struct summary *summary, const struct recording_runtime *more)
{
    struct recording_runtime *sum = &summary->runtime;
    summary->has_runtime = true;
    summary->processes.items[more->process].allocated_bytes += more->allocated_bytes;
    sum->allocated_bytes += more->allocated_bytes;
    if (!more->has_collections)
        return;
    sum->has_collections = true;
    sum->collections += more->collections;
    summary->untimed_collections += more->pause_ns ? 0 : more->collections;
    sum->pause_ns += more->pause_ns;
    sum->longest_pause_ns = MAX(sum->longest_pause_ns, more->longest_pause_ns);
}

void summary_update(struct summary *summary)
{
    struct view *view = summary->view;
    const struct profile *profile = view->profile;
    struct summary_index *index = summary->index;
    view->event = query_event(&view->query, profile);
    if (index->location_generation != profile->location_generation)
        index->by_location.count = 0;
    index->location_generation = profile->location_generation;
    VEC_RESIZE(&index->by_location, profile->locations.count);
    VEC_RESIZE(&summary->processes, profile->processes.count);
    symptoms_begin_update(&summary->symptoms);

    VEC_FOR_EACH (sample, &profile->samples) {
        if (!view_selects(view, sample)) {
            summary->hid_managers = summary->hid_managers || query_hides_manager(&view->query, profile, sample);
            continue;
        }
        struct summary_amount amount = {sample->weight, profile_sample_count(profile, sample)};
        add_amount(&summary->by_event[sample->event], amount);
        if (sample->thread)
            add_to_thread(summary, sample, amount);
        if (sample->event == view->event)
            add_stack(summary, sample, amount);
        else
            symptoms_add(&summary->symptoms, sample, NULL);
        if (sample->event == EVENT_CALLS) {
            struct view_stack stack = view_stack(summary->calls_view, sample);
            function_table_add_stack(&summary->calls, summary->calls_view, &stack, amount.weight, amount.samples);
        }
    }
    struct time_range range = query_time_range(&view->query, profile);
    VEC_FOR_EACH (counters, &profile->counters)
        if (time_range_holds(range, counters->time_ns))
            add_counters(&summary->counters, counters);
    VEC_FOR_EACH (runtime, &profile->runtimes)
        if (time_range_holds(range, runtime->time_ns) &&
            query_wants_process(&view->query, &profile->processes.items[runtime->process]))
            add_runtime(summary, runtime);
    vital_signs_update(&summary->vitals, profile, &view->query);
}

struct summary *summary_create(const struct profile *profile, const struct query *query)
{
    struct summary *summary = xcalloc(1, sizeof(*summary));
    summary->view = view_create(profile, query);
    struct query by_owner = summary->view->query;
    by_owner.by = UNIT_KEY;
    by_owner.by_key = "owner";
    summary->owners_view = view_create(profile, &by_owner);
    summary->symptoms.owners_view = summary->owners_view;
    summary->calls_view = view_create(profile, &(struct query){.has_event = true, .event = EVENT_CALLS});
    summary->index = xcalloc(1, sizeof(*summary->index));
    return summary;
}

void summary_destroy(struct summary *summary)
{
    if (!summary)
        return;
    view_destroy(summary->view);
    view_destroy(summary->calls_view);
    view_destroy(summary->owners_view);
    vital_signs_deinit(&summary->vitals);
    symptoms_deinit(&summary->symptoms);
    build_costs_deinit(&summary->build);
    function_table_deinit(&summary->owners);
    function_table_deinit(&summary->functions);
    function_table_deinit(&summary->calls);
    VEC_DEINIT(&summary->processes);
    VEC_DEINIT(&summary->packages);
    VEC_DEINIT(&summary->plugins);
    VEC_DEINIT(&summary->threads);
    strings_deinit(&summary->index->names);
    map_deinit(&summary->index->packages);
    map_deinit(&summary->index->plugins);
    map_deinit(&summary->index->threads);
    VEC_DEINIT(&summary->index->by_location);
    free(summary->index);
    free(summary);
}

uint64_t summary_lost(const struct summary *summary)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < LOSS_COUNT; i++)
        lost += summary->counters.lost[i];
    return lost;
}

bool summary_runtime_applies(const struct summary *summary)
{
    const struct query *query = &summary->view->query;
    return summary->has_runtime && !query_filters_threads(query) && !query_filters_stacks(query);
}

bool summary_allocated_bytes(const struct summary *summary, uint64_t *bytes)
{
    const struct view *view = summary->view;
    if (summary_runtime_applies(summary)) {
        *bytes = summary->runtime.allocated_bytes;
        return true;
    }
    /* What a thread allocated between two ticks says nothing of the stack at the second. */
    *bytes = query_filters_stacks(&view->query) ? 0 : summary->index->thread_allocated_bytes;
    if (*bytes)
        return true;
    *bytes = summary->by_event[EVENT_ALLOC].weight;
    return view->profile->period[EVENT_ALLOC];
}

bool summary_kernel_cpu_ns(const struct summary *summary, uint64_t *ns)
{
    const struct query *query = &summary->view->query;
    *ns = summary->counters.cpu_ns;
    return summary->counters.has_cpu_ns && !query_filters_threads(query) && !query_filters_stacks(query) &&
           !query->pids.count && !query->processes.count && query->since.kind == MOMENT_OPEN &&
           query->until.kind == MOMENT_OPEN;
}

bool summary_shows_activity(const struct summary *summary, enum activity activity)
{
    if (activity == ACTIVITY_UNSAMPLED || activity == ACTIVITY_OTHER)
        return summary->by_activity[activity].weight;
    return activity != ACTIVITY_BLOCKED || summary->view->event == EVENT_WALL;
}

double summary_activity_share(const struct summary *summary, enum activity activity)
{
    return summary->all.weight ? (double)summary->by_activity[activity].weight / (double)summary->all.weight : 0;
}

char *summary_sparse_warning(enum event event, uint64_t samples)
{
    if (!samples || samples >= ENOUGH_SAMPLES || !event_is_sampled(event) || event == EVENT_PAUSE)
        return NULL;
    return xasprintf("only %s %s sample%s: a share may be off by %.0f points; record for longer, or with %s",
                     units_count(samples).text, event_kinds[event].key, samples == 1 ? "" : "s",
                     ceil(98 / sqrt((double)samples)),
                     event == EVENT_ALLOC ? "a smaller --alloc-every" : "a higher -F");
}

static int compare_groups(const void *a, const void *b)
{
    const struct summary_group *first = a, *second = b;
    return COMPARE(second->self, first->self) ?: COMPARE(second->total, first->total)
                                                  ?: strcmp(first->name, second->name);
}

void summary_list_groups(const summary_groups *groups, summary_groups *listed)
{
    VEC_FOR_EACH (group, groups)
        if (group->self || (group->total && group->kind != NAME_MARKER))
            VEC_PUSH(listed, *group);
    VEC_SORT(listed, compare_groups);
}

static int compare_processes(const void *a, const void *b, void *context)
{
    const struct summary_process *processes = context;
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return COMPARE(processes[second].amount.weight, processes[first].amount.weight) ?: COMPARE(first, second);
}

void summary_list_processes(const struct summary *summary, summary_process_ids *ids)
{
    for (uint32_t id = 0; id < summary->processes.count; id++)
        if (summary->processes.items[id].amount.samples)
            VEC_PUSH(ids, id);
    if (ids->count > 1)
        qsort_r(ids->items, ids->count, sizeof(*ids->items), compare_processes, summary->processes.items);
}

void summary_list_threads(const struct summary *summary, summary_threads *listed)
{
    VEC_FOR_EACH (thread, &summary->threads)
        VEC_PUSH(listed, *thread);
    VEC_SORT(listed, compare_threads);
}

static int compare_unnamed(const void *a, const void *b)
{
    const struct summary_group *first = a, *second = b;
    return COMPARE(second->unnamed, first->unnamed) ?: strcmp(first->name, second->name);
}

void summary_list_unnamed(const struct summary *summary, summary_groups *listed)
{
    VEC_FOR_EACH (group, &summary->packages)
        if (group->unnamed)
            VEC_PUSH(listed, *group);
    VEC_SORT(listed, compare_unnamed);
}
