#include "userspace/tools/daemon/routes.h"

#include "base/text.h"
#include "userspace/formats/html/html.h"
#include "userspace/formats/pprof.h"
#include "userspace/process/processes.h"

#include <malloc.h>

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

static struct error *read_query(const struct route_request *request, struct query *query, uint64_t *seconds)
{
    VEC_FOR_EACH (argument, &request->arguments) {
        if (!strcmp(argument->key, "seconds"))
            TRY(units_parse_count("seconds", argument->value ?: "", 1, MAX_PROFILE_SECONDS, seconds));
        else
            TRY(query_set(query, argument->key, argument->value));
    }
    query_count_back_from(query, realtime_ns());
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

static struct error *render(const struct routes *routes, const struct query *query, bool page, FILE *body)
{
    SCOPED(profile_destroy_scoped) struct profile *profile = profile_create();
    profile->sample_limit = MAX_SAMPLES;
    TRY(profile_load(profile, routes->directory,
                     &(struct profile_load_options){.range = query_time_range(query, NULL)}));
    if (page)
        return query_check(query, profile) ?: html_render(profile, query, body);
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
    if (query->since.kind != MOMENT_OPEN)
        return 0;
    bool ends = query->until.kind == MOMENT_ABSOLUTE;
    uint64_t end_ns = ends ? query->until.ns : realtime_ns();
    query->since = (struct moment){MOMENT_ABSOLUTE, end_ns - MIN(end_ns, route->seconds_past * NS_PER_SECOND)};
    /* Parca would time out before the usual seconds have come, and add up past ones that overlap. */
    return ends ? 0 : is_parca(request) ? 1 : route->seconds_to_come;
}

/* Waits for the samples, and for its turn. */
static struct route_answer serve_profile(struct routes *routes, const struct query *query, bool page, uint64_t wait_ns,
                                         FILE *body)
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
        error = render(routes, query, page, body);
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
    return (struct route_answer){200, page ? "text/html; charset=utf-8" : "application/octet-stream"};
}

static struct route_answer answer_profile(struct routes *routes, const struct profile_route *route,
                                          const struct route_request *request, FILE *body)
{
    struct query query = {.has_event = !route->page, .event = route->event};
    uint64_t seconds = 0;
    SCOPED_ERROR struct error *error = read_query(request, &query, &seconds);
    if (error)
        return say(400, body, error->message);
    if (query.event == EVENT_ALLOC && !routes->has_allocation)
        return say(404, body, "allocation is not recorded; start the daemon with -e cpu,alloc");
    uint64_t span_ns = (seconds ?: apply_default_time(route, request, &query)) * NS_PER_SECOND;
    if (!span_ns)
        return serve_profile(routes, &query, route->page, 0, body);

    uint64_t key = scrape_key(request), now_ns = realtime_ns(), until_ns = now_ns + span_ns;
    uint64_t patience_ns = is_parca(request) ? MAX_PROFILE_SECONDS * NS_PER_SECOND : AT_ONCE_MS * NS_PER_MS;
    struct scrape previous = {.until_ns = now_ns};
    /* A process's last bytes are dated at its end but written later, and the next scrape would not look back. */
    uint64_t late_ns = query.event == EVENT_ALLOC ? PROCESSES_EXIT_GRACE_MS * NS_PER_MS : 0;
    bool carries_on = !route->page && scrapes_take(routes->scrapes, key, patience_ns, &previous);
    if (carries_on)
        until_ns = MAX(MIN(previous.until_ns, now_ns) + span_ns, until_ns - LONGEST_LAG_MS * NS_PER_MS - late_ns);
    query.since = (struct moment){MOMENT_ABSOLUTE, previous.until_ns};
    query.until = (struct moment){MOMENT_ABSOLUTE, until_ns};
    struct route_answer answer = serve_profile(routes, &query, route->page, until_ns + late_ns - now_ns, body);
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
