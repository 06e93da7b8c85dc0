#include "userspace/tools/stat/runner.h"

#include "userspace/system/child.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"
#include "userspace/tools/stat/rts_flags.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#define CACHEGRIND_PREFIX "cachegrind."

enum {
    /* The file repeats the command line. */
    MAX_RTS_FILE_BYTES = 16 << 20
};

DEFINE_SCOPED(DIR, closedir)

void runner_init(struct runner *runner, const struct invoker *invoker, const char *stdin_path)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    *runner = (struct runner){.invoker = invoker, .stdin_path = stdin_path};
    runner->stdin_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    sigemptyset(&runner->taken_signals);
    sigaddset(&runner->taken_signals, SIGCHLD);
    for (size_t i = 0; i < ARRAY_LENGTH(stop_signals); i++) {
        struct sigaction action;
        if (!sigaction(stop_signals[i], NULL, &action) && action.sa_handler != SIG_IGN)
            sigaddset(&runner->taken_signals, stop_signals[i]);
    }
    sigprocmask(SIG_BLOCK, &runner->taken_signals, &runner->original_mask);
}

static void empty_folder(const struct runner *runner)
{
    SCOPED(closedir_scoped) DIR *folder = opendir(runner->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            unlinkat(dirfd(folder), entry->d_name, 0);
}

void runner_deinit(struct runner *runner)
{
    if (runner->folder) {
        invoker_enter_files(runner->invoker);
        empty_folder(runner);
        rmdir(runner->folder);
        invoker_leave_files(runner->invoker);
        free(runner->folder);
    }
    runner_must_stop(runner);
    sigprocmask(SIG_SETMASK, &runner->original_mask, NULL);
}

bool runner_must_stop(struct runner *runner)
{
    for (int taken; (taken = sigtimedwait(&runner->taken_signals, NULL, &(struct timespec){0})) > 0;)
        if (taken != SIGCHLD && !runner->stop_signal)
            runner->stop_signal = taken;
    return runner->stop_signal;
}

/* The path is absolute, as a script may change its folder before it starts the program. */
static struct error *make_folder(struct runner *runner)
{
    const char *const parents[] = {getenv("TMPDIR") ?: "/tmp", "/tmp", "/dev/shm"};
    invoker_enter_files(runner->invoker);
    for (size_t i = 0; !runner->folder && i < ARRAY_LENGTH(parents); i++) {
        SCOPED_FREE char *path = xasprintf("%s/ghcprof-stat.XXXXXX", parents[i]);
        if (*parents[i] == '/' && !strchr(path, '%') && mkdtemp(path))
            runner->folder = TAKE_POINTER(path);
    }
    invoker_leave_files(runner->invoker);
    return runner->folder ? NULL : error_from_errno(errno, "cannot make a temporary folder; set TMPDIR");
}

static struct error *open_input(const struct runner *runner, int *fd)
{
    if (!runner->stdin_path) {
        if (runner->stdin_offset >= 0)
            lseek(STDIN_FILENO, runner->stdin_offset, SEEK_SET);
        return NULL;
    }
    invoker_enter_files(runner->invoker);
    *fd = open(runner->stdin_path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    invoker_leave_files(runner->invoker);
    return *fd < 0 ? error_from_errno(errno, "--stdin: cannot read %s", runner->stdin_path) : NULL;
}

static int redirect_input(void *context)
{
    int fd = *(int *)context;
    if (fd < 0)
        return 0;
    return dup2(fd, STDIN_FILENO) < 0 || fcntl(STDIN_FILENO, F_SETFD, 0) ? errno : 0;
}

static void await_end(struct runner *runner, pid_t pid)
{
    siginfo_t ended = {0}, taken;
    while (!waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) && !ended.si_pid) {
        if (sigwaitinfo(&runner->taken_signals, &taken) < 0 || taken.si_signo == SIGCHLD)
            continue;
        runner->stop_signal = runner->stop_signal ?: taken.si_signo;
        /* The terminal's keys reach the command by themselves. */
        if (taken.si_code != SI_KERNEL || taken.si_signo == SIGHUP)
            kill(pid, taken.si_signo);
    }
}

static double microseconds(struct timeval time)
{
    return (double)time.tv_sec * 1e6 + (double)time.tv_usec;
}

static void add_system_figures(uint64_t wall_ns, const struct rusage *usage, struct measured_run *run)
{
    const struct figure figures[] = {
        {"wall_seconds", (double)wall_ns / 1e9},
        {"cpu_seconds", (microseconds(usage->ru_utime) + microseconds(usage->ru_stime)) / 1e6},
        {"user_seconds", microseconds(usage->ru_utime) / 1e6},
        {"system_seconds", microseconds(usage->ru_stime) / 1e6},
        {"peak_memory_bytes", (double)usage->ru_maxrss * 1024},
        {"minor_faults", (double)usage->ru_minflt},
        {"major_faults", (double)usage->ru_majflt},
        {"voluntary_switches", (double)usage->ru_nvcsw},
        {"involuntary_switches", (double)usage->ru_nivcsw},
        {"exit_status", run->exit_status},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
        VEC_PUSH(&run->system, figures[i]);
}

static struct error *measure(struct runner *runner, char *const *argv, counter_list *counters, struct measured_run *run)
{
    SCOPED_FD int input_fd = -1;
    struct child child;
    struct rusage usage = {0};
    TRY(open_input(runner, &input_fd));
    TRY(child_fork_with_hook(argv, runner->invoker, &runner->original_mask,
                             (struct child_hook){redirect_input, &input_fd}, &child));
    VEC_FOR_EACH (counter, counters)
        counter_open(counter, child.pid);
    uint64_t start_ns = monotonic_ns();
    struct error *error = child_release(&child);
    await_end(runner, child.pid);
    uint64_t wall_ns = monotonic_ns() - start_ns;
    run->exit_status = child_wait_with_usage(&child, &usage);
    add_system_figures(wall_ns, &usage, run);
    VEC_FOR_EACH (counter, counters) {
        struct figure figure = {0};
        memcpy(figure.name, counter->name, sizeof(counter->name));
        if (counter_finish(counter, &figure.value))
            VEC_PUSH(&run->perf, figure);
    }
    return error;
}

static struct error *run_with_rts_flags(struct runner *runner, char *const *argv, counter_list *counters,
                                        struct measured_run *run)
{
    if ((run->rts_absence = make_folder(runner)))
        return measure(runner, argv, counters, run);
    SCOPED_FREE char *flag = xasprintf("-t%s/rts", runner->folder);
    const char *path = flag + 2;
    SCOPED_VEC argument_list arguments = {0};
    SCOPED_BUFFER struct buffer text = {0};
    rts_flags_insert(argv, flag, &arguments);
    TRY(measure(runner, arguments.items, counters, run));
    invoker_enter_files(runner->invoker);
    proc_read_path(path, MAX_RTS_FILE_BYTES, &text);
    unlink(path);
    invoker_leave_files(runner->invoker);
    run->rts_absence = figures_parse_rts((const char *)text.bytes, &run->rts);
    return NULL;
}

/* There is a file for each process. */
static struct error *read_cachegrind_files(const struct runner *runner, figure_list *figures)
{
    SCOPED(closedir_scoped) DIR *folder = opendir(runner->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, CACHEGRIND_PREFIX, strlen(CACHEGRIND_PREFIX)) != 0)
            continue;
        SCOPED_FREE char *path = xasprintf("%s/%s", runner->folder, entry->d_name);
        SCOPED_FILE FILE *file = fopen(path, "re");
        TRY(file ? figures_add_cachegrind(file, figures) : error_from_errno(errno, "cannot read %s", path));
    }
    if (!figures->count)
        return error_create(ERROR_FAILURE, "valgrind counted nothing; run the command under "
                                           "'valgrind --tool=cachegrind' to see why");
    return NULL;
}

static struct error *run_under_cachegrind(struct runner *runner, char *const *argv, struct measured_run *run)
{
    TRY(make_folder(runner));
    SCOPED_FREE char *output = xasprintf("--cachegrind-out-file=%s/" CACHEGRIND_PREFIX "%%p", runner->folder);
    SCOPED_FREE char *log = xasprintf("--log-file=%s/log.%%p", runner->folder);
    /* Fixed caches, so that counts from different machines compare. */
    char *const valgrind[] = {"valgrind",
                              "--tool=cachegrind",
                              "--cache-sim=yes",
                              "--I1=32768,8,64",
                              "--D1=32768,8,64",
                              "--LL=8388608,16,64",
                              "--trace-children=yes",
                              "--vgdb=no",
                              output,
                              log,
                              "--"};
    SCOPED_VEC argument_list arguments = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(valgrind); i++)
        VEC_PUSH(&arguments, valgrind[i]);
    do
        VEC_PUSH(&arguments, *argv);
    while (*argv++);
    struct error *error = measure(runner, arguments.items, &(counter_list){0}, run);
    run->system.count = 0;
    invoker_enter_files(runner->invoker);
    if (!error && !runner->stop_signal)
        error = read_cachegrind_files(runner, &run->cachegrind);
    empty_folder(runner);
    invoker_leave_files(runner->invoker);
    if (error)
        run->exit_status = 0;
    return error_prefix(error, "--cachegrind");
}

struct error *runner_run(struct runner *runner, char *const *argv, enum run_kind kind, counter_list *counters,
                         struct measured_run *run)
{
    *run = (struct measured_run){0};
    if (kind == RUN_UNDER_CACHEGRIND)
        return run_under_cachegrind(runner, argv, run);
    return (kind == RUN_WITH_RTS_FLAGS ? run_with_rts_flags : measure)(runner, argv, counters, run);
}

void measured_run_deinit(struct measured_run *run)
{
    VEC_DEINIT(&run->system);
    VEC_DEINIT(&run->perf);
    VEC_DEINIT(&run->rts);
    VEC_DEINIT(&run->cachegrind);
    error_destroy(TAKE_POINTER(run->rts_absence));
}
