#include "userspace/profile/build_costs.h"

#include "userspace/system/units.h"

enum {
    LEADING_PERCENT = 10,
    MAX_LINE = 1 << 24,
    LEAST_MOMENT_MS = 10,
    PERIODS_A_MOMENT = 4, /* so that a busy core is sampled in each */
    SEVERAL_MODULES = UINT32_MAX,
};

const struct build_table_words build_table_words[BUILD_TABLE_COUNT] = {
    [BUILD_PACKAGES] = {"packages", "Packages compiled"},
    [BUILD_MODULES] = {"modules", "Modules compiled"},
    [BUILD_PHASES] = {"phases", "Phases"},
    [BUILD_DECLARATIONS] = {"declarations", "Declarations"},
    [BUILD_LINES] = {"lines", "Lines compiled"},
    [BUILD_FAMILIES] = {"families", "Type families"},
    [BUILD_SPLICES] = {"splices", "Splices"},
    [BUILD_PLUGIN_MODULES] = {"plugin_modules", "Plugins, by module"},
    [BUILD_PLUGIN_LINES] = {"plugin_lines", "Plugins, by line"},
};

const char *build_tag(const struct profile *profile, const struct profile_sample *sample, const char *key)
{
    return profile_tag(profile, sample, profile_find_key(profile, key));
}

char *build_compiled_path(const struct profile *profile, const struct profile_sample *sample, uint32_t *line)
{
    const char *place = without_inferred_mark(build_tag(profile, sample, TAG_COMPILED_LINE));
    const char *colon = strrchr(place, ':');
    unsigned long number = colon ? strtoul(colon + 1, NULL, 10) : 0;
    if (!number || number > MAX_LINE)
        return NULL;
    *line = (uint32_t)number;
    const char *directory = *place == '/' ? "" : profile->processes.items[sample->process].directory;
    return xasprintf("%s%s%.*s", directory, *directory ? "/" : "", (int)(colon - place), place);
}

bool build_has_sample(const struct profile *profile, const struct profile_sample *sample)
{
    return *build_tag(profile, sample, TAG_COMPILED_MODULE) || *build_tag(profile, sample, TAG_PHASE);
}

/* "NAME at PLACE", for a sample whose phase is `kind` and then NAME. */
static const char *name_with_place(const char *phase, const char *kind, const char *word, const char *place,
                                   struct buffer *text)
{
    if (strncmp(phase, kind, strlen(kind)) != 0 || !*place)
        return "";
    text->length = 0;
    buffer_printf(text, "%s %s %s", phase + strlen(kind), word, place);
    return (const char *)text->bytes;
}

const char *build_row_name(const struct profile *profile, const struct profile_sample *sample, enum build_table table,
                           struct buffer *text)
{
    static const char *const keys[BUILD_TABLE_COUNT] = {
        [BUILD_PACKAGES] = TAG_COMPILED_PACKAGE,
        [BUILD_MODULES] = TAG_COMPILED_MODULE,
        [BUILD_PHASES] = TAG_PHASE,
        [BUILD_DECLARATIONS] = TAG_DECLARATION,
        [BUILD_LINES] = TAG_COMPILED_LINE,
        [BUILD_FAMILIES] = TAG_FAMILY,
        [BUILD_SPLICES] = TAG_COMPILED_LINE,
        [BUILD_PLUGIN_MODULES] = TAG_COMPILED_MODULE,
        [BUILD_PLUGIN_LINES] = TAG_COMPILED_LINE,
    };
    const char *value = build_tag(profile, sample, keys[table]);
    if (table < BUILD_SPLICES)
        return value;
    return name_with_place(build_tag(profile, sample, TAG_PHASE),
                           table == BUILD_SPLICES ? PHASE_OF_SPLICE : PHASE_OF_PLUGIN,
                           table == BUILD_PLUGIN_MODULES ? "in" : "at", value, text);
}

bool build_leads(uint64_t build_weight, uint64_t whole)
{
    return build_weight && (double)build_weight >= (double)whole * LEADING_PERCENT / 100;
}

/* The assembler, and a compiler that is starting up, keep a core busy too, but are no second module. */
static void add_moment(struct build_costs *costs, const struct profile *profile, const struct profile_sample *sample)
{
    costs->moment_ns =
        costs->moment_ns ?: MAX(LEAST_MOMENT_MS * NS_PER_MS, PERIODS_A_MOMENT * profile->period[EVENT_CPU]);
    uint64_t *only = map_upsert(&costs->moments, sample->time_ns / costs->moment_ns, NULL);
    uint32_t module = strings_intern(&costs->names, build_tag(profile, sample, TAG_COMPILED_MODULE));
    if (module)
        *only = !*only || *only == module ? module : SEVERAL_MODULES;
}

void build_costs_add(struct build_costs *costs, const struct profile *profile, const struct profile_sample *sample)
{
    if (!build_has_sample(profile, sample))
        return;
    costs->weight += sample->weight;
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++) {
        const char *name = build_row_name(profile, sample, table, &costs->text);
        const char *plain = table == BUILD_DECLARATIONS || table == BUILD_LINES ? without_inferred_mark(name) : name;
        uint32_t id = strings_intern(&costs->names, plain);
        if (id)
            *map_upsert(&costs->weights[table], id, NULL) += sample->weight;
        if (plain != name)
            *map_upsert(&costs->inferred, id, NULL) += sample->weight;
    }
    if (sample->event == EVENT_CPU)
        add_moment(costs, profile, sample);
}

void build_costs_deinit(struct build_costs *costs)
{
    strings_deinit(&costs->names);
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++)
        map_deinit(&costs->weights[table]);
    map_deinit(&costs->inferred);
    map_deinit(&costs->moments);
    buffer_deinit(&costs->text);
}

static int compare_rows(const void *a, const void *b)
{
    const struct build_row *left = a, *right = b;
    return COMPARE(right->weight, left->weight) ?: strcmp(left->name, right->name);
}

static void list_weights(const struct build_costs *costs, const struct map *weights, build_rows *rows)
{
    MAP_FOR_EACH (slot, weights) {
        const uint64_t *inferred = map_find(&costs->inferred, slot->key);
        VEC_PUSH(rows, (struct build_row){strings_text(&costs->names, (uint32_t)slot->key), slot->value,
                                          inferred ? *inferred : 0});
    }
    VEC_SORT(rows, compare_rows);
}

void build_costs_list(const struct build_costs *costs, enum build_table table, build_rows *rows)
{
    list_weights(costs, &costs->weights[table], rows);
}

void build_costs_list_alone(const struct build_costs *costs, build_rows *rows)
{
    SCOPED_MAP struct map alone = {0};
    MAP_FOR_EACH (moment, &costs->moments)
        if (moment->value && moment->value != SEVERAL_MODULES)
            *map_upsert(&alone, moment->value, NULL) += costs->moment_ns;
    list_weights(costs, &alone, rows);
}

uint64_t build_costs_busy_ns(const struct build_costs *costs)
{
    return costs->moments.count * costs->moment_ns;
}

bool build_costs_overlapped(const struct build_costs *costs)
{
    size_t shared = 0;
    MAP_FOR_EACH (moment, &costs->moments)
        shared += moment->value == SEVERAL_MODULES;
    return shared > 2 * costs->weights[BUILD_MODULES].count;
}
