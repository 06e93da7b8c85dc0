#include "userspace/system/pause.h"

#include "base/map.h"
#include "userspace/system/proc.h"
#include "userspace/system/sleeper.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    /* A thread in an uninterruptible sleep stops only when it wakes, and runs none of its own code until then. */
    STOP_TIMEOUT_MS = 50,
    STOP_POLL_US = 20,
    MAX_ROUNDS = 16,
    MAX_LOOKS = 3,
    /* On a busy machine a thread may wait this long for a CPU to stop on. The others do not wait for it. */
    LATE_STOP_TIMEOUT_MS = 5000,
    /* The ptrace sampler is a thread's tracer for moments. */
    OTHER_TRACER_WAIT_MS = 200,
};

struct tracee {
    pid_t tid;
    bool stopped, ended;
    int signal; /* that it was about to take */
    struct user_regs_struct registers;
};

struct pause {
    pid_t pid;
    struct pause_observer observer;
    struct map seen; /* by thread id */
    VEC(struct tracee) tracees;
    VEC(struct sleeper) sleepers;
    uint64_t paused_ns;
    int errnum;
};

pid_t pause_tracer_of(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) ? status.tracer_pid : 0;
}

static struct error *refusal(pid_t pid, int errnum)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status) || status.ended)
        return error_create(ERROR_FAILURE, "no process %d is running; find the PID with 'pgrep -a NAME'", pid);
    long tracer = pause_tracer_of(proc_live_thread(pid));
    long scope = proc_yama_scope();
    if (tracer)
        return error_create(ERROR_FAILURE, "process %d is being traced by process %ld; detach that debugger first", pid,
                            tracer);
    if (scope >= 3)
        return error_create(ERROR_FAILURE, "Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is "
                                           "3), so no process can be paused here; 'sudo ghcprof record' still works");
    if (scope > 0 && geteuid() && status.uid == getuid())
        return error_create(ERROR_FAILURE,
                            "Yama does not let you trace process %d, though it is yours (kernel.yama.ptrace_scope is "
                            "%ld); use sudo, or 'sudo sysctl kernel.yama.ptrace_scope=0'",
                            pid, scope);
    return error_create(ERROR_FAILURE, "may not trace process %d: %s; run it as that process's user, or with sudo", pid,
                        strerror(errnum));
}

struct error *pause_check_allowed(pid_t pid)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/mem", proc_live_thread(pid));
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* That file belongs to the process's user, whom CAP_SYS_PTRACE alone does not stand in for. */
    char byte;
    return fd >= 0 || (!proc_read_memory(pid, 0, 1, &byte) && errno == EFAULT) ? NULL : refusal(pid, errno);
}

struct error *pause_check_process(pid_t pid)
{
    struct proc_status status;
    TRY(pause_check_allowed(pid));
    if (proc_read_status(pid, &status) && status.pid != pid)
        return error_create(ERROR_FAILURE, "%d is a thread of process %d; pass -p %d", pid, status.pid, status.pid);
    return NULL;
}

/* The report is left unread: reading it would discard a pending signal if ghcprof were then killed. */
static void poll_stop(struct tracee *tracee)
{
    siginfo_t report = {0};
    tracee->ended = waitid(P_PID, (id_t)tracee->tid, &report, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0;
    if (!report.si_pid)
        return;
    struct user_regs_struct *registers = &tracee->registers;
    tracee->stopped = report.si_code == CLD_TRAPPED && !ptrace(PTRACE_GETREGS, tracee->tid, 0, registers);
    tracee->ended = !tracee->stopped;
    if (tracee->stopped)
        tracee->signal = sleeper_undo_stop(tracee->tid, report.si_status, registers);
}

static bool is_stopping(const struct tracee *tracee)
{
    return !tracee->stopped && !tracee->ended;
}

/* Polls them all in turn, so that a slow one does not keep another's call from being restarted. */
static void await_stops(struct pause *pause, uint64_t deadline_ns)
{
    for (;; usleep(STOP_POLL_US)) {
        bool waiting = false;
        VEC_FOR_EACH (tracee, &pause->tracees) {
            if (is_stopping(tracee))
                poll_stop(tracee);
            waiting |= is_stopping(tracee);
        }
        if (!waiting || monotonic_ns() > deadline_ns)
            return;
    }
}

static bool seize(const struct pause *pause, pid_t tid)
{
    uint64_t deadline_ns = monotonic_ns() + OTHER_TRACER_WAIT_MS * NS_PER_MS;
    while (ptrace(PTRACE_SEIZE, tid, 0, 0)) {
        if (errno != EPERM || pause->errnum || monotonic_ns() > deadline_ns)
            return false;
        /* The other may have let go just now. */
        if (!pause_tracer_of(tid))
            return !ptrace(PTRACE_SEIZE, tid, 0, 0);
        usleep(STOP_POLL_US);
    }
    return true;
}

static void interrupt(struct pause *pause, pid_t tid)
{
    if (seize(pause, tid)) {
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        VEC_PUSH(&pause->tracees, (struct tracee){.tid = tid});
        return;
    }
    int errnum = errno;
    struct proc_status status;
    if (errnum != ESRCH && proc_read_status(tid, &status) && status.state != 'Z' && status.state != 'X')
        pause->errnum = errnum;
}

/* Keeps the new threads that must be left asleep, and gives the others. */
static void sort_new_threads(struct pause *pause, pid_list *to_stop)
{
    SCOPED_VEC pid_list tids = {0};
    proc_list_threads(pause->pid, &tids);
    VEC_FOR_EACH (tid, &tids) {
        bool added;
        map_upsert(&pause->seen, (uint64_t)*tid, &added);
        struct sleeper sleeper;
        if (added && sleeper_read(*tid, &sleeper) && !sleeper_may_be_stopped(pause->pid, &sleeper))
            VEC_PUSH(&pause->sleepers, sleeper);
        else if (added)
            VEC_PUSH(to_stop, *tid);
    }
}

/* Stops these threads, and any that start until all have stopped. A call that one has just begun loses next to no time.
 */
static void stop_threads(struct pause *pause, pid_list *tids)
{
    uint64_t deadline_ns = monotonic_ns() + STOP_TIMEOUT_MS * NS_PER_MS;
    for (size_t round = 0; tids->count && round < MAX_ROUNDS && !pause->errnum; round++) {
        VEC_FOR_EACH (tid, tids)
            interrupt(pause, *tid);
        await_stops(pause, deadline_ns);
        tids->count = 0;
        sort_new_threads(pause, tids);
    }
    if (!pause->tracees.count && !pause->sleepers.count)
        pause->errnum = pause->errnum ?: ESRCH;
}

static void take_woken(struct pause *pause, pid_list *woken)
{
    size_t kept = 0;
    VEC_FOR_EACH (sleeper, &pause->sleepers)
        if (sleeper_has_woken(sleeper))
            VEC_PUSH(woken, sleeper->tid);
        else
            pause->sleepers.items[kept++] = *sleeper;
    pause->sleepers.count = kept;
}

struct paused_thread paused_thread_of(pid_t tid, const struct user_regs_struct *registers)
{
    const struct user_regs_struct *r = registers;
    return (struct paused_thread){.tid = tid,
                                  .thread_pointer = r->fs_base,
                                  .registers = {r->rbx, r->rbp, r->r12, r->r13, r->r14, r->r15, r->rip, r->rsp, r->rax,
                                                r->rcx, r->rdx, r->rsi, r->rdi, r->r8, r->r9, r->r10, r->r11}};
}

static void show_threads(const struct pause *pause, void (*show)(void *context, const paused_threads *threads))
{
    SCOPED_VEC paused_threads threads = {0};
    VEC_FOR_EACH (tracee, &pause->tracees)
        if (tracee->stopped)
            VEC_PUSH(&threads, paused_thread_of(tracee->tid, &tracee->registers));
    VEC_FOR_EACH (sleeper, &pause->sleepers)
        VEC_PUSH(&threads, (struct paused_thread){
                               .tid = sleeper->tid,
                               .sleeper_tid = sleeper->own_tid,
                               .registers = {.rip = sleeper->instruction_pointer, .rsp = sleeper->stack_pointer}});
    show(pause->observer.context, &threads);
}

static void release_stopped(struct pause *pause)
{
    size_t kept = 0;
    VEC_FOR_EACH (tracee, &pause->tracees)
        if (tracee->stopped)
            ptrace(PTRACE_DETACH, tracee->tid, 0, (long)tracee->signal);
        else if (!tracee->ended)
            pause->tracees.items[kept++] = *tracee;
    pause->tracees.count = kept;
}

static bool any_awaits_a_cpu(const struct pause *pause)
{
    struct proc_status status;
    VEC_FOR_EACH (tracee, &pause->tracees)
        if (proc_read_status(tracee->tid, &status) && status.state != 'D' && status.state != 'Z')
            return true;
    return false;
}

/*
 * A thread that is late has been woken all the same, so its call must still be restarted. One that does not stop at all
 * cannot be detached, but the kernel lets it go as this thread ends.
 */
static void release_late(struct pause *pause)
{
    uint64_t deadline_ns = monotonic_ns() + LATE_STOP_TIMEOUT_MS * NS_PER_MS;
    while (any_awaits_a_cpu(pause) && monotonic_ns() < deadline_ns) {
        await_stops(pause, monotonic_ns() + NS_PER_MS);
        release_stopped(pause);
    }
}

static void *trace(void *context)
{
    struct pause *pause = context;
    SCOPED_VEC pid_list tids = {0};
    sort_new_threads(pause, &tids);
    uint64_t start_ns = monotonic_ns();
    for (int looks = 1;; looks++) {
        stop_threads(pause, &tids);
        if (pause->errnum)
            break;
        show_threads(pause, pause->observer.look);
        tids.count = 0;
        take_woken(pause, &tids);
        if (tids.count && looks == MAX_LOOKS)
            show_threads(pause, pause->observer.recheck);
        if (!tids.count || looks == MAX_LOOKS)
            break;
    }
    release_stopped(pause);
    pause->paused_ns = monotonic_ns() - start_ns;
    release_late(pause);
    return NULL;
}

struct error *pause_and_look(pid_t pid, struct pause_observer observer, uint64_t *paused_ns)
{
    struct pause pause = {.pid = pid, .observer = observer};
    /* Ctrl-Z would leave the target paused for as long as ghcprof is, and the others could leave a call not restarted.
     */
    static const int held[] = {SIGTSTP, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t stops, previous;
    sigemptyset(&stops);
    for (size_t i = 0; i < ARRAY_LENGTH(held); i++)
        sigaddset(&stops, held[i]);
    pthread_sigmask(SIG_BLOCK, &stops, &previous);
    pthread_t thread;
    int errnum = thread_start(&thread, trace, &pause);
    if (!errnum)
        pthread_join(thread, NULL);
    *paused_ns = pause.paused_ns;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    VEC_DEINIT(&pause.tracees);
    VEC_DEINIT(&pause.sleepers);
    map_deinit(&pause.seen);
    if (errnum)
        return error_from_errno(errnum, "cannot start a thread");
    return pause.errnum ? refusal(pid, pause.errnum) : NULL;
}
