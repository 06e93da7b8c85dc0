#include "userspace/system/pause.h"

#include "base/map.h"
#include "userspace/system/proc.h"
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
};

struct tracee {
    pid_t tid;
    bool stopped;
    int signal; /* that it was about to take */
};

struct pause {
    pid_t pid;
    void (*look)(void *context, const paused_threads *threads);
    void *context;
    VEC(struct tracee) tracees;
    int errnum;
};

static struct error *refusal(pid_t pid, int errnum)
{
    SCOPED_BUFFER struct buffer text = {0};
    struct proc_status status;
    if (!proc_read_status(pid, &status) || status.ended || !proc_read(proc_live_thread(pid), "status", 4096, &text))
        return error_create(ERROR_FAILURE, "no process %d is running; find the PID with 'pgrep -a NAME'", pid);
    const char *line = strstr((const char *)text.bytes, "TracerPid:");
    long tracer = line ? strtol(line + strlen("TracerPid:"), NULL, 10) : 0;
    long scope = proc_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (tracer)
        return error_create(ERROR_FAILURE, "process %d is being traced by process %ld; detach that debugger first", pid,
                            tracer);
    if (scope >= 3)
        return error_create(ERROR_FAILURE, "Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is "
                                           "3), so no process can be dumped here; 'ghcprof record' still works");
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

/* The report is left unread: reading it would discard a pending signal if ghcprof were then killed. */
static void await_stop(struct tracee *tracee, uint64_t deadline_ns)
{
    for (;; usleep(STOP_POLL_US)) {
        siginfo_t report = {0};
        if (waitid(P_PID, (id_t)tracee->tid, &report, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL))
            return;
        if (report.si_pid) {
            tracee->stopped = report.si_code == CLD_TRAPPED;
            tracee->signal = report.si_status >> 8 ? 0 : report.si_status;
            return;
        }
        if (monotonic_ns() > deadline_ns)
            return;
    }
}

/* Threads may start until all have stopped. */
static void stop_all(struct pause *pause)
{
    SCOPED_MAP struct map seen = {0};
    uint64_t deadline_ns = monotonic_ns() + STOP_TIMEOUT_MS * NS_PER_MS;
    for (size_t round = 0, first = 0; round < MAX_ROUNDS && !pause->errnum; round++, first = pause->tracees.count) {
        SCOPED_VEC pid_list tids = {0};
        proc_list_threads(pause->pid, &tids);
        int errnum = ESRCH;
        VEC_FOR_EACH (tid, &tids) {
            bool added;
            map_upsert(&seen, (uint64_t)*tid, &added);
            struct proc_status status;
            if (added && !ptrace(PTRACE_SEIZE, *tid, 0, 0)) {
                ptrace(PTRACE_INTERRUPT, *tid, 0, 0);
                VEC_PUSH(&pause->tracees, (struct tracee){.tid = *tid});
            } else if (added && (errnum = errno) != ESRCH && proc_read_status(*tid, &status) && status.state != 'Z' &&
                       status.state != 'X') {
                pause->errnum = errnum;
            }
        }
        if (!pause->tracees.count)
            pause->errnum = errnum;
        if (first == pause->tracees.count)
            return;
        for (size_t i = first; i < pause->tracees.count; i++)
            await_stop(&pause->tracees.items[i], deadline_ns);
    }
}

/* A thread that has not stopped yet cannot be detached, but the kernel lets it go as this thread ends. */
static void *trace(void *context)
{
    struct pause *pause = context;
    stop_all(pause);
    SCOPED_VEC paused_threads threads = {0};
    VEC_FOR_EACH (tracee, &pause->tracees) {
        struct user_regs_struct r;
        if (tracee->stopped && !ptrace(PTRACE_GETREGS, tracee->tid, 0, &r))
            VEC_PUSH(&threads, (struct paused_thread){tracee->tid,
                                                      r.fs_base,
                                                      {r.rbx, r.rbp, r.r12, r.r13, r.r14, r.r15, r.rip, r.rsp, r.rax,
                                                       r.rcx, r.rdx, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11}});
    }
    if (!pause->errnum)
        pause->look(pause->context, &threads);
    VEC_FOR_EACH (tracee, &pause->tracees)
        ptrace(PTRACE_DETACH, tracee->tid, 0, (long)tracee->signal);
    return NULL;
}

struct error *pause_and_look(pid_t pid, void (*look)(void *context, const paused_threads *threads), void *context,
                             uint64_t *paused_ns)
{
    struct pause pause = {.pid = pid, .look = look, .context = context};
    /* Ctrl-Z would leave the target paused for as long as ghcprof is. */
    sigset_t stops, previous;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &stops, &previous);
    uint64_t start_ns = monotonic_ns();
    pthread_t thread;
    int errnum = thread_start(&thread, trace, &pause);
    if (!errnum)
        pthread_join(thread, NULL);
    *paused_ns = monotonic_ns() - start_ns;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    VEC_DEINIT(&pause.tracees);
    if (errnum)
        return error_from_errno(errnum, "cannot start a thread");
    return pause.errnum ? refusal(pid, pause.errnum) : NULL;
}
