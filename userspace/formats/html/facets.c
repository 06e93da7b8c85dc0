#include "userspace/formats/html/facets.h"

#include "userspace/model/words.h"

#include <inttypes.h>

enum {
    /* A program may start a thread for each request, and no menu can list those. */
    MAX_LISTED_THREADS = 2000,
    MAX_COMMAND_BYTES = 120,
};

static void add_facet(struct facets *facets, const char *key, const char *title)
{
    struct facet facet = {.key = key, .title = title};
    while (facet.by_context.count < facets->flags.count)
        VEC_PUSH(&facet.by_context, -1);
    VEC_PUSH(&facets->all, facet);
}

static void add_standing_facets(struct facets *facets)
{
    static const char *const words[FACET_FIRST_BUILD_TABLE][2] = {
        [FACET_STATE] = {"state", "States"},    [FACET_PROCESS] = {"process", "Processes"},
        [FACET_THREAD] = {"thread", "Threads"}, [FACET_CAPABILITY] = {"capability", "Capabilities"},
        [FACET_LABEL] = {"label", "Labels"},    [FACET_OWNER] = {"owner", "Whose work"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        add_facet(facets, words[i][0], words[i][1]);
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++)
        add_facet(facets, build_table_words[table].key, build_table_words[table].title);
}

static size_t facet_of_tag(struct facets *facets, const char *key)
{
    size_t index = FACET_FIRST_TAG;
    while (index < facets->all.count && strcmp(facets->all.items[index].title, key) != 0)
        index++;
    if (index == facets->all.count) {
        SCOPED_FREE char *unique = xasprintf("tag-%s", key);
        add_facet(facets, strings_keep(&facets->texts, unique), key);
    }
    return index;
}

/* Of the newest context. A value without a name is none. */
static int set_value(struct facets *facets, size_t index, struct facet_value value)
{
    if (!*value.name)
        return -1;
    struct facet *facet = &facets->all.items[index];
    bool added;
    uint32_t name = strings_intern(&facets->texts, value.name);
    uint64_t *found = map_upsert(&facet->index, name, &added);
    if (added) {
        *found = facet->values.count;
        value.name = strings_text(&facets->texts, name);
        VEC_PUSH(&facet->values, value);
    }
    return facet->by_context.items[facets->flags.count - 1] = (int)*found;
}

static char *process_name(const struct view *view, uint32_t id)
{
    const struct recording_process *process = &view->profile->processes.items[id];
    const char *arguments = view->query.show_arguments ? strchrnul(process->command_line, ' ') : "";
    /* The end of a compiler's command line is what tells it from the others. */
    bool cut = strlen(arguments) > MAX_COMMAND_BYTES;
    if (cut)
        arguments += strlen(arguments) - MAX_COMMAND_BYTES;
    while (((unsigned char)*arguments & 0xc0) == 0x80)
        arguments++;
    return xasprintf("%s (%u)%s%s", process->name, process->pid, cut ? " …" : "", arguments);
}

/* A thread has a name for each of its labels, or one label would be credited with the others' samples. */
static char *thread_name(const struct profile *profile, const struct profile_sample *sample)
{
    const struct recording_process *process = &profile->processes.items[sample->process];
    SCOPED_FREE char *where =
        profile->processes.count > 1 ? xasprintf(" of %s (%u)", process->name, process->pid) : NULL;
    if (!sample->thread)
        return xasprintf("OS thread %u%s", sample->os_thread, where ?: "");
    const char *label = profile_label(profile, sample);
    return xasprintf("%s%sthread %" PRIu64 "%s", label, *label ? ": " : "", sample->thread, where ?: "");
}

static void set_thread(struct facets *facets, const struct view *view, const struct profile_sample *sample)
{
    SCOPED_FREE char *process = process_name(view, sample->process);
    SCOPED_FREE char *thread = thread_name(view->profile, sample);
    int process_value = set_value(facets, FACET_PROCESS, (struct facet_value){.name = process});
    set_value(facets, FACET_THREAD, (struct facet_value){.name = thread, .process = process_value});
    const char *number = profile_tag(view->profile, sample, SAMPLE_KEY_CAPABILITY);
    SCOPED_FREE char *capability = xasprintf("capability %s", number);
    set_value(facets, FACET_CAPABILITY, (struct facet_value){.name = *number ? capability : ""});
}

static void set_tags(struct facets *facets, const struct profile *profile, const struct profile_sample *sample)
{
    set_value(facets, FACET_LABEL, (struct facet_value){.name = profile_label(profile, sample)});
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT && build_has_sample(profile, sample); table++) {
        const char *name = build_row_name(profile, sample, table, &facets->text);
        bool inferred = without_inferred_mark(name) != name;
        set_value(facets, FACET_FIRST_BUILD_TABLE + table, (struct facet_value){.name = without_inferred_mark(name)});
        if (inferred)
            facets->flags.items[facets->flags.count - 1] |= CONTEXT_INFERRED << (FACET_FIRST_BUILD_TABLE + table);
    }
    for (uint32_t key = SAMPLE_KEY_OWNER + 1; key < profile->keys.count; key++)
        if (!is_build_key(profile->keys.items[key]))
            set_value(facets, facet_of_tag(facets, profile->keys.items[key]),
                      (struct facet_value){.name = profile_tag(profile, sample, key)});
}

static bool is_in_plugin(struct facets *facets, const struct graph *graph, uint32_t wanted)
{
    for (size_t node = facets->in_plugin.count; node <= wanted; node++) {
        const struct call_node *call = &graph->tree.nodes.items[node];
        bool inside = node && (facets->in_plugin.items[call->parent] ||
                               graph->functions.items[call->frame].frame.flags & NAME_PLUGIN);
        VEC_PUSH(&facets->in_plugin, inside);
    }
    return facets->in_plugin.items[wanted];
}

static struct facet_value state_of(struct view *view, const struct profile_sample *sample, bool in_plugin)
{
    uint32_t depth = 0;
    const uint32_t *locations = sample->activity == ACTIVITY_BLOCKED ? view_locations(view, sample, &depth) : NULL;
    while (depth--) {
        const char *name = view->profile->locations.items[locations[depth]].name.function;
        if (graph_is_wait(name))
            return (struct facet_value){.name = name, .tint = palette_wait(name)};
    }
    if (in_plugin && sample->activity != ACTIVITY_GC)
        return (struct facet_value){.name = "plugin", .tint = palette_plugin("")};
    return (struct facet_value){.name = activity_words[sample->activity].phrase,
                                .tint = palette_activities[sample->activity]};
}

uint32_t facets_add(struct facets *facets, const struct graph *graph, const struct graph_layer *layer,
                    const struct profile_sample *sample, uint32_t node)
{
    if (!facets->all.count)
        add_standing_facets(facets);
    struct view *view = layer->view;
    bool inferred = false, owned = view->event != EVENT_LIVE && view_has_own_code(view);
    uint32_t owner = owned ? view_owner(view, sample, &inferred) : RECORDING_NONE;
    struct facet_value state = state_of(view, sample, is_in_plugin(facets, graph, node));
    uint32_t flags = (inferred ? CONTEXT_INFERRED << FACET_OWNER : 0) |
                     (sample->walk_end == WALK_COMPLETE ? CONTEXT_COMPLETE : 0) |
                     (sample->activity == ACTIVITY_GC ? CONTEXT_GC : 0);

    uint64_t key[] = {(uintptr_t)layer, sample->process, sample->thread,        sample->thread ? 0 : sample->os_thread,
                      sample->tags,     owner,           (uintptr_t)state.name, flags};
    bool added;
    uint64_t *context = map_upsert(&facets->contexts, strings_hash(key, sizeof(key)), &added);
    if (added) {
        *context = facets->flags.count;
        VEC_PUSH(&facets->flags, flags);
        VEC_PUSH(&facets->shares, 0);
        VEC_FOR_EACH (facet, &facets->all)
            VEC_PUSH(&facet->by_context, -1);
        if (facets->timed) {
            set_value(facets, FACET_STATE, state);
            set_thread(facets, view, sample);
        }
        set_tags(facets, view->profile, sample);
    }
    if (added && owned)
        set_value(facets, FACET_OWNER,
                  (struct facet_value){.name = view->frames.items[owner].name, .view = view, .frame = owner});
    facets->shares.items[*context] += (double)sample->weight / (double)MAX(view->weight, 1);
    return (uint32_t)*context;
}

static int compare_values(const void *left, const void *right)
{
    const struct facet_value *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: strcmp(a->name, b->name);
}

/* Gives each old index's new one, or -1. The caller frees it. */
static int *rank_values(struct facets *facets, struct facet *facet, size_t limit)
{
    for (size_t context = 0; context < facets->flags.count; context++)
        if (facet->by_context.items[context] >= 0)
            facet->values.items[facet->by_context.items[context]].share += facets->shares.items[context];
    VEC_SORT(&facet->values, compare_values);
    int *moved = xcalloc(facet->values.count + 1, sizeof(*moved));
    for (size_t i = 0; i < facet->values.count; i++) {
        uint64_t *index = map_upsert(&facet->index, strings_intern(&facets->texts, facet->values.items[i].name), NULL);
        moved[*index] = i < limit ? (int)i : -1;
        *index = i;
    }
    facet->values.count = MIN(facet->values.count, limit);
    VEC_FOR_EACH (value, &facet->by_context)
        *value = *value < 0 ? -1 : moved[*value];
    return moved;
}

void facets_rank(struct facets *facets)
{
    if (!facets->all.count)
        add_standing_facets(facets);
    for (size_t i = 0; i < facets->all.count; i++) {
        SCOPED_FREE int *moved =
            rank_values(facets, &facets->all.items[i], i == FACET_THREAD ? MAX_LISTED_THREADS : SIZE_MAX);
        if (i == FACET_PROCESS)
            VEC_FOR_EACH (thread, &facets->all.items[FACET_THREAD].values)
                thread->process = moved[thread->process];
    }
}

int facets_find_process(struct facets *facets, const struct view *view, uint32_t process)
{
    SCOPED_FREE char *name = process_name(view, process);
    const uint64_t *index = map_find(&facets->all.items[FACET_PROCESS].index, strings_intern(&facets->texts, name));
    return index ? (int)*index : -1;
}

void facets_deinit(struct facets *facets)
{
    VEC_FOR_EACH (facet, &facets->all) {
        VEC_DEINIT(&facet->values);
        VEC_DEINIT(&facet->by_context);
        map_deinit(&facet->index);
    }
    VEC_DEINIT(&facets->all);
    VEC_DEINIT(&facets->flags);
    VEC_DEINIT(&facets->shares);
    VEC_DEINIT(&facets->in_plugin);
    strings_deinit(&facets->texts);
    map_deinit(&facets->contexts);
    buffer_deinit(&facets->text);
}
