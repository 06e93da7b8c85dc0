#include "userspace/sources/ptrace/tracer.h"

#include "userspace/sources/ptrace/ticks.h"
#include "userspace/system/pause.h"
#include "userspace/system/privileges.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    BATCH_MS = 200,
    FIRST_BATCH_MS = 10, /* after the first sample of a program, so that the copier soon has its hint */
    BATCH_BYTES = 1 << 20,
    /* On a busy machine a thread may wait this long for a CPU to stop on. */
    LATE_STOP_MS = 2000,
};

struct ptrace_sampler {
    struct sampler sampler;
    const struct warnings *warnings;
    struct batch_queue queue;
    pthread_t thread;
    bool started;

    /* The thread has the lock except while it waits. */
    pthread_mutex_t lock;
    struct family family;
    struct stops stops;
    uint64_t stop_ns; /* when it was asked to, or 0 */
    uint64_t counted_cpu_ns;
    uint32_t warnings_passed;
};

static struct ptrace_sampler *lock(struct sampler *sampler)
{
    struct ptrace_sampler *tracer = (struct ptrace_sampler *)sampler;
    pthread_mutex_lock(&tracer->lock);
    return tracer;
}

static void unlock(struct ptrace_sampler **tracer)
{
    pthread_mutex_unlock(&(*tracer)->lock);
}

#define LOCKED SCOPED(unlock)

static void send_batch(struct ptrace_sampler *tracer)
{
    tracer->queue.filling->watermark_ns = monotonic_ns();
    batch_queue_send(&tracer->queue);
}

static bool is_over(const struct ptrace_sampler *tracer)
{
    return tracer->stop_ns &&
           (!stops_are_awaited(&tracer->stops) || monotonic_ns() > tracer->stop_ns + LATE_STOP_MS * NS_PER_MS);
}

/* The thread whose CPU a tick takes has no time to spin, so the next tick is taken there. */
static void join_spinner(struct stops *stops)
{
    if (!stops->spinner.owed_ns || stops_are_awaited(stops))
        return;
    thread_move_to_cpu(stops->spinner.cpu);
    stops->spinner.owed_ns = 0;
}

/* The kernel lets go of any thread that is still traced as this one ends, and without waking it. */
static void *take_ticks(void *context)
{
    LOCKED struct ptrace_sampler *tracer = lock(context);
    struct stops *stops = &tracer->stops;
    thread_ask_to_wake_on_time();
    uint64_t tick_ns = monotonic_ns(), batch_ns = tick_ns + FIRST_BATCH_MS * NS_PER_MS;
    for (stops_serve(stops); !is_over(tracer); stops_serve(stops)) {
        if (monotonic_ns() >= tick_ns) {
            if (!tracer->stop_ns)
                ticks_take(stops, tick_ns);
            tick_ns += ((monotonic_ns() - tick_ns) / stops->period_ns + 1) * stops->period_ns;
        }
        if (stops->met_new_program)
            batch_ns = MIN(batch_ns, monotonic_ns() + FIRST_BATCH_MS * NS_PER_MS);
        stops->met_new_program = false;
        if (monotonic_ns() >= batch_ns || tracer->queue.filling->records.length >= BATCH_BYTES) {
            send_batch(tracer);
            batch_ns = monotonic_ns() + BATCH_MS * NS_PER_MS;
        }
        join_spinner(stops);
        pthread_mutex_unlock(&tracer->lock);
        hold_wait(MIN(tick_ns, batch_ns));
        pthread_mutex_lock(&tracer->lock);
    }
    stops_abandon(stops);
    family_update(&tracer->family, monotonic_ns());
    send_batch(tracer);
    return NULL;
}

static struct error *tracer_start(struct sampler *sampler)
{
    LOCKED struct ptrace_sampler *tracer = lock(sampler);
    if (sampler->ready_fd < 0)
        return error_from_errno(EMFILE, "cannot wait for samples");
    /* Under Yama only descendants can be traced, and a daemon's parent may end before it has been seen. */
    if (tracer->family.command)
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    tracer->stop_ns = 0;
    int errnum = thread_start(&tracer->thread, take_ticks, tracer);
    tracer->started = !errnum;
    return errnum ? error_from_errno(errnum, "cannot start a thread") : NULL;
}

static void tracer_stop(struct sampler *sampler)
{
    struct ptrace_sampler *tracer = (struct ptrace_sampler *)sampler;
    if (!tracer->started)
        return;
    lock(sampler)->stop_ns = monotonic_ns();
    pthread_kill(tracer->thread, SIGCHLD);
    unlock(&tracer);
    pthread_join(tracer->thread, NULL);
    tracer->started = false;
    prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0);
}

static void tracer_destroy(struct sampler *sampler)
{
    struct ptrace_sampler *tracer = (struct ptrace_sampler *)sampler;
    tracer_stop(sampler);
    stops_deinit(&tracer->stops);
    family_deinit(&tracer->family);
    batch_queue_deinit(&tracer->queue);
    copier_deinit();
    free(tracer);
}

static struct batch *tracer_take(struct sampler *sampler)
{
    return batch_queue_take(&((struct ptrace_sampler *)sampler)->queue);
}

static void tracer_recycle(struct sampler *sampler, struct batch *batch)
{
    batch_queue_recycle(&((struct ptrace_sampler *)sampler)->queue, batch);
}

/* A warning may have to wait for a terminal, and a thread that is held must not. */
static void pass_warnings(struct ptrace_sampler *tracer)
{
    for (;;) {
        const struct strings *all = &lock(&tracer->sampler)->stops.warnings;
        bool more = tracer->warnings_passed + 1 < all->texts.count;
        SCOPED_FREE char *text = more ? xstrdup(strings_text(all, ++tracer->warnings_passed)) : NULL;
        unlock(&tracer);
        if (!text)
            return;
        warnings_add(tracer->warnings, "%s", text);
    }
}

static void tracer_count(struct sampler *sampler, struct recording_counters *counters)
{
    pass_warnings((struct ptrace_sampler *)sampler);
    LOCKED struct ptrace_sampler *tracer = lock(sampler);
    uint64_t cpu_ns = family_cpu_ns(&tracer->family);
    counters->cpu_ns += cpu_ns - tracer->counted_cpu_ns;
    counters->has_cpu_ns = true;
    tracer->counted_cpu_ns = cpu_ns;
    counters->lost[LOSS_SKIPPED] += tracer->family.unplaced_ns / tracer->stops.period_ns;
    tracer->family.unplaced_ns %= tracer->stops.period_ns;
    counters->lost[LOSS_QUEUE_FULL] += tracer->stops.dropped;
    tracer->stops.dropped = 0;
}

static bool tracer_has_threads(struct sampler *sampler)
{
    LOCKED struct ptrace_sampler *tracer = lock(sampler);
    return family_is_alive(&tracer->family);
}

static void tracer_hint(struct sampler *sampler, const struct process_key *key, const struct process_hint *hint)
{
    LOCKED struct ptrace_sampler *tracer = lock(sampler);
    struct traced_process *process = family_find(&tracer->family, (pid_t)key->root_pid);
    if (process && !memcmp(key, &process->program.copied.key, sizeof(*key))) {
        process->program.copied.hint = *hint;
        process->program.copied.has_hint = true;
    }
}

static void tracer_teach(struct sampler *sampler, const uint64_t *constructors, size_t count)
{
    struct ptrace_sampler *tracer = lock(sampler);
    copier_teach(constructors, count);
    unlock(&tracer);
}

static void tracer_watch_stops(struct sampler *sampler, struct stop_watcher watcher)
{
    LOCKED struct ptrace_sampler *tracer = lock(sampler);
    tracer->stops.watcher = watcher;
}

static const char *tracer_kernel_name(struct sampler *sampler, uint64_t address)
{
    (void)sampler, (void)address;
    return NULL;
}

struct error *tracer_check(const struct target *target)
{
    /* No process has this number, so a call that is let through fails with ESRCH. */
    char byte;
    struct iovec piece = {&byte, 1};
    if ((ptrace(PTRACE_SEIZE, -1, 0, 0) && errno != ESRCH) || process_vm_readv(getpid(), &piece, 1, &piece, 1, 0) < 0)
        return error_from_errno(errno, "this container or security policy forbids ptrace, so nothing can be sampled "
                                       "without root (with Docker, add --cap-add SYS_PTRACE)");
    if (access("/proc/self/schedstat", R_OK))
        return error_create(ERROR_FAILURE, "this kernel does not show a thread's CPU time (CONFIG_SCHED_INFO), so "
                                           "nothing can be sampled without root; run it with sudo");
    long scope = proc_yama_scope();
    if (scope >= 3 || (scope == 2 && (!privileges_has(CAP_SYS_PTRACE) || privileges_are_borrowed())))
        return error_create(ERROR_FAILURE,
                            "Yama forbids tracing (kernel.yama.ptrace_scope is %ld), so only BPF can sample here; run "
                            "it with sudo, and without --sampler ptrace",
                            scope);
    VEC_FOR_EACH (pid, &target->pids)
        TRY(pause_check_allowed(*pid));
    return NULL;
}

struct sampler *tracer_create(const struct tracer_options *options)
{
    struct ptrace_sampler *tracer = xmalloc(sizeof(*tracer));
    *tracer = (struct ptrace_sampler){
        .sampler = {.start = tracer_start,
                    .stop = tracer_stop,
                    .destroy = tracer_destroy,
                    .holds_threads = true,
                    .take = tracer_take,
                    .recycle = tracer_recycle,
                    .count = tracer_count,
                    .has_threads = tracer_has_threads,
                    .hint = tracer_hint,
                    .teach = tracer_teach,
                    .watch_stops = tracer_watch_stops,
                    .kernel_name = tracer_kernel_name},
        .warnings = options->warnings,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stops = {.family = &tracer->family, .period_ns = sampling_period_ns(options->sampling)}};
    batch_queue_init(&tracer->queue, options->files);
    tracer->sampler.ready_fd = tracer->queue.ready_fd;
    family_init(&tracer->family, options->target, options->held_child, &tracer->queue);
    copier_init(options->sampling);
    hold_prepare();
    return &tracer->sampler;
}
