#include "userspace/tools/daemon/pusher.h"

#include "userspace/system/threads.h"
#include "userspace/tools/daemon/backlog.h"
#include "userspace/tools/daemon/push_client.h"
#include "userspace/tools/daemon/push_requests.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    DRAIN_SECONDS = 3,
    FIRST_BACKOFF_MS = 500,
    LONGEST_BACKOFF_INTERVALS = 4,
    /* Half of what a tenant may send by default, so that catching up is not throttled at once. */
    PLAIN_BYTES_A_SECOND = 2 << 20,
};

struct pusher {
    const struct config *config;
    struct metrics *metrics;
    const struct warnings *warnings;
    struct push_client *client;
    struct backlog backlog;
    pthread_t thread;
    bool running;
    int stop_fd;
    atomic_uint_fast64_t abort_ns; /* 0 until it is told to stop */
    unsigned short random_state[3];
    uint64_t warned_ns;
};

/* Returns at once when it is told to stop. */
static void rest(const struct pusher *pusher, uint64_t ns)
{
    poll(&(struct pollfd){pusher->stop_fd, POLLIN, 0}, 1, (int)(ns / NS_PER_MS));
}

static uint64_t oldest_wanted_ns(const struct pusher *pusher)
{
    uint64_t now_ns = realtime_ns(), age_ns = pusher->config->push_max_age_ns / 20 * 19;
    return now_ns - MIN(now_ns, age_ns);
}

static void report(struct pusher *pusher, const struct push_result *result)
{
    bool failing = result->outcome != PUSH_ACCEPTED, was_failing = pusher->metrics->push_failing;
    pusher->metrics->pushes[result->outcome]++;
    pusher->metrics->push_failing = failing;
    if (failing && (!pusher->warned_ns || monotonic_ns() - pusher->warned_ns >= 60 * NS_PER_SECOND)) {
        pusher->warned_ns = monotonic_ns();
        warnings_add(pusher->warnings, "cannot push to %s: %s; %s", pusher->config->push_url, result->reason,
                     result->outcome == PUSH_RETRIED ? "it will be tried again" : "that profile stays only here");
    } else if (!failing && was_failing) {
        warnings_add(pusher->warnings, "pushing to %s works again", pusher->config->push_url);
    }
}

/* False if it had to stop first. */
static bool deliver(struct pusher *pusher, const struct push_request *request)
{
    uint64_t longest_ns = LONGEST_BACKOFF_INTERVALS * pusher->config->push_interval_ns;
    for (uint64_t backoff_ns = FIRST_BACKOFF_MS * NS_PER_MS;; backoff_ns = MIN(2 * backoff_ns, longest_ns)) {
        if (pusher->abort_ns && monotonic_ns() > pusher->abort_ns)
            return false;
        if (request->time_ns < oldest_wanted_ns(pusher)) {
            pusher->metrics->pushes[PUSH_EXPIRED]++;
            return true;
        }
        struct push_result result = push_client_send(pusher->client, &request->body);
        if (result.outcome == PUSH_RETRIED && pusher->abort_ns)
            return false;
        report(pusher, &result);
        if (result.outcome != PUSH_RETRIED) {
            pusher->metrics->pushed_bytes += result.outcome == PUSH_ACCEPTED ? request->body.length : 0;
            rest(pusher, request->plain_bytes * NS_PER_SECOND / PLAIN_BYTES_A_SECOND);
            return true;
        }
        /* At random, so that a fleet does not come back all at once. */
        rest(pusher, MAX(result.retry_after_ns, backoff_ns / 2) +
                         (uint64_t)(erand48(pusher->random_state) * (double)backoff_ns / 2));
    }
}

static bool push_window(struct pusher *pusher)
{
    SCOPED(push_requests_deinit) push_request_list requests = {0};
    SCOPED_ERROR struct error *error = push_requests_make(pusher->backlog.profile, &requests);
    if (error)
        warnings_add(pusher->warnings, "some samples cannot be pushed: %s", error->message);
    VEC_FOR_EACH (request, &requests)
        if (!deliver(pusher, request))
            return false;
    backlog_done(&pusher->backlog);
    pusher->metrics->pushed_until_ns = pusher->backlog.profile->end_ns;
    return true;
}

static void *run(void *context)
{
    struct pusher *pusher = context;
    uint64_t interval_ns = pusher->config->push_interval_ns;
    for (;;) {
        uint64_t abort_ns = pusher->abort_ns;
        if (abort_ns && monotonic_ns() > abort_ns)
            return NULL;
        bool ready = backlog_next(&pusher->backlog, interval_ns, oldest_wanted_ns(pusher), abort_ns);
        if (ready ? !push_window(pusher) : abort_ns != 0)
            return NULL;
        if (!ready)
            rest(pusher, interval_ns / 3);
    }
}

static void destroy_unstarted(struct pusher *pusher)
{
    pusher_destroy(pusher, false);
}

DEFINE_SCOPED(struct pusher, destroy_unstarted)

struct error *pusher_start(const struct config *config, const struct store *store, struct metrics *metrics,
                           const struct warnings *warnings, struct pusher **result)
{
    SCOPED(destroy_unstarted_scoped) struct pusher *pusher = xmalloc(sizeof(*pusher));
    *pusher =
        (struct pusher){.config = config, .metrics = metrics, .warnings = warnings, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    memcpy(pusher->random_state, &(uint64_t){realtime_ns()}, sizeof(pusher->random_state));
    TRY(backlog_init(&pusher->backlog, store));
    TRY(push_client_create(config, &pusher->abort_ns, &pusher->client));
    pusher->running = pusher->stop_fd >= 0 && !thread_start(&pusher->thread, run, pusher);
    if (!pusher->running)
        return error_create(ERROR_FAILURE, "cannot start the thread that pushes");
    *result = TAKE_POINTER(pusher);
    return NULL;
}

void pusher_destroy(struct pusher *pusher, bool drain)
{
    if (!pusher)
        return;
    if (pusher->running) {
        pusher->abort_ns = monotonic_ns() + (drain ? DRAIN_SECONDS * NS_PER_SECOND : 0);
        eventfd_write(pusher->stop_fd, 1);
        pthread_join(pusher->thread, NULL);
    }
    push_client_destroy(pusher->client);
    backlog_deinit(&pusher->backlog);
    close_scoped(&pusher->stop_fd);
    free(pusher);
}
