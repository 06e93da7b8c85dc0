#include "userspace/session/session.h"

#include "userspace/system/units.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

enum {
    LONGEST_WAIT_MS = 250
};

static struct error *catch_signals(struct session *session, bool with_stop)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        /* Under nohup, a hang-up stays ignored. */
        struct sigaction action;
        if (numbers[i] != SIGHUP || sigaction(SIGHUP, NULL, &action) || action.sa_handler != SIG_IGN)
            sigaddset(&caught, numbers[i]);
    }
    if (with_stop)
        sigaddset(&caught, SIGTSTP);
    sigprocmask(SIG_BLOCK, &caught, &session->original_mask);
    session->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return session->signal_fd < 0 ? error_from_errno(errno, "cannot catch signals") : NULL;
}

static struct error *watch_process(struct session *session, pid_t pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return error_from_errno(errno, "cannot watch process %d", pid);
    VEC_PUSH(&session->pid_fds, fd);
    return NULL;
}

struct error *session_start(struct session *session, const struct pipeline_options *given,
                            const struct invoker *invoker, uint64_t duration_ns)
{
    *session = (struct session){.signal_fd = -1};
    struct pipeline_options options = *given;
    const struct target *target = options.target;
    TRY(pipeline_check(target, &options.sampling));
    bool traces = options.sampling.sampler == SAMPLER_PTRACE;
    session->has_orphans = traces && target->command && !target->pids.count;
    TRY(catch_signals(session, traces));
    if (target->command) {
        TRY(child_fork(target->command, invoker, &session->original_mask, &session->child));
        TRY(watch_process(session, session->child.pid));
        options.held_child = session->child.pid;
    }
    for (size_t i = 0; !target->command && i < target->pids.count; i++)
        TRY(watch_process(session, target->pids.items[i]));
    session->ends_with_processes = session->pid_fds.count > 0;
    session->follows_survivors = !target_spans_cpus(target) && !(target->command && target->pids.count);
    TRY(pipeline_create(&options, &session->pipeline));
    session->deadline_ns = duration_ns ? monotonic_ns() + duration_ns : 0;
    return target->command ? child_release(&session->child) : NULL;
}

/* Ctrl-Z does what it would have done, once no thread of the target is held. */
static void stop_in_safety(struct session *session)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    /* From here on, SIGCONT cancels it. */
    raise(SIGTSTP);
    if (session->pipeline)
        pipeline_suspend(session->pipeline, true);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    if (session->pipeline)
        pipeline_suspend(session->pipeline, false);
}

static void take_signals(struct session *session)
{
    struct signalfd_siginfo signal;
    while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGTSTP) {
            stop_in_safety(session);
            continue;
        }
        bool from_keyboard = signal.ssi_signo == SIGINT || signal.ssi_signo == SIGQUIT;
        /* The terminal signals the whole foreground group, the command included. */
        if (session->child.pid && !(from_keyboard && signal.ssi_code == SI_KERNEL))
            kill(session->child.pid, (int)signal.ssi_signo);
        session->over |= !session->child.pid || !from_keyboard;
        session->interrupted = true;
    }
}

static void wait_for(struct session *session, int work_fd, int extra_fd, int timeout_ms)
{
    int *last = session->pid_fds.count ? &session->pid_fds.items[session->pid_fds.count - 1] : NULL;
    struct pollfd fds[] = {
        {last ? *last : -1, POLLIN, 0}, {session->signal_fd, POLLIN, 0}, {work_fd, POLLIN, 0}, {extra_fd, POLLIN, 0}};
    poll(fds, ARRAY_LENGTH(fds), timeout_ms);
    if (last && fds[0].revents) {
        close(*last);
        session->pid_fds.count--;
    }
    if (fds[1].revents)
        take_signals(session);
    if (session->has_orphans)
        child_bury_others(&session->child);
}

static bool survivors_are_sampled(struct session *session)
{
    bool wanted = session->follows_survivors && !session->interrupted;
    struct processes *processes = wanted ? pipeline_processes_left(session->pipeline) : NULL;
    if (!processes)
        return false;
    /* A daemon may wait for its parent to vanish, which a zombie has not. */
    if (session->child.pid)
        session->command_status = child_wait(&session->child);
    uint64_t now_ns = monotonic_ns();
    survivors_update(&session->survivors, processes, now_ns);
    SCOPED_FREE char *reason =
        survivors_reason_to_stop(&session->survivors, session->deadline_ns || session->attended, now_ns);
    if (reason)
        pipeline_warn(session->pipeline, reason);
    return !reason;
}

struct error *session_step(struct session *session, int extra_fd)
{
    uint64_t now_ns = monotonic_ns(), wait_ms = LONGEST_WAIT_MS;
    if (session->deadline_ns)
        wait_ms = session->deadline_ns > now_ns ? MIN(wait_ms, (session->deadline_ns - now_ns) / NS_PER_MS + 1) : 0;
    wait_for(session, pipeline_fd(session->pipeline), extra_fd, (int)wait_ms);
    session->over |= session->deadline_ns && monotonic_ns() >= session->deadline_ns;
    if (!session->over && session->ends_with_processes && !session->pid_fds.count)
        session->over = !survivors_are_sampled(session);
    return session->over ? NULL : pipeline_step(session->pipeline);
}

struct error *session_finish(struct session *session)
{
    struct error *error = pipeline_finish(session->pipeline);
    session->sampled_haskell = pipeline_progress(session->pipeline).haskell_samples;
    pipeline_destroy(TAKE_POINTER(session->pipeline));
    return error;
}

int session_end(struct session *session)
{
    pipeline_destroy(TAKE_POINTER(session->pipeline));
    bool released = session->child.pid && session->child.gate_fd < 0;
    while (released && session->pid_fds.count)
        wait_for(session, -1, -1, session->has_orphans ? LONGEST_WAIT_MS : -1);
    int status = session->child.pid ? child_wait(&session->child) : session->command_status;
    VEC_FOR_EACH (fd, &session->pid_fds)
        close(*fd);
    VEC_DEINIT(&session->pid_fds);
    close_scoped(&session->signal_fd);
    session->signal_fd = -1;
    return status;
}
