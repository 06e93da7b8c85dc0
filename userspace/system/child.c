#include "userspace/system/child.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    STATUS_NOT_RELEASED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128
};

static bool set_by_sudo(const char *variable)
{
    static const char *const prefixes[] = {"SUDO_", "HOME=", "USER=", "LOGNAME=", "MAIL=", "SHELL=", "PATH=", "TERM="};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (!strncmp(variable, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

/* Goes back to the environment from before sudo, but keeps what was set on sudo's command line. */
static void restore_environment(char **original)
{
    char **current = environ;
    environ = original;
    for (; *current; current++)
        if (!set_by_sudo(*current))
            putenv(*current);
}

static _Noreturn void run(char *const *argv, const struct invoker *invoker, char **environment, int gate_fd,
                          int failure_fd, struct child_hook hook)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1)
        _exit(STATUS_NOT_RELEASED);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    int errnum = invoker_become(invoker);
    if (!errnum && hook.run)
        errnum = hook.run(hook.context);
    if (!errnum) {
        if (environment)
            restore_environment(environment);
        execvp(argv[0], argv);
        errnum = errno;
    }
    if (write(failure_fd, &errnum, sizeof(errnum)) < 0)
        _exit(STATUS_CANNOT_RUN);
    _exit(errnum == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

struct error *child_fork(char *const *argv, const struct invoker *invoker, const sigset_t *signal_mask,
                         struct child *child)
{
    return child_fork_with_hook(argv, invoker, signal_mask, (struct child_hook){0}, child);
}

struct error *child_fork_with_hook(char *const *argv, const struct invoker *invoker, const sigset_t *signal_mask,
                                   struct child_hook hook, struct child *child)
{
    int gate[2], failure[2];
    if (pipe2(gate, O_CLOEXEC))
        return error_from_errno(errno, "cannot start %s", argv[0]);
    SCOPED_FD int gate_read = gate[0], gate_write = gate[1];
    if (pipe2(failure, O_CLOEXEC))
        return error_from_errno(errno, "cannot start %s", argv[0]);
    SCOPED_FD int failure_read = failure[0], failure_write = failure[1];
    SCOPED_FREE char **environment = invoker_environment(invoker);

    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno(errno, "cannot start %s", argv[0]);
    if (!pid) {
        close(gate_write);
        sigprocmask(SIG_SETMASK, signal_mask, NULL);
        run(argv, invoker, environment, gate_read, failure_write, hook);
    }
    *child = (struct child){
        .pid = pid, .name = argv[0], .gate_fd = take_fd(&gate_write), .failure_fd = take_fd(&failure_read)};
    return NULL;
}

struct error *child_release(struct child *child)
{
    SCOPED_FD int gate_fd = take_fd(&child->gate_fd), failure_fd = take_fd(&child->failure_fd);
    int errnum = 0;
    if (write(gate_fd, "", 1) != 1 || TEMP_FAILURE_RETRY(read(failure_fd, &errnum, sizeof(errnum))) < 0)
        errnum = errno;
    if (!errnum)
        return NULL;
    struct error *error = error_create(ERROR_FAILURE, "cannot run '%s': %s; check %s", child->name, strerror(errnum),
                                       errnum == ENOENT ? "its name and your PATH" : "that it is an executable file");
    error->errnum = errnum;
    return error;
}

bool child_has_failed(const struct child *child)
{
    siginfo_t end = {0};
    return child->pid && !waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT) && end.si_status;
}

void child_bury_others(const struct child *child)
{
    for (;;) {
        /* A child that another thread traces reports its stops here too. */
        siginfo_t end = {0};
        if (waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) || !end.si_pid ||
            end.si_pid == child->pid || end.si_code == CLD_TRAPPED)
            return;
        waitid(P_PID, (id_t)end.si_pid, &end, WEXITED | WNOHANG | __WNOTHREAD);
    }
}

int child_wait(struct child *child)
{
    return child_wait_with_usage(child, NULL);
}

int child_wait_with_usage(struct child *child, struct rusage *usage)
{
    close_scoped(&child->gate_fd);
    close_scoped(&child->failure_fd);
    int status = 0;
    pid_t ended = (pid_t)TEMP_FAILURE_RETRY(wait4(child->pid, &status, 0, usage));
    *child = (struct child){.gate_fd = -1, .failure_fd = -1};
    if (ended < 0)
        return STATUS_NOT_RELEASED;
    return WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
