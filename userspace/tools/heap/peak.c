#include "userspace/tools/heap/peak.h"

#include "userspace/process/target.h"
#include "userspace/system/units.h"
#include "userspace/tools/heap/live_copy.h"

#include <sys/wait.h>

enum {
    POLL_MS = 10,
    /* Looking for new processes reads all of /proc, so it becomes rarer as the command goes on. */
    LONGEST_SEARCH_GAP_MS = 500,
    LEAST_GROWTH_PERCENT = 10,
    RUN_TO_PAUSE_RATIO = 4,
    /* The non-moving collector does not count its words where the others do, so resident memory has a small say. */
    RESIDENT_DIVISOR = 16,
};

#define FAST_FACTOR 3
#define LEAP_FACTOR 2
#define USUAL_RISE_FACTOR 1.5

struct watched_program {
    struct heap_subject subject;
    char *executable;
    uint64_t major_collections;
    bool ended;
};

static void destroy_program(struct watched_program *program)
{
    heap_subject_deinit(&program->subject);
    free(program->executable);
    free(program);
}

void peak_watch_deinit(struct peak_watch *watch)
{
    for (size_t i = 0; i < PEAK_MOMENTS; i++)
        heap_copy_deinit(&watch->copies[i]);
    VEC_FOR_EACH (program, &watch->programs)
        destroy_program(*program);
    VEC_DEINIT(&watch->programs);
    error_destroy(watch->failure);
}

static void keep_failure(struct peak_watch *watch, struct error *error)
{
    error_destroy(watch->failure);
    watch->failure = error;
}

/* An exec keeps the pid, so a program is known by its executable too. */
static void forget_ended(struct peak_watch *watch)
{
    size_t kept = 0;
    VEC_FOR_EACH (entry, &watch->programs) {
        struct watched_program *program = *entry;
        SCOPED_FREE char *executable = proc_read_link(proc_live_thread(program->subject.census.pid), "exe");
        program->ended |= !*executable || strncmp(executable, program->executable, strlen(program->executable)) != 0;
        bool copied = false;
        for (size_t i = 0; i < PEAK_MOMENTS; i++)
            copied |= watch->copies[i].subject == &program->subject;
        if (program->ended && !copied)
            destroy_program(program);
        else
            watch->programs.items[kept++] = program;
    }
    watch->programs.count = kept;
}

static void find_programs(struct peak_watch *watch, pid_t command)
{
    SCOPED_VEC pid_list pids = {0};
    VEC_PUSH(&pids, command);
    target_add_descendants(&pids);
    forget_ended(watch);
    VEC_FOR_EACH (pid, &pids) {
        bool known = false;
        VEC_FOR_EACH (program, &watch->programs)
            known |= !(*program)->ended && (*program)->subject.census.pid == *pid;
        if (known)
            continue;
        struct watched_program *program = xcalloc(1, sizeof(*program));
        program->executable = proc_read_link(proc_live_thread(*pid), "exe");
        struct error *error = heap_subject_open(&program->subject, watch->files, *pid);
        if (!error) {
            VEC_PUSH(&watch->programs, program);
            continue;
        }
        bool telling = proc_is_running(*pid) && (!program->subject.process || program->subject.process->runtime.file);
        if (telling)
            keep_failure(watch, error);
        else
            error_destroy(error);
        destroy_program(program);
    }
}

static bool has_outgrown(const struct peak_watch *watch, enum peak_moment moment, uint64_t size)
{
    return size > watch->sizes[moment] + watch->sizes[moment] / 100 * LEAST_GROWTH_PERCENT;
}

/* What stays high becomes the usual in the end. */
static bool is_burst(double value, double *usual, double factor)
{
    double before = *usual ?: value;
    *usual = MIN(value, USUAL_RISE_FACTOR * before);
    return value > factor * before;
}

/*
 * Before the fullest copy is replaced by one of this size. A busy machine stretches the time between two copies, so a
 * burst may not look fast. It then shows as a leap, far past the size at which a copy was due.
 */
static void keep_if_steady(struct peak_watch *watch, uint64_t size)
{
    if (watch->fullest_is_steady) {
        heap_copy_deinit(&watch->copies[PEAK_STEADY]);
        watch->copies[PEAK_STEADY] = watch->copies[PEAK_FULLEST];
        watch->copies[PEAK_FULLEST] = (struct heap_copy){0};
    }
    double grown = (double)(size - watch->sizes[PEAK_FULLEST]);
    bool fast = is_burst(grown / (double)(monotonic_ns() - watch->last_copy_ns), &watch->usual_growth, FAST_FACTOR);
    bool leapt = is_burst(grown / (double)size, &watch->usual_leap, LEAP_FACTOR);
    watch->fullest_is_steady = !fast && !leapt;
}

/* Which copy one of this size would replace, or PEAK_MOMENTS. */
static enum peak_moment moment_for(const struct peak_watch *watch, uint64_t size, bool collected)
{
    if (collected && has_outgrown(watch, PEAK_AFTER_COLLECTION, size))
        return PEAK_AFTER_COLLECTION;
    return has_outgrown(watch, PEAK_FULLEST, size) ? PEAK_FULLEST : PEAK_MOMENTS;
}

/* Whether it has had a major collection since this was last asked. */
static bool has_collected(struct watched_program *program, uint64_t major_collections)
{
    uint64_t before = program->major_collections;
    program->major_collections = major_collections;
    return major_collections != before;
}

static void keep_copy(struct peak_watch *watch, struct heap_copy *copy, uint64_t size, bool collected)
{
    enum peak_moment moment = moment_for(watch, size, collected);
    if (moment == PEAK_MOMENTS)
        return;
    if (moment == PEAK_FULLEST)
        keep_if_steady(watch, size);
    heap_copy_deinit(&watch->copies[moment]);
    watch->copies[moment] = *copy;
    *copy = (struct heap_copy){0};
    watch->sizes[moment] = size;
    watch->last_copy_ns = monotonic_ns();
    watch->sizes[PEAK_FULLEST] = MAX(watch->sizes[PEAK_FULLEST], size);
}

static void consider(struct peak_watch *watch, struct watched_program *program)
{
    struct census *census = &program->subject.census;
    struct proc_stat stat;
    if (program->ended || monotonic_ns() < watch->next_copy_ns || census_check(census) != CENSUS_TAKEN ||
        !proc_read_stat(census->pid, &stat))
        return;
    uint64_t resident = stat.resident_bytes / RESIDENT_DIVISOR, size = resident + census_generation_bytes(census);
    bool collected = has_collected(program, census_major_collections(census));
    enum peak_moment moment = moment_for(watch, size, collected);
    if (moment == PEAK_MOMENTS)
        return;
    SCOPED(heap_copy_deinit) struct heap_copy copy = {0};
    struct error *error = live_copy_take(&program->subject, watch->timeout_ns, &copy);
    watch->next_copy_ns = monotonic_ns() + copy.pause_ns * RUN_TO_PAUSE_RATIO;
    if (error && error->code == ERROR_LIMIT) {
        warnings_add(watch->warnings, "a larger heap is passed over: %s", error->message);
        watch->sizes[moment] = 2 * size;
    }
    if (error) {
        keep_failure(watch, error);
        return;
    }
    /* The program ran on while the copy was prepared, so the copy is judged by what it holds. */
    collected |= has_collected(program, copy.major_collections);
    keep_copy(watch, &copy, resident + copy.generation_bytes, collected);
}

static bool has_ended(const struct child *command)
{
    siginfo_t end = {0};
    return waitid(P_PID, (id_t)command->pid, &end, WEXITED | WNOHANG | WNOWAIT) ||
           (end.si_pid && end.si_code != CLD_TRAPPED);
}

void peak_watch_run(struct peak_watch *watch, const struct child *command, const sigset_t *signals)
{
    watch->last_copy_ns = monotonic_ns();
    for (uint64_t start_ns = watch->last_copy_ns, search_ns = 0; !has_ended(command);) {
        uint64_t now_ns = monotonic_ns();
        if (now_ns >= search_ns) {
            find_programs(watch, command->pid);
            search_ns = now_ns + MIN((now_ns - start_ns) / 4, LONGEST_SEARCH_GAP_MS * NS_PER_MS);
        }
        VEC_FOR_EACH (program, &watch->programs)
            consider(watch, *program);
        /* One from the terminal has reached the command already. */
        siginfo_t signal;
        if (sigtimedwait(signals, &signal, &(struct timespec){.tv_nsec = POLL_MS * NS_PER_MS}) > 0 &&
            signal.si_code != SI_KERNEL)
            kill(command->pid, signal.si_signo);
    }
}
