#include "userspace/tools/stat/confined.h"

#include "userspace/system/child.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/prctl.h>

/* The runtime reserves a terabyte for its heap, or most of what `ulimit -v` leaves. */
#define HEAP_RESERVATION_BYTES (1ULL << 30)
#define OPEN_CHANGES (O_ACCMODE | O_CREAT | O_TRUNC)

enum {
    MAX_OUTPUT_BYTES = 16384,
    MAX_WAIT_MS = 10000,
};

/* What loaders, shells and the first steps of the runtime need. Any other call fails with EPERM. */
static const char harmless_calls[] =
    "access arch_prctl brk chdir clock_getres clock_gettime close dup dup2 dup3 execve exit exit_group faccessat "
    "faccessat2 fstat fstatfs futex getcwd getdents64 getegid geteuid getgid getgroups getpgrp getpid getppid "
    "getrandom getresgid getresuid getrlimit getrusage gettid gettimeofday getuid lseek lstat madvise mprotect mremap "
    "munmap newfstatat pread64 read readlink readlinkat readv rseq rt_sigaction rt_sigprocmask rt_sigreturn "
    "sched_getaffinity set_robust_list set_tid_address stat statfs statx sysinfo time times umask uname write writev";
static const char fatal_calls[] = "clone clone3 fork vfork setitimer timer_create timerfd_create";

static int add_rules(scmp_filter_ctx filter, uint32_t action, const char *calls)
{
    SCOPED_FREE char *copy = xstrdup(calls);
    int result = 0;
    for (char *rest = copy, *name; !result && (name = strsep(&rest, " "));)
        result = seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(name), 0);
    return result;
}

static int load_filter(void)
{
    const struct {
        uint32_t action;
        int call;
        struct scmp_arg_cmp condition;
    } conditional[] = {
        {SCMP_ACT_ALLOW, SCMP_SYS(open), SCMP_A1(SCMP_CMP_MASKED_EQ, OPEN_CHANGES, O_RDONLY)},
        {SCMP_ACT_ALLOW, SCMP_SYS(openat), SCMP_A2(SCMP_CMP_MASKED_EQ, OPEN_CHANGES, O_RDONLY)},
        {SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), SCMP_A2(SCMP_CMP_EQ, 0, 0)},
        {SCMP_ACT_ALLOW, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_LE, F_GETFL, 0)},
        {SCMP_ACT_ALLOW, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0)},
        {SCMP_ACT_ALLOW, SCMP_SYS(mmap), SCMP_A1(SCMP_CMP_LT, HEAP_RESERVATION_BYTES, 0)},
        {SCMP_ACT_KILL_PROCESS, SCMP_SYS(mmap), SCMP_A1(SCMP_CMP_GE, HEAP_RESERVATION_BYTES, 0)},
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return ENOSYS;
    int result =
        add_rules(filter, SCMP_ACT_ALLOW, harmless_calls) ?: add_rules(filter, SCMP_ACT_KILL_PROCESS, fatal_calls);
    for (size_t i = 0; !result && i < ARRAY_LENGTH(conditional); i++)
        result =
            seccomp_rule_add_array(filter, conditional[i].action, conditional[i].call, 1, &conditional[i].condition);
    return -(result ?: seccomp_load(filter));
}

static int confine(void *context)
{
    int output_fd = *(int *)context, nothing_fd = open("/dev/null", O_RDONLY);
    /* A limit of one byte is the only one that also stops a core dump into a pipe. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) && errno != EPERM)
        return errno;
    if (nothing_fd < 0 || setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) || dup2(output_fd, STDOUT_FILENO) < 0 ||
        dup2(output_fd, STDERR_FILENO) < 0 || dup2(nothing_fd, STDIN_FILENO) < 0 ||
        close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC))
        return errno;
    return load_filter();
}

/* Until the end of the output, of the room for it, or of the time. */
static void read_output(int fd, struct buffer *output)
{
    uint64_t start_ns = monotonic_ns();
    for (ssize_t got = 1; got > 0 && output->length < MAX_OUTPUT_BYTES;) {
        int left_ms = MAX_WAIT_MS - (int)((monotonic_ns() - start_ns) / NS_PER_MS);
        if (left_ms <= 0 || poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, left_ms) <= 0)
            break;
        got = read(fd, buffer_reserve(output, MAX_OUTPUT_BYTES), MAX_OUTPUT_BYTES);
        output->length += (size_t)MAX(got, 0);
    }
}

struct error *confined_run(char *const *argv, const struct invoker *invoker, struct buffer *output, int *exit_status)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_from_errno(errno, "cannot make a pipe");
    SCOPED_FD int read_fd = ends[0], write_fd = ends[1];
    struct child child;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    TRY(child_fork_with_hook(argv, invoker, &no_signals, (struct child_hook){confine, &write_fd}, &child));
    close(take_fd(&write_fd));
    struct error *error = child_release(&child);
    read_output(read_fd, output);
    *buffer_reserve(output, 1) = 0;
    /* One that closed its output by exiting keeps its own status. */
    kill(child.pid, SIGKILL);
    *exit_status = child_wait(&child);
    return error;
}
