#include "userspace/sources/ptrace/family.h"

#include "userspace/process/processes.h"
#include "userspace/system/units.h"

#include <fcntl.h>

enum {
    MAX_NEW_PIDS = 4096, /* at one look; more are left to a census */
    /* A census reads of every process on the machine, and finds what the numbers missed. */
    CENSUS_PAUSE_MS = 1000,
    CENSUS_PAUSE_FACTOR = 500,
};

struct traced_process *family_find(const struct family *family, pid_t pid)
{
    const uint64_t *found = map_find(&family->by_pid, (uint64_t)pid);
    return found ? (struct traced_process *)*found : NULL;
}

static struct traced_process *add_member(struct family *family, pid_t pid, bool is_new)
{
    bool wanted = !family_find(family, pid) && family->members.count < MAX_PROCESSES;
    struct traced_process *process = wanted ? traced_process_create(pid, is_new) : NULL;
    if (process) {
        VEC_PUSH(&family->members, process);
        *map_upsert(&family->by_pid, (uint64_t)pid, NULL) = (uint64_t)process;
    }
    return process;
}

static void report(struct family *family, enum change_kind kind, pid_t pid, pid_t parent_pid)
{
    VEC_PUSH(
        &family->queue->filling->changes,
        (struct change){.kind = kind, .time_ns = monotonic_ns(), .pid = pid, .tid = pid, .parent_pid = parent_pid});
}

/* A command's orphans become ghcprof's children. Its only other child is its symbolizer. */
static bool is_adopted(const struct family *family, const struct proc_status *status)
{
    if (!family->command || status->parent_pid != getpid())
        return false;
    SCOPED_FREE char *own = proc_read_link(getpid(), "exe"), *theirs = proc_read_link(status->pid, "exe");
    return *theirs && strcmp(own, theirs) != 0;
}

/* False if /proc has no such number. */
static bool examine(struct family *family, pid_t number)
{
    struct proc_status status;
    if (!proc_read_status(number, &status))
        return false;
    struct traced_process *process = family_find(family, status.pid);
    bool has_parent = family_find(family, status.parent_pid);
    if (!process && !status.ended && (has_parent || is_adopted(family, &status))) {
        process = add_member(family, status.pid, true);
        if (process)
            report(family, has_parent ? CHANGE_FORK : CHANGE_FOUND, status.pid, status.parent_pid);
    }
    if (process)
        traced_process_add_thread(process, number, monotonic_ns());
    return true;
}

static pid_t read_latest_pid(const struct family *family)
{
    char text[128];
    ssize_t length = pread(family->latest_pid_fd, text, sizeof(text) - 1, 0);
    text[MAX(length, 0)] = 0;
    return (pid_t)strtol(strrchr(text, ' ') ?: "", NULL, 10);
}

static void examine_new_numbers(struct family *family)
{
    VEC_FOR_EACH (number, &family->unseen)
        examine(family, *number);
    family->unseen.count = 0;
    pid_t latest = read_latest_pid(family);
    if (latest < family->latest_pid || latest - family->latest_pid > MAX_NEW_PIDS)
        family->next_census_ns = 0;
    else
        for (pid_t number = family->latest_pid + 1; number <= latest; number++)
            if (!examine(family, number))
                VEC_PUSH(&family->unseen, number);
    family->latest_pid = latest;
}

static void take_census(struct family *family, uint64_t now_ns)
{
    SCOPED_VEC pid_list pids = {0};
    proc_list_processes(&pids);
    VEC_FOR_EACH (pid, &pids) {
        struct traced_process *process = family_find(family, *pid);
        if (process)
            process->has_ended |= !proc_is_running(*pid);
        else
            examine(family, *pid);
    }
    uint64_t end_ns = monotonic_ns();
    family->next_census_ns = end_ns + MAX(CENSUS_PAUSE_MS * NS_PER_MS, (end_ns - now_ns) * CENSUS_PAUSE_FACTOR);
}

void family_init(struct family *family, const struct target *target, pid_t held_child, struct batch_queue *queue)
{
    *family = (struct family){.queue = queue,
                              .command = target->pids.count ? 0 : held_child,
                              .latest_pid_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
                              .next_census_ns = monotonic_ns() + CENSUS_PAUSE_MS * NS_PER_MS};
    family->latest_pid = read_latest_pid(family);
    if (!target->pids.count) {
        add_member(family, held_child, true);
        return;
    }
    SCOPED_VEC pid_list pids = {0};
    target_list_processes(target, &pids);
    VEC_FOR_EACH (pid, &pids)
        add_member(family, *pid, false);
}

void family_deinit(struct family *family)
{
    VEC_FOR_EACH (member, &family->members)
        family->unplaced_ns += traced_process_destroy(*member);
    VEC_DEINIT(&family->members);
    VEC_DEINIT(&family->unseen);
    map_deinit(&family->by_pid);
    close_scoped(&family->latest_pid_fd);
}

void family_update(struct family *family, uint64_t now_ns)
{
    examine_new_numbers(family);
    if (now_ns >= family->next_census_ns)
        take_census(family, now_ns);
    size_t kept = 0;
    VEC_FOR_EACH (member, &family->members) {
        struct traced_process *process = *member;
        family->cpu_ns += traced_process_update(process, now_ns);
        if (process->has_ended && !traced_process_is_held(process)) {
            report(family, CHANGE_EXIT, process->pid, 0);
            map_remove(&family->by_pid, (uint64_t)process->pid);
            family->unplaced_ns += traced_process_destroy(process);
            continue;
        }
        family->unplaced_ns += process->unplaced_ns;
        process->unplaced_ns = 0;
        family->members.items[kept++] = process;
    }
    family->members.count = kept;
}

bool family_is_alive(struct family *family)
{
    /* One may fork and end between the two steps, so it is over only when a look at the numbers adds nothing. */
    for (size_t checked = 0;;) {
        for (; checked < family->members.count; checked++)
            if (proc_is_running(family->members.items[checked]->pid))
                return true;
        examine_new_numbers(family);
        if (checked == family->members.count)
            return false;
    }
}

uint64_t family_cpu_ns(struct family *family)
{
    struct proc_stat stat;
    if (family->command && proc_read_stat(family->command, &stat) && stat.parent_pid == getpid())
        family->command_cpu_ns = stat.cpu_ns;
    return MAX(family->command_cpu_ns, family->cpu_ns);
}
