#include "userspace/sources/bpf/timers.h"

#include "userspace/system/cgroups.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
    MAX_ATTACH_ROUNDS = 20,
    FORK_RECORD_DELAY_US = 2000,
    /* Events may be timed by the scheduler's tick, which can be this long. */
    CLOCK_SLACK_MS = 10
};

void timers_init(struct timers *timers, uint64_t period_ns, int program_fd)
{
    *timers = (struct timers){
        .period_ns = period_ns, .program_fd = program_fd, .cgroup_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* The one time that the event's read_format asks for, or 0. */
static uint64_t read_time_ns(int fd)
{
    struct {
        uint64_t count, time_ns;
    } reading;
    return fd >= 0 && read(fd, &reading, sizeof(reading)) == sizeof(reading) ? reading.time_ns : 0;
}

static struct error *cannot_attach(int errnum)
{
    const char *remedy = errnum == EMFILE                      ? "raise 'ulimit -n', or use -a or --cgroup"
                         : errnum == EACCES || errnum == EPERM ? "run it with sudo ('ghcprof doctor' has details)"
                                                               : "'ghcprof doctor' may say why";
    return error_create(ERROR_FAILURE, "cannot attach to the target: %s; %s", strerror(errnum), remedy);
}

/* Gives 0 or an errno. */
static int start_timer(struct timers *timers, struct perf_scope scope, int cpu, int *result)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = timers->period_ns,
                                         .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                         .disabled = 1};
    SCOPED_FD int fd = perf_scope_open(scope, cpu, attributes);
    if (fd < 0)
        return errno;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, timers->program_fd) ||
        (!scope.from_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
        return errno;
    *result = take_fd(&fd);
    timers->totals.started++;
    return 0;
}

/*
 * One timer follows a thread across CPUs. A timer for each CPU would start each with a whole period, and so
 * undersample short threads. The timer comes first: a thread whose fork is reported has then inherited it.
 */
static int attach_thread(struct timers *timers, struct perf_scope scope, struct sideband *sideband)
{
    int fd = -1, errnum = start_timer(timers, scope, -1, &fd);
    if (errnum)
        return errnum;
    VEC_PUSH(&timers->fds, fd);
    return sideband_watch(sideband, scope);
}

static void list_threads(const struct target *target, pid_list *tids)
{
    SCOPED_VEC pid_list pids = {0};
    target_list_processes(target, &pids);
    VEC_FOR_EACH (pid, &pids)
        proc_list_threads(*pid, tids);
}

/* Threads may be starting meanwhile, so this repeats until each has a timer of its own or an inherited one. */
static struct error *attach_running(struct timers *timers, const struct target *target, struct sideband *sideband,
                                    change_list *changes)
{
    SCOPED_MAP struct map covered = {0};
    for (int round = 0; round < MAX_ATTACH_ROUNDS; round++) {
        SCOPED_VEC pid_list tids = {0};
        list_threads(target, &tids);
        if (round) {
            usleep(FORK_RECORD_DELAY_US);
            sideband_drain(sideband, changes);
            VEC_FOR_EACH (change, changes)
                if (change->kind == CHANGE_FORK)
                    map_upsert(&covered, (uint64_t)change->tid, NULL);
        }
        size_t known = covered.count;
        VEC_FOR_EACH (tid, &tids) {
            bool added;
            map_upsert(&covered, (uint64_t)*tid, &added);
            int errnum = added ? attach_thread(timers, (struct perf_scope){.pid = *tid}, sideband) : 0;
            if (errnum && errnum != ESRCH)
                return cannot_attach(errnum);
        }
        if (covered.count == known)
            break;
    }
    return NULL;
}

/* Gives 0 or an errno, which is ENODEV for a CPU that is offline. */
static int attach_cpu(struct timers *timers, struct cpu_events *cpu)
{
    /* A process can be moved into the cgroup after its exec, so the changes of all processes are watched. */
    SCOPED_FD int watcher_fd = sideband_open_watcher(cpu->ring, (struct perf_scope){.pid = -1});
    struct perf_scope scope = {.pid = timers->cgroup_fd, .is_cgroup = timers->cgroup_fd >= 0};
    int errnum = watcher_fd < 0 ? errno : start_timer(timers, scope, cpu->ring->cpu, &cpu->timer_fd);
    if (!errnum)
        cpu->watcher_fd = take_fd(&watcher_fd);
    cpu->enabled_ns = read_time_ns(cpu->watcher_fd);
    cpu->checked_ns = monotonic_ns();
    return errnum;
}

static void detach_cpu(struct timers *timers, struct cpu_events *cpu)
{
    timers->totals.running_ns += read_time_ns(cpu->timer_fd);
    close_scoped(&cpu->timer_fd);
    close_scoped(&cpu->watcher_fd);
    cpu->timer_fd = cpu->watcher_fd = -1;
}

static struct error *attach_cpus(struct timers *timers, const struct target *target, const struct sideband *sideband)
{
    if (target->cgroup)
        TRY(cgroups_open(target->cgroup, &timers->cgroup_fd));
    int errnum = 0;
    for (size_t i = 0; !errnum && i < sideband->rings.count; i++) {
        VEC_PUSH(&timers->cpus, (struct cpu_events){&sideband->rings.items[i], .watcher_fd = -1, .timer_fd = -1});
        errnum = attach_cpu(timers, &timers->cpus.items[i]);
        errnum = errnum == ENODEV ? 0 : errnum;
    }
    if (errnum == ENOENT && target->cgroup)
        return error_create(
            ERROR_FAILURE, "cgroup '%s' has no perf_event controller; give one in the hierarchy that has it, or use -p",
            target->cgroup);
    return errnum ? cannot_attach(errnum) : NULL;
}

struct error *timers_attach(struct timers *timers, const struct target *target, pid_t held_child,
                            struct sideband *sideband, change_list *changes)
{
    if (target_spans_cpus(target))
        return attach_cpus(timers, target, sideband);
    if (target->pids.count)
        return attach_running(timers, target, sideband, changes);
    int errnum = attach_thread(timers, (struct perf_scope){.pid = held_child, .from_exec = true}, sideband);
    return errnum ? cannot_attach(errnum) : NULL;
}

/* `list` is such as "0-3,6". */
static bool lists_cpu(const char *list, int cpu)
{
    for (char *end; *list; list = end + (*end != 0)) {
        long first = strtol(list, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        if (end != list && first <= cpu && cpu <= last)
            return true;
    }
    return false;
}

/* Nothing reports a CPU that left and came back between two checks, but its events' clocks have stopped. */
static void detach_if_ended(struct timers *timers, struct cpu_events *cpu)
{
    uint64_t elapsed_ns = monotonic_ns() - cpu->checked_ns, enabled_ns = read_time_ns(cpu->watcher_fd);
    uint64_t advance_ns = enabled_ns - cpu->enabled_ns;
    if (advance_ns + CLOCK_SLACK_MS * NS_PER_MS < elapsed_ns) {
        detach_cpu(timers, cpu);
        cpu->checked_ns += advance_ns;
    } else if (advance_ns) {
        cpu->enabled_ns = enabled_ns;
        cpu->checked_ns = monotonic_ns();
    }
}

static void attach_if_online(struct timers *timers, struct cpu_events *cpu, const char *online, change_list *changes)
{
    uint64_t absent_since_ns = cpu->checked_ns;
    cpu->checked_ns = monotonic_ns();
    if (!lists_cpu(online, cpu->ring->cpu))
        return;
    int errnum = attach_cpu(timers, cpu);
    /* ENOENT: the cgroup has been removed, so there is nothing to miss. */
    if (errnum != ENODEV && errnum != ENOENT)
        timers->totals.absent_ns += cpu->checked_ns - absent_since_ns;
    if (!errnum)
        sideband_add_loss(changes, absent_since_ns);
}

void timers_follow_cpus(struct timers *timers, change_list *changes)
{
    SCOPED_BUFFER struct buffer online = {0};
    pthread_mutex_lock(&timers->lock);
    for (size_t i = 0; !timers->stopped && i < timers->cpus.count; i++) {
        struct cpu_events *cpu = &timers->cpus.items[i];
        if (cpu->watcher_fd >= 0)
            detach_if_ended(timers, cpu);
        if (cpu->watcher_fd >= 0)
            continue;
        if (!online.bytes)
            proc_read_path("/sys/devices/system/cpu/online", UINT16_MAX, &online);
        attach_if_online(timers, cpu, (const char *)online.bytes, changes);
    }
    pthread_mutex_unlock(&timers->lock);
}

void timers_stop(struct timers *timers)
{
    VEC_FOR_EACH (fd, &timers->fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
    pthread_mutex_lock(&timers->lock);
    timers->stopped = true;
    VEC_FOR_EACH (cpu, &timers->cpus)
        if (cpu->timer_fd >= 0)
            ioctl(cpu->timer_fd, PERF_EVENT_IOC_DISABLE, 0);
    pthread_mutex_unlock(&timers->lock);
}

void timers_deinit(struct timers *timers)
{
    VEC_FOR_EACH (fd, &timers->fds)
        close(*fd);
    VEC_FOR_EACH (cpu, &timers->cpus)
        detach_cpu(timers, cpu);
    close_scoped(&timers->cgroup_fd);
    VEC_DEINIT(&timers->fds);
    VEC_DEINIT(&timers->cpus);
}

struct timer_totals timers_count(struct timers *timers)
{
    pthread_mutex_lock(&timers->lock);
    struct timer_totals totals = timers->totals;
    VEC_FOR_EACH (cpu, &timers->cpus)
        totals.running_ns += read_time_ns(cpu->timer_fd);
    pthread_mutex_unlock(&timers->lock);
    VEC_FOR_EACH (fd, &timers->fds)
        totals.running_ns += read_time_ns(*fd);
    return totals;
}
