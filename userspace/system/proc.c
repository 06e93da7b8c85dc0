#include "userspace/system/proc.h"

#include "base/text.h"
#include "userspace/system/privileges.h"
#include "userspace/system/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/uio.h>

enum {
    READ_BYTES = 16384,
    MAX_STATUS_BYTES = 1 << 20, /* the list of groups can be long */
};

bool proc_read_path(const char *path, size_t max_bytes, struct buffer *contents)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : 1;
    while (got > 0 && max_bytes) {
        size_t wanted = MIN(max_bytes, (size_t)READ_BYTES);
        got = read(fd, buffer_reserve(contents, wanted), wanted);
        contents->length += (size_t)MAX(got, 0);
        max_bytes -= (size_t)MAX(got, 0);
    }
    *buffer_reserve(contents, 1) = 0;
    return got >= 0;
}

bool proc_read(pid_t pid, const char *name, size_t max_bytes, struct buffer *contents)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    return proc_read_path(path, max_bytes, contents);
}

char *proc_read_link(pid_t pid, const char *name)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof(target) - 1);
    target[MAX(length, 0)] = 0;
    return xstrdup(text_clean(target));
}

const char *proc_path_in_root(const char *path, const char *root)
{
    size_t length = strlen(root);
    if (length <= 1 || strncmp(path, root, length) != 0)
        return path;
    return path[length] == '/' ? path + length : path[length] ? path : "/";
}

static const char *field(const struct buffer *status, const char *heading)
{
    const char *line = strstr((const char *)status->bytes, heading);
    return line ? line + strlen(heading) : "";
}

/* Of the numbers that a field has, with tabs between; or 0. */
static uint64_t last_number(const char *numbers)
{
    uint64_t number = 0;
    for (char *next = (char *)numbers; *next == '\t';)
        number = strtoull(next + 1, &next, 10);
    return number;
}

bool proc_read_status(pid_t pid, struct proc_status *status)
{
    SCOPED_BUFFER struct buffer text = {0};
    if (!proc_read(pid, "status", MAX_STATUS_BYTES, &text) || !text.length)
        return false;
    *status = (struct proc_status){
        .pid = (pid_t)strtol(field(&text, "\nTgid:\t"), NULL, 10),
        .parent_pid = (pid_t)strtol(field(&text, "\nPPid:\t"), NULL, 10),
        .tracer_pid = (pid_t)strtol(field(&text, "\nTracerPid:\t"), NULL, 10),
        .own_tid = (pid_t)last_number(field(&text, "\nNSpid:")) ?: pid,
        .uid = (uid_t)strtoul(field(&text, "\nUid:\t"), NULL, 10),
        .state = *field(&text, "\nState:\t"),
        .sleeps = strtoull(field(&text, "\nvoluntary_ctxt_switches:\t"), NULL, 10),
        .preemptions = strtoull(field(&text, "\nnonvoluntary_ctxt_switches:\t"), NULL, 10),
        .resident_kb = strtoull(field(&text, "\nVmRSS:"), NULL, 10),
        .peak_resident_kb = strtoull(field(&text, "\nVmHWM:"), NULL, 10),
        .library_kb = strtoull(field(&text, "\nVmLib:"), NULL, 10),
    };
    status->ended =
        (status->state == 'Z' || status->state == 'X') && strtol(field(&text, "\nThreads:\t"), NULL, 10) <= 1;
    const char *name = field(&text, "Name:\t");
    snprintf(status->name, sizeof(status->name), "%.*s", (int)strcspn(name, "\n"), name);
    text_clean(status->name);
    return true;
}

bool proc_is_running(pid_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && !status.ended;
}

/* The first figure is the size of the address space, which a thread gives up as it ends. Anyone may read it. */
static bool has_memory(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/statm", tid);
    return proc_read_number(path, 0) > 0;
}

pid_t proc_live_thread(pid_t pid)
{
    if (has_memory(pid))
        return pid;
    SCOPED_VEC pid_list tids = {0};
    proc_list_threads(pid, &tids);
    VEC_FOR_EACH (tid, &tids)
        if (*tid != pid && has_memory(*tid))
            return *tid;
    return pid;
}

uint64_t proc_tick_ns(void)
{
    return NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool proc_read_stat(pid_t pid, struct proc_stat *stat)
{
    enum {
        FIELD_AFTER_NAME = 3,
        FIELD_PARENT = 4,
        FIELD_FLAGS = 9,
        FIELD_USER_TIME = 14,
        FIELD_CHILDREN_SYSTEM_TIME = 17,
        FIELD_START_TIME = 22,
        FIELD_RESIDENT_PAGES = 24,
        FIELD_ENVIRONMENT_START = 50,
        FIELD_ENVIRONMENT_END = 51,
        FLAG_FORKED_WITHOUT_EXEC = 0x40
    };
    SCOPED_BUFFER struct buffer text = {0};
    const char *at = proc_read(pid, "stat", READ_BYTES, &text) ? strrchr((const char *)text.bytes, ')') : NULL;
    if (!at)
        return false;
    uint64_t tick_ns = proc_tick_ns();
    *stat = (struct proc_stat){0};
    for (int field = FIELD_AFTER_NAME; (at = strchr(at + 1, ' ')); field++) {
        uint64_t value = strtoull(at, NULL, 10);
        if (field >= FIELD_USER_TIME && field <= FIELD_CHILDREN_SYSTEM_TIME)
            stat->cpu_ns += value * tick_ns;
        if (field == FIELD_PARENT)
            stat->parent_pid = (pid_t)value;
        if (field == FIELD_FLAGS)
            stat->before_exec = value & FLAG_FORKED_WITHOUT_EXEC;
        if (field == FIELD_ENVIRONMENT_START)
            stat->environment_start = value;
        if (field == FIELD_ENVIRONMENT_END)
            stat->environment_end = value;
        if (field == FIELD_START_TIME)
            stat->born_ns = value * tick_ns;
        if (field == FIELD_RESIDENT_PAGES)
            stat->resident_bytes = value * (uint64_t)getpagesize();
    }
    return true;
}

long proc_read_number(const char *path, long fallback)
{
    SCOPED_BUFFER struct buffer text = {0};
    return proc_read_path(path, 64, &text) && text.length ? strtol((const char *)text.bytes, NULL, 10) : fallback;
}

static void list_numbered(const char *path, pid_list *numbers)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        long number = strtol(entry->d_name, NULL, 10);
        if (number > 0)
            VEC_PUSH(numbers, (pid_t)number);
    }
    closedir(directory);
}

void proc_list_processes(pid_list *pids)
{
    list_numbered("/proc", pids);
}

void proc_list_threads(pid_t pid, pid_list *tids)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/task", pid);
    list_numbered(path, tids);
}

long proc_yama_scope(void)
{
    return proc_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
}

static ssize_t read_memory(pid_t tid, uint64_t runtime_address, size_t length, void *into)
{
    struct iovec local = {into, length}, remote = {(void *)runtime_address, length};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    if (got >= 0 || errno != EPERM || !privileges_are_borrowed() || !privileges_may_sample(tid))
        return got;
    /* Under Yama, even the user's own process takes CAP_SYS_PTRACE. It can become a setuid program meanwhile. */
    privileges_raise();
    got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    privileges_lower();
    return privileges_may_sample(tid) ? got : -1;
}

bool proc_read_memory(pid_t pid, uint64_t runtime_address, size_t length, void *into)
{
    ssize_t got = read_memory(pid, runtime_address, length, into);
    if (got >= 0 || errno != ESRCH)
        return got == (ssize_t)length;
    /* The main thread has ended. A heap takes thousands of reads, so the thread that stands in is remembered. */
    static _Thread_local pid_t stand_in;
    bool belongs = stand_in && (!tgkill(pid, stand_in, 0) || errno == EPERM);
    if (!belongs || stand_in == pid)
        stand_in = proc_live_thread(pid);
    return read_memory(stand_in, runtime_address, length, into) == (ssize_t)length;
}

static bool read_process(void *pid, uint64_t runtime_address, size_t length, void *into)
{
    return proc_read_memory((pid_t)(intptr_t)pid, runtime_address, length, into);
}

struct memory_reader proc_memory_reader(pid_t pid)
{
    return (struct memory_reader){read_process, (void *)(intptr_t)pid};
}
