#include "userspace/sources/ptrace/traced_process.h"

#include "userspace/system/proc.h"
#include "userspace/system/units.h"

enum {
    /* A thread stays watched for this many times as long as it worked, so a short job that recurs is met. */
    WATCH_FACTOR = 2000,
    SHORTEST_WATCH_MS = 20,
    LONGEST_WATCH_MS = 30000,
    UNEXPLAINED_NS = 200000,
    /* The kernel adds up every thread for the process's clock, so it is read less often the more there are. */
    CLOCK_PAUSE_NS_A_THREAD = 20000,
    SEARCH_PAUSE_FACTOR = 20,
    /* Less than this at a thread's end is made up for by the rounding of weights. */
    USUAL_TAIL_MS = 8,
};

static struct traced_thread *create_thread(struct traced_process *process, pid_t tid)
{
    bool added;
    map_upsert(&process->tids, (uint64_t)tid, &added);
    if (!added)
        return NULL;
    struct traced_thread *thread = xcalloc(1, sizeof(*thread));
    *thread = (struct traced_thread){.tid = tid, .files = {-1, -1}, .is_due = true};
    return thread;
}

static void destroy_thread(struct traced_process *process, struct traced_thread *thread)
{
    if (thread->clock.cpu_ns > thread->placed_ns + USUAL_TAIL_MS * NS_PER_MS)
        process->unplaced_ns += thread->clock.cpu_ns - thread->placed_ns;
    map_remove(&process->tids, (uint64_t)thread->tid);
    thread_files_close(&thread->files);
    copier_thread_deinit(&thread->copied);
    free(thread);
}

void traced_process_add_thread(struct traced_process *process, pid_t tid, uint64_t now_ns)
{
    struct traced_thread *thread = create_thread(process, tid);
    if (!thread)
        return;
    thread->watched_until_ns = now_ns + SHORTEST_WATCH_MS * NS_PER_MS;
    VEC_PUSH(&process->watched, thread);
}

static bool read_process_clock(struct traced_process *process)
{
    struct timespec time;
    if (clock_gettime(process->clock, &time))
        return false;
    process->cpu_ns = MAX(process->cpu_ns, (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec);
    return true;
}

static void add_older_threads(struct traced_process *process)
{
    SCOPED_VEC pid_list tids = {0};
    proc_list_threads(process->pid, &tids);
    read_process_clock(process);
    process->explained_ns = process->cpu_ns;
    VEC_FOR_EACH (tid, &tids) {
        struct traced_thread *thread = create_thread(process, *tid);
        if (!thread)
            continue;
        thread_clock_read(&thread->files, process->pid, *tid, &thread->clock);
        thread_files_close(&thread->files);
        thread->placed_ns = thread->clock.cpu_ns;
        thread->preemptions = UINT64_MAX;
        VEC_PUSH(&process->idle, thread);
    }
}

struct traced_process *traced_process_create(pid_t pid, bool is_new)
{
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock))
        return NULL;
    struct traced_process *process = xmalloc(sizeof(*process));
    *process = (struct traced_process){.pid = pid, .clock = clock};
    traced_program_init(&process->program, pid, is_new);
    if (is_new)
        traced_process_add_thread(process, pid, monotonic_ns());
    else
        add_older_threads(process);
    return process;
}

uint64_t traced_process_destroy(struct traced_process *process)
{
    VEC_FOR_EACH (thread, &process->watched)
        destroy_thread(process, *thread);
    VEC_FOR_EACH (thread, &process->idle)
        destroy_thread(process, *thread);
    uint64_t unplaced_ns = process->unplaced_ns;
    free(process->watched.items);
    free(process->idle.items);
    map_deinit(&process->tids);
    traced_program_deinit(&process->program);
    free(process);
    return unplaced_ns;
}

bool traced_process_is_held(const struct traced_process *process)
{
    VEC_FOR_EACH (thread, &process->watched)
        if ((*thread)->is_held)
            return true;
    return false;
}

bool traced_process_read_clock(struct traced_process *process, struct traced_thread *thread, uint64_t now_ns)
{
    struct thread_clock clock;
    thread->has_ended = thread->has_ended || !thread_clock_read(&thread->files, process->pid, thread->tid, &clock);
    if (thread->has_ended)
        return false;
    if (clock.runs == thread->clock.runs && clock.cpu_ns == thread->clock.cpu_ns)
        return true;
    /* Another thread has called exec, and so taken this one's number. */
    if (clock.cpu_ns < thread->clock.cpu_ns || clock.runs < thread->clock.runs)
        thread->placed_ns = thread->clock.cpu_ns = clock.cpu_ns;
    uint64_t worked_ns = clock.cpu_ns - thread->clock.cpu_ns;
    uint64_t until_ns = MAX(thread->watched_until_ns, now_ns) + worked_ns * WATCH_FACTOR;
    thread->watched_until_ns =
        MIN(MAX(until_ns, now_ns + SHORTEST_WATCH_MS * NS_PER_MS), now_ns + LONGEST_WATCH_MS * NS_PER_MS);
    process->explained_ns += worked_ns;
    thread->clock = clock;
    thread->is_due = true;
    return true;
}

static void update_watched(struct traced_process *process, uint64_t now_ns)
{
    size_t kept = 0;
    VEC_FOR_EACH (entry, &process->watched) {
        struct traced_thread *thread = *entry;
        if (!traced_process_read_clock(process, thread, now_ns) && !thread->is_held) {
            destroy_thread(process, thread);
        } else if (thread->is_held || thread->is_due || now_ns < thread->watched_until_ns) {
            process->watched.items[kept++] = thread;
        } else {
            thread_files_close(&thread->files);
            VEC_PUSH(&process->idle, thread);
        }
    }
    process->watched.count = kept;
}

static bool has_unexplained_time(const struct traced_process *process)
{
    return process->cpu_ns >= process->explained_ns + UNEXPLAINED_NS;
}

/* Looks for the threads that have begun to work. The time that is left after that was of threads that have ended. */
static void search_idle(struct traced_process *process, uint64_t now_ns)
{
    for (size_t i = process->idle.count; i-- && has_unexplained_time(process);) {
        struct traced_thread *thread = process->idle.items[i];
        if (traced_process_read_clock(process, thread, now_ns) && thread->watched_until_ns <= now_ns) {
            thread_files_close(&thread->files);
            continue;
        }
        VEC_PUSH(&process->watched, thread);
        memmove(process->idle.items + i, process->idle.items + i + 1, (--process->idle.count - i) * sizeof(void *));
    }
    if (has_unexplained_time(process)) {
        SCOPED_VEC pid_list tids = {0};
        proc_list_threads(process->pid, &tids);
        VEC_FOR_EACH (tid, &tids)
            traced_process_add_thread(process, *tid, now_ns);
        update_watched(process, now_ns);
        process->explained_ns = MAX(process->explained_ns, process->cpu_ns);
    }
    uint64_t end_ns = monotonic_ns();
    process->next_search_ns = end_ns + (end_ns - now_ns) * SEARCH_PAUSE_FACTOR;
}

uint64_t traced_process_update(struct traced_process *process, uint64_t now_ns)
{
    uint64_t before_ns = process->cpu_ns;
    if (now_ns >= process->next_clock_ns) {
        process->has_ended |= !read_process_clock(process);
        process->next_clock_ns = now_ns + process->tids.count * CLOCK_PAUSE_NS_A_THREAD;
    }
    update_watched(process, now_ns);
    if (has_unexplained_time(process) && now_ns >= process->next_search_ns)
        search_idle(process, monotonic_ns());
    return process->cpu_ns - before_ns;
}

/* After an exec, what was learnt of the threads no longer holds. */
static void forget_program(struct traced_process *process)
{
    VEC_FOR_EACH (thread, &process->watched)
        copier_thread_deinit(&(*thread)->copied);
    VEC_FOR_EACH (thread, &process->idle)
        copier_thread_deinit(&(*thread)->copied);
}

enum program_news traced_process_follow_program(struct traced_process *process, struct traced_thread *thread,
                                                struct program_look look, struct thread_stat *state)
{
    *state = (struct thread_stat){0};
    if (!thread_stat_read(&thread->files, process->pid, thread->tid, state))
        return PROGRAM_UNREADY;
    look.state = state;
    look.tid = thread->tid;
    look.cpu_ns = process->cpu_ns;
    enum program_news news = traced_program_follow(&process->program, &look);
    if (news == PROGRAM_NEW)
        forget_program(process);
    return news;
}
