#include "userspace/sources/bpf/capture.h"

#include "userspace/recorder/batch_queue.h"
#include "userspace/sources/bpf/timers.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    DRAIN_INTERVAL_MS = 200,
    /* A starting process maps dozens of files in a few milliseconds, and they are taken together. */
    CHANGE_PAUSE_US = 2000,
    /* Over a whole machine most of the cost is in waking, and this lets one look take a start and its command line. */
    MACHINE_CHANGE_PAUSE_US = 5000,
    START_IS_OVER_US = 1000, /* after this long without a change */
    WAKES_WITHOUT_PAUSE = 3,
    /* A command line is in place only some time after the exec is reported. */
    DETAILS_DELAY_MS = 4,
    /* On a busy machine that takes far longer, and giving up would leave it the cgroup of its parent. */
    DETAILS_PATIENCE_MS = 2000,
    /* How long a BPF program may take from stamping a record to sending it. */
    IN_FLIGHT_MS = 20,
};

struct capture {
    struct sampler sampler;
    struct batch_queue queue;
    struct programs *programs;
    struct sideband sideband;
    struct timers timers;
    bool whole_machine;

    /* The draining thread's. */
    pthread_t thread;
    bool draining;
    int epoll_fd, stop_fd;
    change_list recent_execs;
    uint64_t starting_ns, changed_ns; /* when a process last took a step in starting, and when any change woke it */
    uint32_t quick_wakes;
    bool mappings_are_awaited;

    pthread_mutex_t lock;
    struct mapping_watcher watcher;

    atomic_uint_fast64_t dropped, tasks_started;
    struct recording_counters counted; /* the totals at the previous capture_count */
};

static struct capture *capture_of(struct sampler *sampler)
{
    return (struct capture *)sampler;
}

static bool is_step_in_starting(const struct change *change)
{
    return change->kind == CHANGE_EXEC || change->kind == CHANGE_MAP ||
           (change->kind == CHANGE_FORK && change->pid != change->parent_pid);
}

static void follow_up_changes(struct capture *capture, size_t first_new, uint64_t now_ns)
{
    change_list *changes = &capture->queue.filling->changes;
    pthread_mutex_lock(&capture->lock);
    struct mapping_watcher watcher = capture->watcher;
    pthread_mutex_unlock(&capture->lock);
    capture->mappings_are_awaited = watcher.see;
    for (size_t i = first_new; i < changes->count; i++) {
        if (is_step_in_starting(&changes->items[i]))
            capture->starting_ns = MAX(capture->starting_ns, changes->items[i].time_ns);
        if (watcher.see && changes->items[i].kind == CHANGE_MAP && changes->items[i].mapping.file)
            watcher.see(watcher.context, &changes->items[i]);
        if (changes->items[i].kind == CHANGE_EXEC)
            VEC_PUSH(&capture->recent_execs, changes->items[i]);
        capture->tasks_started += changes->items[i].kind == CHANGE_FORK;
    }
    size_t kept = 0;
    VEC_FOR_EACH (exec, &capture->recent_execs) {
        if (now_ns < exec->time_ns + DETAILS_DELAY_MS * NS_PER_MS) {
            capture->recent_execs.items[kept++] = *exec;
            continue;
        }
        struct change change = *exec;
        change.kind = CHANGE_DETAILS;
        change.time_ns++;
        change.details = process_details_read_named(exec->pid, exec->name);
        if (change.details && !*change.details->command_line &&
            now_ns < exec->time_ns + DETAILS_PATIENCE_MS * NS_PER_MS) {
            process_details_destroy(change.details);
            capture->recent_execs.items[kept++] = *exec;
        } else if (change.details) {
            VEC_PUSH(changes, change);
        }
    }
    capture->recent_execs.count = kept;
}

static void drain_changes(struct capture *capture)
{
    size_t first_new = capture->queue.filling->changes.count;
    sideband_drain(&capture->sideband, &capture->queue.filling->changes);
    follow_up_changes(capture, first_new, monotonic_ns());
}

/* Records first: every change that came before one of them is then already in its ring. */
static void send_batch(struct capture *capture)
{
    struct batch *batch = capture->queue.filling;
    batch->watermark_ns = monotonic_ns() - IN_FLIGHT_MS * NS_PER_MS;
    bool room = batch_queue_has_room(&capture->queue);
    size_t count = programs_drain(capture->programs, room ? &batch->records : NULL);
    capture->dropped += room ? 0 : count;
    timers_follow_cpus(&capture->timers, &batch->changes);
    drain_changes(capture);
    batch_queue_send(&capture->queue);
}

/* The end of a pause is one more waking, so there is a pause only when further changes are likely. */
static void pause_after_change(struct capture *capture)
{
    uint64_t now_ns = monotonic_ns();
    useconds_t pause_us =
        capture->whole_machine && !capture->mappings_are_awaited ? MACHINE_CHANGE_PAUSE_US : CHANGE_PAUSE_US;
    capture->quick_wakes = now_ns < capture->changed_ns + pause_us * NS_PER_US ? capture->quick_wakes + 1 : 0;
    capture->changed_ns = now_ns;
    if (now_ns < capture->starting_ns + START_IS_OVER_US * NS_PER_US || capture->quick_wakes >= WAKES_WITHOUT_PAUSE)
        usleep(pause_us);
}

static void *drain_until_stopped(void *argument)
{
    struct capture *capture = argument;
    /* The first batch comes early, so that BPF soon has its hints. */
    uint64_t due_ns = monotonic_ns() + DRAIN_INTERVAL_MS * NS_PER_MS / 20;
    for (bool stopping = false; !stopping;) {
        uint64_t now_ns = monotonic_ns();
        int timeout_ms = now_ns < due_ns ? (int)((due_ns - now_ns) / NS_PER_MS) + 1 : 0;
        if (capture->recent_execs.count)
            timeout_ms = MIN(timeout_ms, DETAILS_DELAY_MS);
        struct epoll_event events[16];
        int count = epoll_wait(capture->epoll_fd, events, ARRAY_LENGTH(events), timeout_ms);
        bool ring_filling = false, changed = false;
        for (int i = 0; i < count; i++) {
            int fd = events[i].data.fd;
            stopping |= fd == capture->stop_fd;
            ring_filling |= fd == programs_ring_fd(capture->programs);
            changed |= fd != capture->stop_fd && fd != programs_ring_fd(capture->programs);
        }
        if (stopping || ring_filling || monotonic_ns() >= due_ns) {
            send_batch(capture);
            due_ns = monotonic_ns() + DRAIN_INTERVAL_MS * NS_PER_MS;
        } else {
            drain_changes(capture);
        }
        if (changed && !stopping)
            pause_after_change(capture);
    }
    return NULL;
}

/* Edge-triggered, since the ring counts as readable with a single record in it. */
static bool watch_fd(struct capture *capture, int fd)
{
    return !epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = fd}});
}

static struct error *capture_start(struct sampler *sampler)
{
    struct capture *capture = capture_of(sampler);
    capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    capture->stop_fd = eventfd(0, EFD_CLOEXEC);
    capture->sampler.ready_fd = capture->queue.ready_fd;
    bool watching = capture->sampler.ready_fd >= 0 && watch_fd(capture, capture->stop_fd) &&
                    watch_fd(capture, programs_ring_fd(capture->programs));
    VEC_FOR_EACH (ring, &capture->sideband.rings)
        watching = watching && watch_fd(capture, ring->fd);
    if (!watching)
        return error_from_errno(errno, "cannot wait for samples");
    int errnum = thread_start(&capture->thread, drain_until_stopped, capture);
    capture->draining = !errnum;
    return errnum ? error_from_errno(errnum, "cannot start a thread") : NULL;
}

static void capture_stop(struct sampler *sampler)
{
    struct capture *capture = capture_of(sampler);
    if (!capture->draining)
        return;
    timers_stop(&capture->timers);
    eventfd_write(capture->stop_fd, 1);
    pthread_join(capture->thread, NULL);
    capture->draining = false;
}

static void capture_destroy(struct sampler *sampler)
{
    struct capture *capture = capture_of(sampler);
    capture_stop(sampler);
    timers_deinit(&capture->timers);
    sideband_deinit(&capture->sideband);
    programs_destroy(capture->programs);
    batch_queue_deinit(&capture->queue);
    free(capture->recent_execs.items);
    close_scoped(&capture->epoll_fd);
    close_scoped(&capture->stop_fd);
    free(capture);
}

static void capture_watch_mappings(struct sampler *sampler, struct mapping_watcher watcher)
{
    struct capture *capture = capture_of(sampler);
    pthread_mutex_lock(&capture->lock);
    capture->watcher = watcher;
    pthread_mutex_unlock(&capture->lock);
}

static struct batch *capture_take(struct sampler *sampler)
{
    return batch_queue_take(&capture_of(sampler)->queue);
}

static void capture_recycle(struct sampler *sampler, struct batch *batch)
{
    batch_queue_recycle(&capture_of(sampler)->queue, batch);
}

static uint64_t advance(uint64_t *counted, uint64_t total)
{
    uint64_t step = total > *counted ? total - *counted : 0;
    *counted += step;
    return step;
}

/* The kernel stops a timer that exceeds this rate until its next scheduler tick, and lowers the rate when it is slow.
 */
static bool is_throttled(const struct timers *timers)
{
    long limit = proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
    return limit > 0 && NS_PER_SECOND / timers->period_ns >= (uint64_t)limit * 9 / 10;
}

static void capture_count(struct sampler *sampler, struct recording_counters *counters)
{
    struct capture *capture = capture_of(sampler);
    const struct timers *timers = &capture->timers;
    struct recording_counters *counted = &capture->counted;
    const struct timer_totals times = timers_count(&capture->timers);
    const struct counters totals = programs_counters(capture->programs);
    counters->lost[LOSS_RING_FULL] += advance(&counted->lost[LOSS_RING_FULL], totals.values[COUNTER_RING_FULL]);
    counters->lost[LOSS_QUEUE_FULL] += advance(&counted->lost[LOSS_QUEUE_FULL], capture->dropped);
    counters->other_ticks += advance(&counted->other_ticks, totals.values[COUNTER_OTHER_TICKS]);
    counters->cpu_ns += advance(&counted->cpu_ns, times.running_ns);
    counters->has_cpu_ns = !capture->whole_machine;

    /* The kernel says nothing of a tick that it skips, but the clocks show it. Each may stand part way to a tick. */
    uint64_t due = times.running_ns / timers->period_ns;
    uint64_t accounted =
        totals.values[COUNTER_TICKS] + times.started + (timers->cpus.count ? 0 : capture->tasks_started);
    uint64_t missed = advance(&counted->lost[LOSS_SKIPPED], (due > accounted ? due - accounted : 0) +
                                                                totals.values[COUNTER_SLOT_BUSY] +
                                                                times.absent_ns / timers->period_ns);
    if (missed)
        counters->lost[is_throttled(timers) ? LOSS_THROTTLED : LOSS_SKIPPED] += missed;
}

static bool capture_has_threads(struct sampler *sampler)
{
    return sideband_has_threads(&capture_of(sampler)->sideband);
}

static void capture_teach(struct sampler *sampler, const uint64_t *constructors, size_t count)
{
    programs_teach(capture_of(sampler)->programs, constructors, count);
}

static void capture_hint(struct sampler *sampler, const struct process_key *key, const struct process_hint *hint)
{
    programs_set_hint(capture_of(sampler)->programs, key, hint);
}

static const char *capture_kernel_name(struct sampler *sampler, uint64_t address)
{
    return programs_kernel_name(capture_of(sampler)->programs, address);
}

DEFINE_SCOPED(struct sampler, capture_destroy)

struct error *capture_create(const struct capture_options *options, struct file_table *files, struct sampler **result)
{
    struct capture *capture = xmalloc(sizeof(*capture));
    SCOPED(capture_destroy_scoped) struct sampler *sampler = &capture->sampler;
    *capture = (struct capture){.sampler = {.start = capture_start,
                                            .stop = capture_stop,
                                            .destroy = capture_destroy,
                                            .take = capture_take,
                                            .recycle = capture_recycle,
                                            .count = capture_count,
                                            .has_threads = capture_has_threads,
                                            .hint = capture_hint,
                                            .teach = capture_teach,
                                            .watch_mappings = capture_watch_mappings,
                                            .kernel_name = capture_kernel_name,
                                            .ready_fd = -1},
                                .whole_machine = options->target->everything && !options->target->cgroup,
                                .timers.cgroup_fd = -1,
                                .epoll_fd = -1,
                                .stop_fd = -1,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    batch_queue_init(&capture->queue, files);
    TRY(sideband_init(&capture->sideband, files));
    TRY(programs_create(&options->programs, &capture->programs));
    timers_init(&capture->timers, options->programs.period_ns, programs_tick_program(capture->programs));
    TRY(timers_attach(&capture->timers, options->target, options->held_child, &capture->sideband,
                      &capture->queue.filling->changes));
    follow_up_changes(capture, 0, 0);
    *result = TAKE_POINTER(sampler);
    return NULL;
}

struct sampler_bpf *capture_bpf(struct sampler *sampler)
{
    return programs_bpf(capture_of(sampler)->programs);
}
