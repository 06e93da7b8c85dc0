#include "userspace/tools/heap/tracing.h"

#include "symbolize/sandbox.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    MEMORY_FD = 3,
    PROGRESS_MS = 100,
    NO_SANDBOX_STATUS = 77,
    LEAST_MAPPED_BYTES = 1 << 20,
};

void tracing_destroy(struct heap_analysis *analysis)
{
    munmap(analysis, sizeof(*analysis));
}

static _Noreturn void trace_in_child(const struct heap_copy *copy, int lifeline_fd, struct heap_analysis *analysis)
{
    int *memory_fd = &copy->subject->memory_fd;
    if (dup2(lifeline_fd, STDIN_FILENO) < 0 || dup2(lifeline_fd, STDOUT_FILENO) < 0 ||
        dup2(*memory_fd < 0 ? lifeline_fd : *memory_fd, MEMORY_FD) < 0 || sandbox_enter_tracer(STDIN_FILENO, MEMORY_FD))
        _exit(NO_SANDBOX_STATUS);
    *memory_fd = MEMORY_FD;
    /* A large array then grows without being copied, and its memory goes back when it is freed. */
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
    heap_analyse(&copy->image, &copy->roots, analysis);
    _exit(0);
}

/* The lifeline shows an error once the child has gone. */
static int await_child(pid_t child, int lifeline_fd, const struct heap_analysis *analysis, struct status_line *progress)
{
    while (poll(&(struct pollfd){.fd = lifeline_fd}, 1, PROGRESS_MS) <= 0) {
        SCOPED_FREE char *text =
            xasprintf("ghcprof: the program runs again; %s objects traced", units_count(analysis->traced_objects).text);
        status_line_draw(progress, text);
    }
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
}

struct error *tracing_run(const struct heap_copy *copy, struct status_line *progress, struct heap_analysis **analysis)
{
    void *shared =
        mmap(NULL, sizeof(**analysis), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED)
        return error_from_errno(errno, "cannot map memory for the tracer");
    SCOPED(tracing_destroy_scoped) struct heap_analysis *result = shared;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_from_errno(errno, "cannot start the tracer");
    SCOPED_FD int lifeline_fd = ends[1];
    pid_t child = fork();
    if (!child)
        trace_in_child(copy, ends[0], result);
    int errnum = errno;
    close(ends[0]);
    if (child < 0)
        return error_from_errno(errnum, "cannot start the tracer");
    int status = await_child(child, lifeline_fd, result, progress);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_SANDBOX_STATUS)
        return error_create(ERROR_FAILURE,
                            "no heap is traced outside a sandbox, and none could be made; 'ghcprof doctor' says why");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return error_create(ERROR_LIMIT,
                            "the tracer was killed after %s objects, most likely for want of memory; free some",
                            units_count(result->traced_objects).text);
    if (status || !heap_analysis_is_sound(result))
        return error_create(ERROR_FAILURE,
                            "the tracer failed after %s objects (%s); try again, and report it if that repeats",
                            units_count(result->traced_objects).text,
                            WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no usable result");
    *analysis = TAKE_POINTER(result);
    return NULL;
}
