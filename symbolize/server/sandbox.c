#include "symbolize/sandbox.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};
static const rlim_t MAX_HEAP_BYTES = 4ULL << 30;

/* The address sanitizer reserves terabytes, and writes its reports to standard error. */
#ifdef __SANITIZE_ADDRESS__
static const bool sanitized = true;
#else
static const bool sanitized = false;
#endif

static void lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit))
        return;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
    setrlimit(resource, &limit);
}

static void limit_resources(rlim_t data_bytes)
{
    lower_limit(RLIMIT_NOFILE, RLIM_INFINITY); /* one descriptor a file: take all that are allowed */
    lower_limit(RLIMIT_CORE, 0);
    if (!sanitized) {
        lower_limit(RLIMIT_DATA, data_bytes);
        lower_limit(RLIMIT_FSIZE, 0);
    }
}

static struct error *drop_privileges(void)
{
    /* Root without CAP_SETUID, or in a user namespace that maps no other user, keeps its number and nothing else. */
    if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
        setresuid(NOBODY, NOBODY, NOBODY) != 0 && errno != EPERM && errno != EINVAL)
        return error_from_errno(errno, "cannot change user");
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0))
        return error_from_errno(errno, "cannot drop privileges");
    return NULL;
}

/* PR_SET_PDEATHSIG would fire when the spawning thread ends, not the process. A closing pipe has no such flaw. */
static struct error *die_with_parent(int lifeline_fd)
{
    if (fcntl(lifeline_fd, F_SETOWN, getpid()) || fcntl(lifeline_fd, F_SETSIG, SIGKILL) ||
        fcntl(lifeline_fd, F_SETFL, O_ASYNC))
        return error_from_errno(errno, "cannot watch the parent");
    return NULL;
}

static int allow_calls(scmp_filter_ctx filter, int socket_fd)
{
    static const int always[] = {
        SCMP_SYS(read),         SCMP_SYS(pread64),
        SCMP_SYS(lseek),        SCMP_SYS(fstat),
        SCMP_SYS(close),        SCMP_SYS(dup),
        SCMP_SYS(brk),          SCMP_SYS(munmap),
        SCMP_SYS(mremap),       SCMP_SYS(madvise),
        SCMP_SYS(futex),        SCMP_SYS(clock_gettime),
        SCMP_SYS(getpid),       SCMP_SYS(gettid),
        SCMP_SYS(getrandom),    SCMP_SYS(exit),
        SCMP_SYS(exit_group),   SCMP_SYS(sysinfo),
        SCMP_SYS(rt_sigreturn), SCMP_SYS(rt_sigprocmask),
        SCMP_SYS(sigaltstack),  SCMP_SYS(restart_syscall),
    };
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } sometimes[] = {
        {SCMP_SYS(recvmsg), SCMP_A0(SCMP_CMP_EQ, socket_fd, 0)},
        {SCMP_SYS(sendmsg), SCMP_A0(SCMP_CMP_EQ, socket_fd, 0)},
        {SCMP_SYS(write), SCMP_A0(SCMP_CMP_EQ, STDERR_FILENO, 0)},
        {SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
        {SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
        {SCMP_SYS(newfstatat), SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0)}, /* glibc's fstat */
        {SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0)},
        {SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_SETFD, 0)},
        {SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFL, 0)},
        {SCMP_SYS(prlimit64), SCMP_A2(SCMP_CMP_EQ, 0, 0)}, /* reading a limit */
    };
    int status = 0;
    for (size_t i = 0; !status && i < ARRAY_LENGTH(always); i++)
        status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, always[i], 0);
    for (size_t i = 0; !status && i < ARRAY_LENGTH(sometimes); i++)
        status = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, sometimes[i].call, 1, &sometimes[i].condition);
    return status;
}

/* Other calls fail rather than kill: libdw and libbfd try to open files of their own, and manage without. */
static struct error *filter_calls(int socket_fd)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int status = filter ? allow_calls(filter, socket_fd) : -ENOMEM;
    if (!status)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return status ? error_from_errno(-status, "cannot load the seccomp filter (the kernel needs CONFIG_SECCOMP_FILTER)")
                  : NULL;
}

static struct error *enter(const char *name, rlim_t data_bytes, int lifeline_fd, int socket_fd)
{
    prctl(PR_SET_NAME, name);
    closefrom(socket_fd + 1);
    if (chdir("/"))
        return error_from_errno(errno, "cannot leave the working directory");
    if (!sanitized)
        dup2(lifeline_fd, STDERR_FILENO); /* a read end: nothing that a library prints reaches the terminal */
    limit_resources(data_bytes);
    TRY(drop_privileges());
    TRY(die_with_parent(lifeline_fd));
    return filter_calls(socket_fd);
}

struct error *sandbox_enter(int lifeline_fd, int socket_fd)
{
    return error_prefix(enter("ghcprof-symbols", MAX_HEAP_BYTES, lifeline_fd, socket_fd),
                        "the symbolizer reads no file outside its sandbox");
}

struct error *sandbox_enter_tracer(int lifeline_fd, int memory_fd)
{
    return error_prefix(enter("ghcprof-tracer", RLIM_INFINITY, lifeline_fd, memory_fd),
                        "no heap is traced outside a sandbox");
}
