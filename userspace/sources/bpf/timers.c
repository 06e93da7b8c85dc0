#include "userspace/sources/bpf/timers.h"

#include "userspace/system/cgroups.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
    MAX_ATTACH_ROUNDS = 20,
    FORK_RECORD_DELAY_US = 2000
};

static struct error *cannot_attach(int errnum)
{
    const char *remedy = errnum == EMFILE                      ? "raise 'ulimit -n', or use -a or --cgroup"
                         : errnum == EACCES || errnum == EPERM ? "run it with sudo ('ghcprof doctor' has details)"
                                                               : "'ghcprof doctor' may say why";
    return error_create(ERROR_FAILURE, "cannot attach to the target: %s; %s", strerror(errnum), remedy);
}

/* Gives 0 or an errno. */
static int start_timer(struct timers *timers, struct perf_scope scope, int cpu)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = timers->period_ns,
                                         .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                         .disabled = 1};
    int fd = perf_scope_open(scope, cpu, attributes);
    if (fd < 0)
        return errno;
    VEC_PUSH(&timers->fds, fd);
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, timers->program_fd) ||
        (!scope.from_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
        return errno;
    return 0;
}

/*
 * One timer follows a thread across CPUs. A timer for each CPU would start each with a whole period, and so
 * undersample short threads. The timer comes first: a thread whose fork is reported has then inherited it.
 */
static int attach_thread(struct timers *timers, struct perf_scope scope, struct sideband *sideband)
{
    return start_timer(timers, scope, -1) ?: sideband_watch(sideband, scope);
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

static struct error *attach_cpus(struct timers *timers, const struct target *target, struct sideband *sideband)
{
    SCOPED_FD int cgroup_fd = -1;
    if (target->cgroup)
        TRY(cgroups_open(target->cgroup, &cgroup_fd));
    timers->per_cpu = true;
    /* A process can be moved into the cgroup after its exec, so the changes of all processes are watched. */
    int errnum = sideband_watch(sideband, (struct perf_scope){.pid = -1});
    for (size_t i = 0; !errnum && i < sideband->rings.count; i++) {
        errnum =
            start_timer(timers, (struct perf_scope){cgroup_fd, cgroup_fd >= 0, false}, sideband->rings.items[i].cpu);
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

void timers_stop(const struct timers *timers)
{
    VEC_FOR_EACH (fd, &timers->fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

void timers_deinit(struct timers *timers)
{
    VEC_FOR_EACH (fd, &timers->fds)
        close(*fd);
    VEC_DEINIT(&timers->fds);
}

uint64_t timers_running_ns(const struct timers *timers)
{
    uint64_t total = 0;
    VEC_FOR_EACH (fd, &timers->fds) {
        struct {
            uint64_t count, running_ns;
        } reading;
        if (read(*fd, &reading, sizeof(reading)) == sizeof(reading))
            total += reading.running_ns;
    }
    return total;
}
