#include "userspace/sources/vitals/rounds.h"

#include "userspace/system/privileges.h"
#include "userspace/system/proc.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

enum {
    MAX_QUEUED_READINGS = 1 << 15 /* counts are cumulative, so one that is left out only makes an interval longer */
};

struct gauged_process {
    pid_t pid;
    uint64_t start_ns; /* 0 in a request to forget it */
    struct gauge gauge;
};

typedef VEC(struct gauged_process) gauged_processes;

struct rounds {
    uint64_t interval_ns;
    pthread_t thread;
    bool running;
    gauged_processes watched; /* the thread's own */

    pthread_mutex_t lock; /* for the rest; never held during a read, which can wait for the target's memory */
    pthread_cond_t changed;
    bool stopping;
    gauged_processes requests;
    VEC(struct timed_reading) readings;
    size_t taken;
};

static uint32_t count_cpus(pid_t pid)
{
    cpu_set_t cpus;
    return sched_getaffinity(pid, sizeof(cpus), &cpus) ? 0 : (uint32_t)CPU_COUNT(&cpus);
}

static bool read_resident(pid_t tid, struct timed_reading *reading)
{
    struct proc_status status;
    if (!proc_read_status(tid, &status))
        return false;
    reading->resident_bytes = status.resident_kb << 10;
    reading->gauge.collector.peak_resident_bytes = status.peak_resident_kb << 10;
    return status.resident_kb;
}

static void read_process(struct rounds *rounds, struct gauged_process *process)
{
    if (!privileges_may_sample(process->pid))
        return;
    struct timed_reading reading = {.pid = process->pid, .process_start_ns = process->start_ns};
    gauge_read(&process->gauge, &reading.gauge);
    reading.cpu_count = count_cpus(process->pid);
    if (!read_resident(process->pid, &reading))
        read_resident(proc_live_thread(process->pid), &reading);
    /* Afterwards, so that a reading which an exec overtook is later than that exec. */
    reading.time_ns = monotonic_ns();
    pthread_mutex_lock(&rounds->lock);
    if (reading.resident_bytes && rounds->readings.count - rounds->taken < MAX_QUEUED_READINGS)
        VEC_PUSH(&rounds->readings, reading);
    pthread_mutex_unlock(&rounds->lock);
}

static void apply_request(struct rounds *rounds, struct gauged_process *request)
{
    for (size_t i = rounds->watched.count; i--;) {
        if (rounds->watched.items[i].pid == request->pid) {
            gauge_deinit(&rounds->watched.items[i].gauge);
            rounds->watched.items[i] = rounds->watched.items[--rounds->watched.count];
        }
    }
    if (!request->start_ns)
        return;
    read_process(rounds, request);
    VEC_PUSH(&rounds->watched, *request);
}

static void *run(void *context)
{
    struct rounds *rounds = context;
    unsigned short random_state[3] = {(unsigned short)monotonic_ns()};
    uint64_t due_ns = monotonic_ns() + rounds->interval_ns;
    for (bool stopping = false; !stopping;) {
        struct timespec due = {(time_t)(due_ns / NS_PER_SECOND), (long)(due_ns % NS_PER_SECOND)};
        pthread_mutex_lock(&rounds->lock);
        while (!rounds->stopping && !rounds->requests.count &&
               !pthread_cond_clockwait(&rounds->changed, &rounds->lock, CLOCK_MONOTONIC, &due))
            continue;
        stopping = rounds->stopping;
        SCOPED_VEC gauged_processes requests = rounds->requests;
        rounds->requests = (gauged_processes){0};
        pthread_mutex_unlock(&rounds->lock);

        VEC_FOR_EACH (request, &requests)
            apply_request(rounds, request);
        if (!stopping && monotonic_ns() < due_ns)
            continue;
        VEC_FOR_EACH (process, &rounds->watched)
            read_process(rounds, process);
        /* A program that works to a clock of its own must not be met in the same phase each time. */
        due_ns = monotonic_ns() + (uint64_t)((double)rounds->interval_ns * (0.9 + 0.2 * erand48(random_state)));
    }
    return NULL;
}

struct error *rounds_start(uint64_t interval_ns, struct rounds **result)
{
    SCOPED_FREE struct rounds *rounds = xmalloc(sizeof(*rounds));
    *rounds = (struct rounds){.interval_ns = interval_ns,
                              .running = true,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    int errnum = thread_start(&rounds->thread, run, rounds);
    if (errnum)
        return error_from_errno(errnum, "cannot start the thread that reads vital signs");
    *result = TAKE_POINTER(rounds);
    return NULL;
}

void rounds_stop(struct rounds *rounds)
{
    if (!rounds->running)
        return;
    thread_stop(rounds->thread, &rounds->lock, &rounds->changed, &rounds->stopping);
    rounds->running = false;
}

void rounds_destroy(struct rounds *rounds)
{
    rounds_stop(rounds);
    VEC_FOR_EACH (process, &rounds->watched)
        gauge_deinit(&process->gauge);
    VEC_DEINIT(&rounds->watched);
    VEC_DEINIT(&rounds->requests);
    VEC_DEINIT(&rounds->readings);
    free(rounds);
}

static void add_request(struct rounds *rounds, struct gauged_process request)
{
    pthread_mutex_lock(&rounds->lock);
    VEC_PUSH(&rounds->requests, request);
    pthread_cond_signal(&rounds->changed);
    pthread_mutex_unlock(&rounds->lock);
}

void rounds_watch(struct rounds *rounds, pid_t pid, uint64_t process_start_ns, const struct file_info *runtime,
                  uint64_t load_bias)
{
    struct gauged_process request = {.pid = pid, .start_ns = process_start_ns};
    gauge_init(&request.gauge, proc_memory_reader(pid), runtime, load_bias);
    add_request(rounds, request);
}

void rounds_unwatch(struct rounds *rounds, pid_t pid)
{
    add_request(rounds, (struct gauged_process){.pid = pid});
}

bool rounds_take(struct rounds *rounds, uint64_t time_ns, struct timed_reading *reading)
{
    pthread_mutex_lock(&rounds->lock);
    struct timed_reading *queue = rounds->readings.items;
    bool found = rounds->taken < rounds->readings.count && queue[rounds->taken].time_ns <= time_ns;
    if (found)
        *reading = queue[rounds->taken++];
    if (found && 2 * rounds->taken >= rounds->readings.count) {
        rounds->readings.count -= rounds->taken;
        memmove(queue, queue + rounds->taken, rounds->readings.count * sizeof(*queue));
        rounds->taken = 0;
    }
    pthread_mutex_unlock(&rounds->lock);
    return found;
}
