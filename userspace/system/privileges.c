#include "userspace/system/privileges.h"

#include "userspace/system/proc.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These open no file or process that the user could not. Before Linux 5.19, each use of a BPF map needs the first. */
#define ALWAYS_ON (PRIVILEGE(CAP_BPF) | PRIVILEGE(CAP_CHECKPOINT_RESTORE))
#define WORTH_BORROWING (ALWAYS_ON | PRIVILEGE(CAP_PERFMON) | PRIVILEGE(CAP_SYS_ADMIN) | PRIVILEGE(CAP_SYS_PTRACE))

struct capability_sets {
    uint64_t effective, permitted, inheritable;
};

/* Set once, before any thread starts. */
static bool borrowed;

static struct capability_sets get_sets(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    /* To go on as if there were none would leave borrowed ones switched on. */
    if (syscall(SYS_capget, &header, halves))
        abort();
    return (struct capability_sets){halves[0].effective | (uint64_t)halves[1].effective << 32,
                                    halves[0].permitted | (uint64_t)halves[1].permitted << 32,
                                    halves[0].inheritable | (uint64_t)halves[1].inheritable << 32};
}

/* Gives 0 or an errno. */
static int set_sets(struct capability_sets sets)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        halves[i] =
            (struct __user_cap_data_struct){(uint32_t)(sets.effective >> 32 * i), (uint32_t)(sets.permitted >> 32 * i),
                                            (uint32_t)(sets.inheritable >> 32 * i)};
    return syscall(SYS_capset, &header, halves) ? errno : 0;
}

static bool come_from_file(struct capability_sets sets)
{
    if (!getuid())
        return false;
    /*
     * A file's capabilities clear the ambient set. But under no_new_privs, as in the systemd unit, an exec gains
     * nothing, so what was also handed down is still the caller's own.
     */
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 && !(sets.permitted & ~sets.inheritable))
        return false;
    for (int i = 0; i < 64; i++)
        if (sets.permitted & PRIVILEGE(i) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, i, 0, 0) != 1)
            return true;
    return false;
}

struct error *privileges_start(void)
{
    if (getuid() != geteuid() || getgid() != getegid())
        return error_create(ERROR_FAILURE, "will not run setuid or setgid, which would lend every user those rights; "
                                           "remove the bit with 'chmod ug-s', and use sudo or what 'ghcprof doctor' "
                                           "suggests");
    struct capability_sets sets = get_sets();
    borrowed = come_from_file(sets);
    if (!borrowed)
        return NULL;
    sets.permitted &= WORTH_BORROWING;
    sets.effective = sets.permitted & ALWAYS_ON;
    int errnum = set_sets(sets);
    return errnum ? error_from_errno(errnum, "cannot give up capabilities") : NULL;
}

bool privileges_are_borrowed(void)
{
    return borrowed;
}

bool privileges_has(int capability)
{
    struct capability_sets sets = get_sets();
    return (borrowed ? sets.permitted : sets.effective) & PRIVILEGE(capability);
}

int privileges_drop_borrowed(void)
{
    return borrowed ? set_sets((struct capability_sets){.inheritable = get_sets().inheritable}) : 0;
}

struct error *privileges_keep(uint64_t kept)
{
    struct capability_sets sets = get_sets();
    int errnum = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
                     ? errno
                     : set_sets((struct capability_sets){sets.effective & kept, sets.permitted & kept, 0});
    return errnum ? error_from_errno(errnum, "cannot give up capabilities") : NULL;
}

bool privileges_may_sample(pid_t pid)
{
    /* This call applies the kernel's own rule for looking into a process, and changes nothing. */
    void *list;
    size_t bytes;
    if (!borrowed || !syscall(SYS_get_robust_list, pid, &list, &bytes) || errno == ESRCH)
        return true;
    /* Until its exec a command is a copy of ghcprof, which the user may not look into. */
    struct proc_stat stat;
    return (proc_read_stat(pid, &stat) && stat.parent_pid == getpid() && stat.before_exec) ||
           !syscall(SYS_get_robust_list, pid, &list, &bytes);
}

struct error *privileges_check_process(pid_t pid)
{
    if (privileges_may_sample(pid))
        return NULL;
    return error_create(ERROR_FAILURE,
                        "may not look at process %d: the capabilities of ghcprof's file serve only for your own "
                        "processes; run it with sudo",
                        pid);
}

static void switch_on_only(uint64_t capabilities)
{
    if (!borrowed)
        return;
    int saved_errno = errno;
    struct capability_sets sets = get_sets();
    sets.effective = sets.permitted & capabilities;
    if (set_sets(sets))
        abort();
    errno = saved_errno;
}

void privileges_raise(void)
{
    switch_on_only(WORTH_BORROWING);
}

void privileges_lower(void)
{
    switch_on_only(ALWAYS_ON);
}

int privileges_open_perf_event(struct perf_event_attr *attributes, pid_t pid, int cpu, unsigned long flags)
{
    bool for_process = pid > 0 && !(flags & PERF_FLAG_PID_CGROUP);
    if (!for_process || privileges_may_sample(pid)) {
        privileges_raise();
        SCOPED_FD int fd = (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
        privileges_lower();
        /* It may have become a setuid program meanwhile. If it does so later, the kernel removes the event. */
        if (fd < 0 || !for_process || privileges_may_sample(pid))
            return take_fd(&fd);
    }
    errno = ESRCH;
    return -1;
}
