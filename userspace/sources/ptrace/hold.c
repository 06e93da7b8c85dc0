#include "userspace/sources/ptrace/hold.h"

#include "userspace/system/proc.h"
#include "userspace/system/sleeper.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <linux/futex.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static sigset_t child_signal;
static sigjmp_buf out_of_seize;

static void leave_seize(int number)
{
    (void)number;
    siglongjmp(out_of_seize, 1);
}

void hold_prepare(void)
{
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child_signal, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = leave_seize}, NULL);
}

void hold_clear_news(void)
{
    hold_wait(0);
}

/* An exec that comes before the interrupt must stop the thread too. */
static int seize(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACEEXEC) ? errno : 0;
}

/*
 * Seizing waits for an exec to end, and an exec waits for the tracer to bury the other threads. So news of a pending
 * hold must break off the wait, which the kernel would otherwise take up again. It may have succeeded just before.
 */
static int seize_unless_needed(pid_t tid)
{
    if (sigsetjmp(out_of_seize, false))
        return EAGAIN;
    pthread_sigmask(SIG_UNBLOCK, &child_signal, NULL);
    int errnum = seize(tid);
    pthread_sigmask(SIG_BLOCK, &child_signal, NULL);
    return errnum;
}

int hold_request(struct hold *hold, bool others_pending)
{
    int errnum = others_pending ? seize_unless_needed(hold->tid) : seize(hold->tid);
    if (errnum && errnum != EAGAIN)
        return errnum;
    if (hold_interrupt(hold))
        return 0;
    /* A thread that calls exec takes the number of the main one. */
    if (hold->tid != hold->pid && !errnum && !ptrace(PTRACE_INTERRUPT, hold->pid, 0, 0))
        hold->tid = hold->pid;
    return errnum;
}

/* Its parent hears of its end only after the tracer has. But the status of ghcprof's own child is the session's. */
static void bury(const struct hold *hold)
{
    struct proc_status status;
    if (hold->tid != hold->pid || !proc_read_status(hold->pid, &status) || status.parent_pid != getpid())
        waitid(P_PID, (id_t)hold->tid, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL | __WNOTHREAD);
}

enum hold_state hold_poll(struct hold *hold)
{
    /* The report is left unread: reading it would discard a pending signal if ghcprof were then killed. */
    siginfo_t report = {0};
    while (waitid(P_PID, (id_t)hold->tid, &report, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL | __WNOTHREAD)) {
        if (hold->tid == hold->pid)
            return HOLD_ENDED;
        hold->tid = hold->pid;
    }
    if (!report.si_pid)
        return HOLD_PENDING;
    if (report.si_code != CLD_TRAPPED) {
        bury(hold);
        return HOLD_ENDED;
    }
    hold->status = report.si_status;
    /* If the exec changed the thread's number, the kernel refuses every request until this report has been read. */
    if (hold_is_in_exec(hold))
        waitid(P_PID, (id_t)hold->tid, &report, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    return HOLD_STOPPED;
}

bool hold_take_registers(struct hold *hold)
{
    if (ptrace(PTRACE_GETREGS, hold->tid, 0, &hold->registers))
        return false;
    hold->signal = sleeper_undo_stop(hold->tid, hold->status, &hold->registers);
    return true;
}

void hold_wait(uint64_t until_ns)
{
    uint64_t now_ns = monotonic_ns(), left_ns = until_ns - MIN(until_ns, now_ns);
    sigtimedwait(&child_signal, NULL,
                 &(struct timespec){(time_t)(left_ns / NS_PER_SECOND), (long)(left_ns % NS_PER_SECOND)});
}

bool hold_is_after_exec(const struct hold *hold)
{
    return (hold->registers.orig_rax == SYS_execve || hold->registers.orig_rax == SYS_execveat) && !hold->registers.rax;
}

bool hold_is_after_wait(const struct hold *hold)
{
    uint64_t operation = hold->registers.rsi & FUTEX_CMD_MASK;
    switch (hold->registers.orig_rax) {
    case SYS_futex:
        return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_sched_yield:
    case SYS_wait4:
    case SYS_waitid:
        return true;
    default:
        return false;
    }
}

bool hold_is_after_yield(const struct hold *hold)
{
    return hold->registers.orig_rax == SYS_sched_yield;
}

bool hold_release(const struct hold *hold)
{
    return !ptrace(PTRACE_DETACH, hold->tid, 0, (long)hold->signal);
}

bool hold_resume(const struct hold *hold)
{
    return !ptrace(PTRACE_CONT, hold->tid, 0, (long)hold->signal);
}

bool hold_interrupt(const struct hold *hold)
{
    return !ptrace(PTRACE_INTERRUPT, hold->tid, 0, 0);
}

bool hold_is_job_stopped(const struct hold *hold)
{
    return hold->status >> 8 == PTRACE_EVENT_STOP && (hold->status & 0xff) != SIGTRAP;
}

bool hold_is_in_exec(const struct hold *hold)
{
    return hold->status >> 8 == PTRACE_EVENT_EXEC;
}

int hold_signalling_fd(const struct hold *hold, int signal)
{
    siginfo_t info;
    return hold->signal == signal && !ptrace(PTRACE_GETSIGINFO, hold->tid, 0, &info) && info.si_code == POLL_IN
               ? info.si_fd
               : -1;
}
