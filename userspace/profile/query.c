#include "userspace/profile/query.h"

#include "base/buffer.h"
#include "userspace/model/words.h"
#include "userspace/profile/moment.h"
#include "userspace/system/units.h"

#include <fnmatch.h>

static const char *const unit_names[UNIT_KEY] = {"function", "line", "module", "package", "closure"};

static struct error *parse_choice(const char *option, const char *text, const char *const *names, size_t count,
                                  size_t *index)
{
    SCOPED_BUFFER struct buffer choices = {0};
    for (*index = 0; *index < count; ++*index) {
        if (!strcmp(text, names[*index]))
            return NULL;
        buffer_printf(&choices, "%s%s", !*index ? "" : *index + 1 < count ? ", " : " or ", names[*index]);
    }
    return error_create(ERROR_USAGE, "%s takes %s, not '%s'", option, choices.bytes, text);
}

static struct error *too_many(const char *option)
{
    return error_create(ERROR_USAGE, "%s takes at most %d values", option, QUERY_MAX_TERMS);
}

static struct error *add_term(const char *option, const char *text, struct query_terms *terms)
{
    if (terms->count == QUERY_MAX_TERMS)
        return too_many(option);
    terms->items[terms->count++] = text;
    return NULL;
}

static struct error *add_numbers(const char *option, const char *text, struct query_numbers *numbers)
{
    SCOPED_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        if (numbers->count == QUERY_MAX_TERMS)
            return too_many(option);
        TRY(units_parse_count(option, item, 0, UINT32_MAX, &numbers->items[numbers->count]));
        numbers->count++;
    }
    return NULL;
}

static struct error *set_event(struct query *query, const char *text)
{
    const char *names[EVENT_COUNT];
    for (size_t i = 0; i < EVENT_COUNT; i++)
        names[i] = event_kinds[i].key;
    size_t index;
    TRY(parse_choice("-e", text, names, EVENT_COUNT, &index));
    query->has_event = true;
    query->event = (enum event)index;
    return NULL;
}

static struct error *set_unit(struct query *query, const char *text)
{
    query->by = 0;
    while (query->by < UNIT_KEY && strcmp(text, unit_names[query->by]) != 0)
        query->by++;
    query->by_key = text;
    return NULL;
}

static struct error *set_split(struct query *query, const char *text)
{
    SCOPED_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        if (query->split.count == QUERY_MAX_TERMS)
            return too_many("--split");
        snprintf(query->split.items[query->split.count++], QUERY_KEY_BYTES, "%s", item);
    }
    return NULL;
}

static struct error *set_gc(struct query *query, const char *text)
{
    static const char *const names[] = {"apart", "caller"};
    size_t index;
    TRY(parse_choice("--gc", text, names, ARRAY_LENGTH(names), &index));
    query->gc_caller = index;
    return NULL;
}

static struct error *set_sort(struct query *query, const char *text)
{
    static const char *const names[] = {"self", "total"};
    size_t index;
    TRY(parse_choice("--sort", text, names, ARRAY_LENGTH(names), &index));
    query->sort_by_total = index;
    return NULL;
}

static struct error *set_callers(struct query *query, const char *text)
{
    query->callers = text;
    return NULL;
}

static struct error *set_since(struct query *query, const char *text)
{
    return moment_parse("--since", text, realtime_ns(), &query->since);
}

static struct error *set_until(struct query *query, const char *text)
{
    return moment_parse_end("--until", text, realtime_ns(), &query->until);
}

static struct error *set_sample_weight(struct query *query, const char *text)
{
    char *end;
    query->folded_per_sample = strtod(text, &end);
    if (*end || !(query->folded_per_sample > 0 && query->folded_per_sample < 1e18))
        return error_create(ERROR_USAGE, "--sample-weight takes a number above 0, such as 1 or 0.01, not '%s'", text);
    return NULL;
}

static struct error *set_limit(struct query *query, const char *text)
{
    query->has_limit = true;
    return units_parse_count("--limit", text, 0, UINT32_MAX, &query->limit);
}

static struct error *set_min_percent(struct query *query, const char *text)
{
    query->has_min_percent = true;
    return units_parse_percent("--min-percent", text, 100, &query->min_percent);
}

struct error *query_set(struct query *query, const char *name, const char *value)
{
    const struct {
        const char *name;
        struct error *(*set)(struct query *query, const char *text);
        struct query_terms *terms;
        struct query_numbers *numbers;
        bool *flag;
    } options[] = {
        {"event", .set = set_event},
        {"pid", .numbers = &query->pids},
        {"process", .terms = &query->processes},
        {"thread", .numbers = &query->threads},
        {"os-thread", .numbers = &query->os_threads},
        {"capability", .numbers = &query->capabilities},
        {"label", .terms = &query->labels},
        {"idle-managers", .flag = &query->idle_managers},
        {"since", .set = set_since},
        {"until", .set = set_until},
        {"sample-weight", .set = set_sample_weight},
        {"focus", .terms = &query->focus},
        {"ignore", .terms = &query->ignore},
        {"hide", .terms = &query->hide},
        {"own", .terms = &query->own},
        {"callers", .set = set_callers},
        {"by", .set = set_unit},
        {"split", .set = set_split},
        {"gc", .set = set_gc},
        {"raw", .flag = &query->raw},
        {"invert", .flag = &query->invert},
        {"fold-recursion", .flag = &query->fold_recursion},
        {"show-arguments", .flag = &query->show_arguments},
        {"sort", .set = set_sort},
        {"limit", .set = set_limit},
        {"min-percent", .set = set_min_percent},
    };
    SCOPED_FREE char *option = xasprintf("--%s", name);
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++) {
        if (strcmp(name, options[i].name) != 0)
            continue;
        if (options[i].flag) {
            /* A URL may say show-arguments=0, which must not turn it on. */
            *options[i].flag =
                !value || (strcmp(value, "0") != 0 && strcmp(value, "no") != 0 && strcmp(value, "false") != 0);
            return NULL;
        }
        if (!value || !*value)
            return error_create(ERROR_USAGE, "%s needs a value", option);
        if (options[i].terms)
            return add_term(option, value, options[i].terms);
        return options[i].set ? options[i].set(query, value) : add_numbers(option, value, options[i].numbers);
    }
    return error_create(ERROR_USAGE, "there is no option %s", option);
}

void query_count_back_from(struct query *query, uint64_t now_ns)
{
    if (query->since.kind == MOMENT_DURATION)
        query->since = moment_before(now_ns, query->since.ns);
    if (query->until.kind == MOMENT_DURATION)
        query->until = moment_before(now_ns, query->until.ns);
}

static uint64_t resolve(struct moment moment, const struct profile *profile)
{
    if (moment.kind == MOMENT_ABSOLUTE)
        return moment.ns;
    return moment.kind == MOMENT_OPEN || !profile ? 0 : profile->start_ns + moment.ns;
}

struct time_range query_time_range(const struct query *query, const struct profile *profile)
{
    return (struct time_range){resolve(query->since, profile), resolve(query->until, profile)};
}

struct time_range query_span(const struct query *query, const struct profile *profile)
{
    struct time_range range = query_time_range(query, profile);
    range.since_ns = MAX(range.since_ns, profile->start_ns);
    range.until_ns = MAX(range.since_ns, MIN(range.until_ns ?: UINT64_MAX, profile->end_ns));
    return range;
}

enum event query_event(const struct query *query, const struct profile *profile)
{
    if (query->has_event)
        return query->event;
    if (query->by == UNIT_CLOSURE)
        return profile->period[EVENT_LIVE] ? EVENT_LIVE : EVENT_ALLOC;
    for (enum event event = 0; event < EVENT_COUNT; event++)
        if (profile->period[event])
            return event;
    return EVENT_CPU;
}

const char *query_unit_name(const struct query *query)
{
    return query->by == UNIT_KEY ? query->by_key : unit_names[query->by];
}

bool query_is_by_owner(const struct query *query)
{
    return query->by == UNIT_KEY && !strcmp(query->by_key, "owner");
}

uint64_t query_split_keys(const struct query *query, const struct profile *profile)
{
    uint64_t keys = 0;
    for (size_t i = 0; i < query->split.count; i++) {
        uint32_t key = profile_find_key(profile, query->split.items[i]);
        keys |= key == RECORDING_NONE ? 0 : 1ULL << key;
    }
    return keys;
}

bool query_filters_threads(const struct query *query)
{
    return query->threads.count || query->os_threads.count || query->capabilities.count || query->labels.count;
}

bool query_filters_stacks(const struct query *query)
{
    return query->focus.count || query->ignore.count || query->callers;
}

static struct error *check_folded(const struct query *query)
{
    if (query->split.count || query_filters_threads(query) || query->pids.count || query->processes.count ||
        query->since.kind != MOMENT_OPEN || query->until.kind != MOMENT_OPEN)
        return error_create(ERROR_USAGE, "folded stacks hold no processes, threads or times to select or split by; "
                                         "use --focus, or a recording");
    if (query->by != UNIT_FUNCTION && query->by != UNIT_MODULE)
        return error_create(ERROR_USAGE, "folded stacks hold too little for --by %s; use a recording",
                            query_unit_name(query));
    if (query->gc_caller)
        return error_create(ERROR_USAGE, "folded stacks hold too little for --gc caller; use a recording");
    return NULL;
}

static struct error *check_unit(const struct query *query, const struct profile *profile)
{
    const char *names[UNIT_KEY + PROFILE_MAX_KEYS];
    memcpy(names, unit_names, sizeof(unit_names));
    memcpy(names + UNIT_KEY, profile->keys.items, profile->keys.count * sizeof(*names));
    size_t index;
    return parse_choice("--by", query_unit_name(query), names, UNIT_KEY + profile->keys.count, &index);
}

struct error *query_check(const struct query *query, const struct profile *profile)
{
    TRY(check_unit(query, profile));
    for (size_t i = 0, key; i < query->split.count; i++)
        TRY(parse_choice("--split", query->split.items[i], profile->keys.items, profile->keys.count, &key));
    if (profile->folded)
        return check_folded(query);
    enum event event = query_event(query, profile);
    if (query->by == UNIT_CLOSURE && event_kinds[event].unit != IN_BYTES)
        return error_create(ERROR_USAGE, "--by closure says what was allocated, so it needs -e alloc");
    if (profile->start_ns && !profile->period[event] && event == EVENT_LIVE)
        return error_create(ERROR_FAILURE, "the recording has no live bytes; take them with 'ghcprof heap'");
    if (profile->start_ns && !profile->period[event])
        return error_create(ERROR_FAILURE, "the recording has no %s samples; record with %s%s", event_kinds[event].key,
                            event == EVENT_CALLS ? "--count FUNCTION" : "-e ",
                            event == EVENT_CALLS ? "" : event_kinds[event].key);
    struct time_range range = query_time_range(query, profile);
    if (range.until_ns && range.since_ns >= range.until_ns)
        return error_create(ERROR_USAGE, "the time range ends before it starts; +10s counts from the start of a "
                                         "recording, and -10s back from now");
    return NULL;
}

static bool numbers_allow(const struct query_numbers *numbers, uint64_t value)
{
    for (size_t i = 0; i < numbers->count; i++)
        if (numbers->items[i] == value)
            return true;
    return !numbers->count;
}

static bool text_matches(const char *pattern, const char *text)
{
    return !strcmp(pattern, text) || (strchr(pattern, '*') && !fnmatch(pattern, text, FNM_NOESCAPE));
}

static bool terms_allow(const struct query_terms *terms, const char *text)
{
    for (size_t i = 0; i < terms->count; i++)
        if (text_matches(terms->items[i], text))
            return true;
    return !terms->count;
}

bool query_wants_process(const struct query *query, const struct recording_process *process)
{
    return numbers_allow(&query->pids, process->pid) && terms_allow(&query->processes, process->name);
}

static bool allows_capability(const struct query *query, const struct profile *profile,
                              const struct profile_sample *sample)
{
    if (!query->capabilities.count)
        return true;
    const char *capability = profile_tag(profile, sample, SAMPLE_KEY_CAPABILITY);
    return *capability && numbers_allow(&query->capabilities, strtoull(capability, NULL, 10));
}

bool query_hides_manager(const struct query *query, const struct profile *profile, const struct profile_sample *sample)
{
    if (sample->event != EVENT_WALL || query->idle_managers || query->threads.count || query->labels.count)
        return false;
    return !strcmp(profile_role(profile, sample), ROLE_OF_MANAGER);
}

bool query_wants_thread(const struct query *query, const struct profile *profile, const struct profile_sample *sample)
{
    return query_wants_process(query, &profile->processes.items[sample->process]) &&
           numbers_allow(&query->threads, sample->thread) && numbers_allow(&query->os_threads, sample->os_thread) &&
           allows_capability(query, profile, sample) && !query_hides_manager(query, profile, sample) &&
           (!query->labels.count || terms_allow(&query->labels, profile_label(profile, sample)));
}

static const char *without_guess_mark(const char *text)
{
    return text + (text[0] == '~' && text[1]);
}

/* Whether the pattern is one or more whole dot-separated parts of the name. */
static bool is_part_of(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);
    for (const char *found = name; length && (found = strstr(found, pattern)); found++)
        if ((found == name || found[-1] == '.') && (!found[length] || found[length] == '.'))
            return true;
    return false;
}

/* "show{ShowInt}" for "show{instance Show Int}", as GHC's symbols have it; NULL for a name without such an instance. */
static char *with_joined_instance(const char *function)
{
    const char *instance = strstr(function, "{instance ");
    if (!instance)
        return NULL;
    char *joined = xstrdup(function), *end = joined + (instance - function) + 1;
    for (const char *next = instance + strlen("{instance "); *next; next++)
        if (*next != ' ')
            *end++ = *next;
    *end = 0;
    return joined;
}

static bool function_matches(const char *pattern, const struct name *name)
{
    const char *function = without_guess_mark(name->function);
    size_t length = strlen(function);
    if (name->kind == NAME_KERNEL && !strncmp(pattern, function, length) && !strcmp(pattern + length, "_[k]"))
        return true;
    const char *kind = strstr(pattern, " (") ? name_kind_in_heap(name) : NULL;
    SCOPED_FREE char *in_heap = kind ? xasprintf("%s (%s)", function, kind) : NULL;
    if (in_heap && (is_part_of(pattern, in_heap) || text_matches(pattern, in_heap)))
        return true;
    SCOPED_FREE char *joined = with_joined_instance(function);
    if (joined && (is_part_of(pattern, joined) || text_matches(pattern, joined)))
        return true;
    return is_part_of(pattern, function) || is_part_of(pattern, name->inlined) || text_matches(pattern, function) ||
           !strcmp(pattern, name->raw);
}

bool query_pattern_matches(const char *pattern, const struct name *name)
{
    const char *module = without_guess_mark(name->module), *package = without_guess_mark(name->package);
    pattern = without_guess_mark(pattern);
    if (!strncmp(pattern, "function:", 9))
        return function_matches(pattern + 9, name);
    if (!strncmp(pattern, "module:", 7))
        return *module && text_matches(pattern + 7, module);
    if (!strncmp(pattern, "package:", 8))
        return *package && text_matches(pattern + 8, package);
    /* "main" is both a function and the package of most programs: the function is the likelier meaning. */
    return function_matches(pattern, name) || (*module && text_matches(pattern, module)) ||
           (*package && strcmp(pattern, "main") != 0 && text_matches(pattern, package));
}
