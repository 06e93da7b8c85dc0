#include "userspace/tools/daemon/routes.h"

#include "base/text.h"
#include "userspace/formats/html/html.h"
#include "userspace/formats/pprof.h"
#include "userspace/process/processes.h"
#include "userspace/profile/moment.h"

#include <ctype.h>
#include <malloc.h>
#include <sys/utsname.h>

enum {
    DEFAULT_PROFILE_SECONDS = 30,
    MAX_PROFILE_SECONDS = 300,
    DEFAULT_ALLOCS_SECONDS = 60,
    DEFAULT_PAGE_SECONDS = 600,
    MAX_WAITING = 4,
    MAX_RENDERING = 1,
    MAX_SAMPLES = 500000,
    LONGEST_FLUSH_MS = 2000,
    AT_ONCE_MS = 2000, /* a request that comes this soon after an answer carries on from it */
    LONGEST_LAG_MS = 1000,
    LONGEST_QUEUE_MS = 10000,
    NAP_US = 20000,
};

#define TEXT "text/plain; charset=utf-8"

static struct route_answer say(unsigned status, FILE *body, const char *reason)
{
    SCOPED_FREE char *clean = text_clean(xstrdup(reason));
    fprintf(body, "%s\n", clean);
    return (struct route_answer){status, TEXT};
}

/* What a request asks for. In a comparison the query is that of AFTER. */
struct order {
    bool page, compares;
    struct query query, before;
};

/* An address turns the + of "+2s" or "03:00+01:00" into a space. The caller frees the result. */
static char *with_plus_signs(const char *time)
{
    char *text = xstrdup(time ?: "");
    for (char *space = text; (space = strchr(space, ' ')); space++) {
        const char *range = strstr(text, ".."), *start = range && range < space ? range + 2 : text;
        bool is_zone = isdigit((unsigned char)space[1]) && memchr(start, ':', (size_t)(space - start));
        if (space == start || is_zone)
            *space = '+';
    }
    return text;
}

static struct error *read_sides(const char *before, const char *after, uint64_t now_ns, struct order *order)
{
    if (!order->page || !before || !after || order->query.since.kind != MOMENT_OPEN ||
        order->query.until.kind != MOMENT_OPEN)
        return error_create(ERROR_USAGE, "to compare, give /flamegraph both before and after, and no other time");
    order->compares = true;
    order->before = order->query;
    SCOPED_FREE char *first = with_plus_signs(before);
    SCOPED_FREE char *second = with_plus_signs(after);
    TRY(moment_parse_range("before", first, now_ns, &order->before));
    TRY(moment_parse_range("after", second, now_ns, &order->query));
    query_count_back_from(&order->before, now_ns);
    if (order->before.since.kind == MOMENT_OPEN || order->query.since.kind == MOMENT_OPEN)
        return error_create(ERROR_USAGE, "each range needs a start, as in before=20m..10m&after=10m..");
    return NULL;
}

static struct error *read_order(const struct route_request *request, struct order *order, uint64_t *seconds)
{
    struct query *query = &order->query;
    const char *before = NULL, *after = NULL;
    VEC_FOR_EACH (argument, &request->arguments) {
        bool is_time = !strcmp(argument->key, "since") || !strcmp(argument->key, "until");
        SCOPED_FREE char *time = is_time ? with_plus_signs(argument->value) : NULL;
        if (!strcmp(argument->key, "seconds"))
            TRY(units_parse_count("seconds", argument->value ?: "", 1, MAX_PROFILE_SECONDS, seconds));
        else if (!strcmp(argument->key, "before"))
            before = argument->value ?: "";
        else if (!strcmp(argument->key, "after"))
            after = argument->value ?: "";
        else
            TRY(query_set(query, argument->key, time ?: argument->value));
    }
    uint64_t now_ns = realtime_ns();
    if (before || after)
        TRY(read_sides(before, after, now_ns, order));
    query_count_back_from(query, now_ns);
    if (*seconds && (query->since.kind != MOMENT_OPEN || query->until.kind != MOMENT_OPEN))
        return error_create(ERROR_USAGE, "give seconds, for the time to come, or since and until, but not both");
    return NULL;
}

static bool nap(const struct routes *routes, uint64_t deadline_ns)
{
    uint64_t now_ns = monotonic_ns();
    if (now_ns < deadline_ns)
        usleep((unsigned)MIN((deadline_ns - now_ns) / 1000, NAP_US));
    return !routes->stopping && now_ns < deadline_ns;
}

/* `end_ns` is monotonic. */
static void await_samples(struct routes *routes, uint64_t end_ns)
{
    while (nap(routes, end_ns))
        continue;
    while (routes->stored_ns < end_ns) {
        if (routes->wanted_ns <= routes->stored_ns)
            routes->wanted_ns = end_ns;
        if (!nap(routes, end_ns + LONGEST_FLUSH_MS * NS_PER_MS))
            return;
    }
}

static bool take_turn(atomic_int *count, int limit)
{
    if (++*count <= limit)
        return true;
    --*count;
    return false;
}

static struct error *load(const struct routes *routes, const struct query *query, size_t sample_limit,
                          struct profile **profile)
{
    *profile = profile_create();
    (*profile)->sample_limit = sample_limit;
    return profile_load(*profile, routes->directory,
                        &(struct profile_load_options){.range = query_time_range(query, NULL)});
}

/* With no end open. "+2s" counts from the oldest recording, and there may be none yet. */
static struct time_range asked_range(const struct query *query, const struct profile *profile)
{
    uint64_t now_ns = realtime_ns();
    struct time_range range = query_time_range(query, profile->start_ns ? profile : NULL);
    range.until_ns = range.until_ns ?: now_ns;
    range.since_ns = MIN(range.since_ns ?: profile->start_ns ?: now_ns, range.until_ns);
    return range;
}

static struct error *render_page(const struct routes *routes, const struct order *order, FILE *body)
{
    struct utsname machine = {0};
    uname(&machine);
    SCOPED_FREE char *host = text_clean(xstrdup(machine.nodename));
    size_t sample_limit = order->compares ? MAX_SAMPLES / 2 : MAX_SAMPLES;
    SCOPED(profile_destroy_scoped) struct profile *profile = NULL;
    TRY(load(routes, &order->query, sample_limit, &profile));
    TRY(query_check(&order->query, profile));
    struct html_window window = {.host = host, .range = asked_range(&order->query, profile)};
    if (!order->compares)
        return html_render_window(profile, &order->query, &window, body);

    SCOPED(profile_destroy_scoped) struct profile *before = NULL;
    TRY(load(routes, &order->before, sample_limit, &before));
    TRY(query_check(&order->before, before));
    window.before = asked_range(&order->before, before);
    /* Amounts can be compared only over equal times. */
    double ratio = (double)(window.before.until_ns - window.before.since_ns) /
                   (double)MAX(window.range.until_ns - window.range.since_ns, 1);
    struct comparison_options options = {.normalize = ratio < 0.98 || ratio > 1.02,
                                         .noise_percent = DEFAULT_NOISE_PERCENT,
                                         .drift_percent = DEFAULT_DRIFT_IN_NOISES * DEFAULT_NOISE_PERCENT};
    SCOPED(comparison_destroy_scoped) struct comparison *comparison = NULL;
    TRY(comparison_create(before, &order->before, profile, &order->query, options, &comparison));
    return html_render_window_comparison(comparison, &window, body);
}

static struct error *render_pprof(const struct routes *routes, const struct query *query, FILE *body)
{
    SCOPED(profile_destroy_scoped) struct profile *profile = NULL;
    TRY(load(routes, query, MAX_SAMPLES, &profile));
    SCOPED_BUFFER struct buffer gzipped = {0};
    TRY(pprof_encode(profile, query, &(struct pprof_options){.origin_labels = true, .one_event = true}, &gzipped,
                     NULL));
    fwrite(gzipped.bytes, gzipped.length, 1, body);
    return NULL;
}

struct profile_route {
    const char *path;
    enum event event;
    bool page;
    uint64_t seconds_to_come, seconds_past; /* the default, if no time is given */
};

/* It still goes by its first name. */
static bool is_parca(const struct route_request *request)
{
    return !strncmp(request->agent, "conprof/", strlen("conprof/"));
}

static uint64_t scrape_key(const struct route_request *request)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s %s %s", request->client, request->agent, request->path);
    VEC_FOR_EACH (argument, &request->arguments)
        buffer_printf(&text, "&%s=%s", argument->key, argument->value ?: "");
    return strings_hash(text.bytes, text.length);
}

/* Gives the seconds to come that a request without them stands for, or 0 if it is for the past. */
static uint64_t apply_default_time(const struct profile_route *route, const struct route_request *request,
                                   struct query *query)
{
    if (query->since.kind != MOMENT_OPEN || query->until.kind == MOMENT_FROM_START)
        return 0;
    bool ends = query->until.kind == MOMENT_ABSOLUTE;
    uint64_t end_ns = ends ? query->until.ns : realtime_ns();
    query->since = (struct moment){MOMENT_ABSOLUTE, end_ns - MIN(end_ns, route->seconds_past * NS_PER_SECOND)};
    /* Parca would time out before the usual seconds have come, and add up past ones that overlap. */
    return ends ? 0 : is_parca(request) ? 1 : route->seconds_to_come;
}

/* Waits for the samples, and for its turn. */
static struct route_answer serve_profile(struct routes *routes, const struct order *order, uint64_t wait_ns, FILE *body)
{
    if (!take_turn(&routes->waiting, MAX_WAITING))
        return say(503, body, "too many profiles are being asked for; try again shortly");
    await_samples(routes, monotonic_ns() + wait_ns);
    SCOPED_ERROR struct error *error = NULL;
    bool turn;
    for (uint64_t end_ns = monotonic_ns() + LONGEST_QUEUE_MS * NS_PER_MS;
         !(turn = take_turn(&routes->rendering, MAX_RENDERING)) && nap(routes, end_ns);)
        continue;
    bool whole = turn && !routes->stopping;
    if (whole) {
        error = order->page ? render_page(routes, order, body) : render_pprof(routes, &order->query, body);
        malloc_trim(0);
    }
    routes->rendering -= turn;
    routes->waiting--;
    if (!whole)
        return say(503, body, "the daemon is busy, stopping or reloading; try again shortly");
    if (error && error->code == ERROR_LIMIT)
        return say(400, body, "that time holds too many samples to serve; ask for less, or use 'ghcprof report'");
    if (error)
        return say(error->code == ERROR_USAGE ? 400 : 500, body, error->message);
    return (struct route_answer){200, order->page ? "text/html; charset=utf-8" : "application/octet-stream"};
}

static struct route_answer answer_profile(struct routes *routes, const struct profile_route *route,
                                          const struct route_request *request, FILE *body)
{
    struct order order = {.page = route->page, .query = {.has_event = !route->page, .event = route->event}};
    struct query *query = &order.query;
    uint64_t seconds = 0;
    SCOPED_ERROR struct error *error = read_order(request, &order, &seconds);
    if (error)
        return say(400, body, error->message);
    if (query->event == EVENT_ALLOC && !routes->has_allocation)
        return say(404, body, "allocation is not recorded; start the daemon with -e cpu,alloc");
    uint64_t span_ns = (seconds ?: apply_default_time(route, request, query)) * NS_PER_SECOND;
    if (!span_ns)
        return serve_profile(routes, &order, 0, body);

    uint64_t key = scrape_key(request), now_ns = realtime_ns(), until_ns = now_ns + span_ns;
    uint64_t patience_ns = is_parca(request) ? MAX_PROFILE_SECONDS * NS_PER_SECOND : AT_ONCE_MS * NS_PER_MS;
    struct scrape previous = {.until_ns = now_ns};
    /* A process's last bytes are dated at its end but written later, and the next scrape would not look back. */
    uint64_t late_ns = query->event == EVENT_ALLOC ? PROCESSES_EXIT_GRACE_MS * NS_PER_MS : 0;
    bool carries_on = !route->page && scrapes_take(routes->scrapes, key, patience_ns, &previous);
    if (carries_on)
        until_ns = MAX(MIN(previous.until_ns, now_ns) + span_ns, until_ns - LONGEST_LAG_MS * NS_PER_MS - late_ns);
    query->since = (struct moment){MOMENT_ABSOLUTE, previous.until_ns};
    query->until = (struct moment){MOMENT_ABSOLUTE, until_ns};
    struct route_answer answer = serve_profile(routes, &order, until_ns + late_ns - now_ns, body);
    if (answer.status == 200)
        scrapes_add(routes->scrapes, scrape_answered(key, until_ns));
    else if (answer.status == 503 && carries_on)
        scrapes_add(routes->scrapes, previous);
    return answer;
}

static const struct profile_route *find_profile_route(const char *path)
{
    static const struct profile_route profiles[] = {
        {"/debug/pprof/profile", EVENT_CPU, false, DEFAULT_PROFILE_SECONDS, DEFAULT_PROFILE_SECONDS},
        {"/debug/pprof/allocs", EVENT_ALLOC, false, 0, DEFAULT_ALLOCS_SECONDS},
        {"/flamegraph", EVENT_CPU, true, 0, DEFAULT_PAGE_SECONDS},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(profiles); i++)
        if (!strcmp(path, profiles[i].path))
            return &profiles[i];
    return NULL;
}

bool routes_gives_profile(const char *path)
{
    return find_profile_route(path);
}

struct route_answer routes_answer(struct routes *routes, const struct route_request *request, FILE *body)
{
    const struct profile_route *route = find_profile_route(request->path);
    if (route)
        return answer_profile(routes, route, request, body);
    if (!strcmp(request->path, "/metrics")) {
        metrics_print(routes->metrics, body);
        return (struct route_answer){200, "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (!strcmp(request->path, "/healthz")) {
        const char *problem = metrics_problem(routes->metrics);
        return say(problem ? 503 : 200, body, problem ?: "ok");
    }
    fputs("ghcprof daemon serves:\n  /flamegraph?since=10m\n  /debug/pprof/profile?seconds=30\n  /debug/pprof/allocs\n"
          "  /metrics\n  /healthz\n",
          body);
    return (struct route_answer){strcmp(request->path, "/") != 0 ? 404 : 200, TEXT};
}
