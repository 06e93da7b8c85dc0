#include "userspace/system/sleeper.h"

#include "userspace/system/proc.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/user.h>

enum {
    MAX_CGROUPS_BYTES = 1 << 20,
    /* Where the C libraries keep a thread's id, from its thread pointer. */
    GLIBC_TID_OFFSET = 720,
    MUSL_TID_OFFSET = 48,
    /* The kernel's ERESTARTNOHAND: make the call again, unless a signal's handler runs first. */
    RESTART_UNLESS_HANDLED = 514,
};

static bool read_status(struct sleeper *sleeper)
{
    struct proc_status status;
    if (!proc_read_status(sleeper->tid, &status))
        return false;
    sleeper->own_tid = status.own_tid;
    sleeper->switches = status.sleeps + status.preemptions;
    return status.state == 'S';
}

/* The kernel answers only once the thread is off its CPU. A line that starts with no digit is "running" or -1. */
static bool read_call(struct sleeper *sleeper)
{
    SCOPED_BUFFER struct buffer text = {0};
    if (!proc_read(sleeper->tid, "syscall", 256, &text) || !text.length || text.bytes[0] < '0' || text.bytes[0] > '9')
        return false;
    char *next;
    sleeper->call = strtoull((const char *)text.bytes, &next, 10);
    for (size_t i = 0; i < ARRAY_LENGTH(sleeper->arguments); i++)
        sleeper->arguments[i] = strtoull(next, &next, 16);
    sleeper->stack_pointer = strtoull(next, &next, 16);
    sleeper->instruction_pointer = strtoull(next, &next, 16);
    return true;
}

/* The count is read before the call here and after it below, so that no run between the two goes unseen. */
bool sleeper_read(pid_t tid, struct sleeper *sleeper)
{
    *sleeper = (struct sleeper){.tid = tid};
    return read_status(sleeper) && read_call(sleeper);
}

bool sleeper_has_woken(const struct sleeper *sleeper)
{
    struct sleeper now = {.tid = sleeper->tid};
    return !read_call(&now) || !read_status(&now) || now.switches != sleeper->switches;
}

/* Under these two controllers of cgroup v1, a socket that is borrowed takes on the borrower's traffic class. */
static bool borrowing_marks_sockets(void)
{
    SCOPED_BUFFER struct buffer text = {0};
    return !proc_read_path("/proc/self/cgroup", MAX_CGROUPS_BYTES, &text) || !text.length ||
           strstr((const char *)text.bytes, "net_cls") || strstr((const char *)text.bytes, "net_prio");
}

/* A socket's timeout is no argument of the call, so the socket itself is asked. */
static bool socket_waits_plainly(pid_t pid, int their_fd)
{
    SCOPED_FD int process = borrowing_marks_sockets() ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    SCOPED_FD int fd = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, their_fd, 0);
    struct timeval timeout;
    int least_bytes;
    return fd >= 0 && !getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){sizeof(timeout)}) &&
           !timerisset(&timeout) &&
           !getsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &least_bytes, &(socklen_t){sizeof(least_bytes)}) &&
           least_bytes <= 1;
}

/* Whether a read has no timeout, and has taken nothing yet. A terminal or a device may have done either. */
static bool reads_plainly(pid_t pid, const struct sleeper *sleeper, uint64_t flags)
{
    int fd = (int)sleeper->arguments[0];
    SCOPED_FREE char *name = xasprintf("fd/%d", fd);
    SCOPED_FREE char *target = proc_read_link(sleeper->tid, name);
    if (!strncmp(target, "socket:", strlen("socket:")))
        return !(flags & MSG_WAITALL) && socket_waits_plainly(pid, fd);
    return !strncmp(target, "pipe:", strlen("pipe:")) || !strncmp(target, "anon_inode:", strlen("anon_inode:"));
}

bool sleeper_may_be_stopped(pid_t pid, const struct sleeper *sleeper)
{
    const uint64_t *arguments = sleeper->arguments;
    switch (sleeper->call) {
    /* The kernel keeps the deadline of these, or they have none. */
    case SYS_futex:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
        return true;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)arguments[3] < 0;
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return !arguments[3];
    case SYS_rt_sigtimedwait:
        return !arguments[2];
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
        return reads_plainly(pid, sleeper, 0);
    case SYS_recvfrom:
        return reads_plainly(pid, sleeper, arguments[3]);
    case SYS_recvmsg:
        return reads_plainly(pid, sleeper, arguments[2]);
    default:
        return false;
    }
}

/* Whether a call that failed with EINTR has done nothing, so that it can be made again. `close` has, for one. */
static bool can_restart(uint64_t call)
{
    static const uint16_t calls[] = {
        SYS_read,           SYS_readv,        SYS_preadv2,         SYS_recvfrom, SYS_recvmsg,    SYS_recvmmsg,
        SYS_accept,         SYS_accept4,      SYS_write,           SYS_writev,   SYS_pwritev2,   SYS_sendto,
        SYS_sendmsg,        SYS_sendmmsg,     SYS_sendfile,        SYS_splice,   SYS_connect,    SYS_epoll_wait,
        SYS_epoll_pwait,    SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,    SYS_semtimedop, SYS_io_getevents,
        SYS_io_uring_enter,
    };
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
        if (calls[i] == call)
            return true;
    return false;
}

int sleeper_undo_stop(pid_t tid, int stop_status, const struct user_regs_struct *registers)
{
    /* A process that SIGSTOP had stopped gets what that gives it. */
    bool is_event = stop_status >> 8, job_stopped = is_event && (stop_status & 0xff) != SIGTRAP;
    if (!job_stopped && (int64_t)registers->rax == -EINTR && can_restart(registers->orig_rax))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), -(long)RESTART_UNLESS_HANDLED);
    return is_event ? 0 : stop_status;
}

/* glibc's record points to itself from its first and its third word, and musl's, once there are two threads, only from
 * its first. */
pid_t sleeper_own_tid_at(pid_t pid, uint64_t thread_pointer)
{
    uint64_t words[3];
    pid_t tid;
    if (!proc_read_memory(pid, thread_pointer, sizeof(words), words) || words[0] != thread_pointer)
        return 0;
    uint64_t offset = words[2] == thread_pointer ? GLIBC_TID_OFFSET : MUSL_TID_OFFSET;
    return proc_read_memory(pid, thread_pointer + offset, sizeof(tid), &tid) ? tid : 0;
}
