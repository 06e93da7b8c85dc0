#include "userspace/tools/daemon/pusher.h"

#include "userspace/system/threads.h"
#include "userspace/tools/daemon/backlog.h"
#include "userspace/tools/daemon/push_client.h"
#include "userspace/tools/daemon/push_queue.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    DRAIN_SECONDS = 3,
    LAST_REQUEST_SECONDS = 3, /* more for the one under way, which is sent twice if it is broken off */
    MAX_QUEUE_BYTES = 64 << 20,
    QUEUES_IN_FULL_STORE = 8,
    REPEAT_WARNING_SECONDS = 60,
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
    push_request_list window; /* those of the backlog's window that are not yet queued */
    uint64_t queued_until_ns; /* since 1970 */
    struct push_queue queue;
    pthread_t thread;
    bool running;
    int stop_fd;
    atomic_uint_fast64_t abort_ns; /* 0 until it is told to stop */
    atomic_bool drains;
    unsigned short random_state[3];
    uint64_t failure_warned_ns, expiry_warned_ns, queue_warned_ns;
    bool owes_all_clear;
};

/* Returns at once when it is told to stop. */
static void rest(const struct pusher *pusher, uint64_t ns)
{
    poll(&(struct pollfd){pusher->stop_fd, POLLIN, 0}, 1, (int)((ns + NS_PER_MS - 1) / NS_PER_MS));
}

static bool may_warn(uint64_t *warned_ns)
{
    if (*warned_ns && monotonic_ns() - *warned_ns < REPEAT_WARNING_SECONDS * NS_PER_SECOND)
        return false;
    *warned_ns = monotonic_ns();
    return true;
}

static struct age_limit age_limit_now(const struct pusher *pusher)
{
    return (struct age_limit){realtime_ns(), monotonic_ns(), pusher->config->push_max_age_ns / 20 * 19};
}

static void give_up(struct pusher *pusher, struct queued_push *push, const char *reason)
{
    pusher->metrics->pushes[PUSH_EXPIRED]++;
    push_queue_remove(&pusher->queue, push);
    if (may_warn(&pusher->expiry_warned_ns))
        warnings_add(pusher->warnings, "a profile that was not pushed %s, and stays only here", reason);
}

static void drop_expired(struct pusher *pusher)
{
    struct age_limit limit = age_limit_now(pusher);
    uint64_t until_ns = pusher->queued_until_ns;
    for (size_t i = pusher->queue.items.count; i--;) {
        struct queued_push *push = &pusher->queue.items.items[i];
        if (age_limit_excludes(limit, push->time_ns, push->sampled_ns))
            give_up(pusher, push, "is older than push-max-age");
        else
            until_ns = MIN(until_ns, push->time_ns);
    }
    if (until_ns)
        pusher->metrics->pushed_until_ns = until_ns;
}

/* While the server takes nothing, a full queue drops nothing: the rest waits in the recordings. */
static bool make_room(struct pusher *pusher)
{
    while (pusher->queue.disk_bytes >= MIN(pusher->config->max_bytes / QUEUES_IN_FULL_STORE, MAX_QUEUE_BYTES)) {
        struct queued_push *push = push_queue_least_hopeful(&pusher->queue);
        if (!push)
            return false;
        give_up(pusher, push, "makes room for those that the server takes");
    }
    return true;
}

static bool cut_window(struct pusher *pusher, bool drain)
{
    /* One that a killed daemon had begun must be queued before any of it is sent, or that part would go twice. */
    bool begun = pusher->backlog.end > pusher->backlog.start;
    if ((!begun && !make_room(pusher)) ||
        !backlog_next(&pusher->backlog, pusher->config->push_interval_ns, age_limit_now(pusher), drain))
        return false;
    SCOPED_ERROR struct error *error = push_requests_make(pusher->backlog.profile, &pusher->window);
    if (error)
        warnings_add(pusher->warnings, "some samples cannot be pushed: %s", error->message);
    return true;
}

/* False if there is no window, or no room for it. */
static bool queue_window(struct pusher *pusher, bool drain)
{
    if (!pusher->window.count && !cut_window(pusher, drain))
        return false;
    for (; pusher->window.count; pusher->window.count--) {
        struct push_request *request = &pusher->window.items[pusher->window.count - 1];
        SCOPED_ERROR struct error *error = push_queue_add(&pusher->queue, request, pusher->backlog.sampled_ns);
        if (error && may_warn(&pusher->queue_warned_ns))
            warnings_add(pusher->warnings, "%s", error->message);
        if (error)
            return false;
        buffer_deinit(&request->body);
    }
    backlog_done(&pusher->backlog);
    pusher->queued_until_ns = pusher->backlog.profile->end_ns;
    return true;
}

static void report(struct pusher *pusher, const struct push_result *result)
{
    bool failing = result->outcome != PUSH_ACCEPTED;
    pusher->metrics->pushes[result->outcome]++;
    pusher->metrics->push_failing = failing;
    if (failing && may_warn(&pusher->failure_warned_ns)) {
        pusher->owes_all_clear = true;
        warnings_add(pusher->warnings, "cannot push to %s: %s; %s", pusher->config->push_url, result->reason,
                     result->outcome == PUSH_RETRIED ? "it will be tried again" : "that profile stays only here");
    } else if (!failing && pusher->owes_all_clear) {
        pusher->owes_all_clear = false;
        warnings_add(pusher->warnings, "pushing to %s works again", pusher->config->push_url);
    }
}

/* Gives how long to rest before the next. */
static uint64_t send_one(struct pusher *pusher, struct queued_push *push)
{
    SCOPED_BUFFER struct buffer body = {0};
    if (!push_queue_read(&pusher->queue, push, &body)) {
        give_up(pusher, push, "cannot be read from the folder unsent");
        return 0;
    }
    struct push_result result = push_client_send(pusher->client, &body);
    uint64_t pace_ns = push->plain_bytes * NS_PER_SECOND / PLAIN_BYTES_A_SECOND;
    if (result.outcome != PUSH_RETRIED || !pusher->abort_ns)
        report(pusher, &result);
    if (result.outcome == PUSH_ACCEPTED) {
        pusher->metrics->pushed_bytes += body.length;
        push_queue_accepted(&pusher->queue, push);
    } else if (result.outcome == PUSH_REJECTED) {
        push_queue_remove(&pusher->queue, push);
    } else {
        /* At random, so that a fleet does not come back all at once. */
        push_queue_failed(&pusher->queue, push, LONGEST_BACKOFF_INTERVALS * pusher->config->push_interval_ns,
                          erand48(pusher->random_state));
    }
    return MAX(pace_ns, result.retry_after_ns);
}

static void *run(void *context)
{
    struct pusher *pusher = context;
    for (uint64_t look_ns = 0;;) {
        uint64_t abort_ns = pusher->abort_ns, now_ns = monotonic_ns();
        if (abort_ns && (!pusher->drains || now_ns + LAST_REQUEST_SECONDS * NS_PER_SECOND > abort_ns))
            return NULL;
        bool looks = abort_ns || now_ns >= look_ns, queued = looks && queue_window(pusher, abort_ns);
        if (looks && !queued)
            look_ns = now_ns + pusher->config->push_interval_ns / 3;
        drop_expired(pusher);
        uint64_t due_ns = look_ns;
        struct queued_push *push = push_queue_next(&pusher->queue, &due_ns);
        if (!push && !queued && abort_ns)
            return NULL;
        rest(pusher, push ? send_one(pusher, push) : due_ns - MIN(due_ns, monotonic_ns()));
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
    push_queue_init(&pusher->queue, store);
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
        pusher->drains = drain;
        pusher->abort_ns = monotonic_ns() + ((drain ? DRAIN_SECONDS : 0) + LAST_REQUEST_SECONDS) * NS_PER_SECOND;
        eventfd_write(pusher->stop_fd, 1);
        pthread_join(pusher->thread, NULL);
    }
    push_client_destroy(pusher->client);
    push_requests_deinit(&pusher->window);
    push_queue_deinit(&pusher->queue);
    backlog_deinit(&pusher->backlog);
    close_scoped(&pusher->stop_fd);
    free(pusher);
}
