#include "userspace/process/processes.h"

#include "userspace/system/proc.h"
#include "userspace/system/units.h"

/* A process is still sampled for a while after its exit is reported, as the kernel takes it apart. */
enum {
    EXIT_GRACE_MS = 1500,
    MAX_ANCESTORS = 64,
    KERNEL_NAME_CHARS = 15
};

struct process *processes_find(const struct processes *processes, pid_t pid)
{
    const uint64_t *found = map_find(&processes->by_pid, (uint64_t)pid);
    return found ? (struct process *)*found : NULL;
}

static void destroy(struct processes *processes, struct process *process)
{
    if (process->recorded)
        processes->release(processes->context, process);
    space_deinit(&process->space);
    process_details_destroy(process->details);
    free(process->name);
    free(process);
}

static void forget(struct processes *processes, pid_t pid)
{
    struct process *process = processes_find(processes, pid);
    if (!process)
        return;
    processes->retire(processes->context, process);
    map_remove(&processes->by_pid, (uint64_t)pid);
    destroy(processes, process);
}

void processes_deinit(struct processes *processes)
{
    PROCESSES_FOR_EACH (slot, processes)
        destroy(processes, (struct process *)slot->value);
    map_deinit(&processes->by_pid);
}

/* Replaces whatever had the PID. */
static struct process *create(struct processes *processes, pid_t pid, pid_t parent_pid, const char *name,
                              uint64_t start_ns)
{
    SCOPED_FREE char *own_name = xstrdup(name);
    forget(processes, pid);
    if (processes->by_pid.count >= MAX_PROCESSES)
        return NULL;
    struct process *process = xmalloc(sizeof(*process));
    *process =
        (struct process){.pid = pid, .parent_pid = parent_pid, .name = TAKE_POINTER(own_name), .start_ns = start_ns};
    space_init(&process->space, pid, processes->files);
    *map_upsert(&processes->by_pid, (uint64_t)pid, NULL) = (uint64_t)process;
    return process;
}

/* The kernel cuts a name at 15 characters, and the executable's path has the rest. */
static void complete_name(struct process *process, const char *executable)
{
    const char *whole = basename(executable);
    if (strlen(process->name) == KERNEL_NAME_CHARS && !strncmp(whole, process->name, KERNEL_NAME_CHARS)) {
        free(process->name);
        process->name = xstrdup(whole);
    }
}

void process_examine(struct process *process, bool thorough)
{
    if (process->stale)
        space_scan(&process->space);
    process->stale = false;
    bool current = process->examined_changes == process->space.changes + 1;
    if (current && (process->runtime.file || process->examined_thoroughly || !thorough))
        return;
    struct runtime runtime = space_find_runtime(&process->space, thorough);
    runtime.haskell |= thorough || process->runtime.haskell;
    if (runtime.file != process->runtime.file || runtime.haskell != process->runtime.haskell)
        process->recorded_in = 0;
    process->runtime = runtime;
    process->examined_changes = process->space.changes + 1;
    process->examined_thoroughly = thorough;
}

void process_identify(struct process *process)
{
    if (process->identity_ns)
        return;
    /* One that was born after we met this one has only taken over its PID. */
    uint64_t age_ns = monotonic_ns() - process->start_ns;
    struct proc_stat stat;
    bool same = proc_read_stat(process->pid, &stat) && stat.born_ns + age_ns <= boottime_ns();
    process->identity_ns = same ? stat.born_ns : process->start_ns;
}

struct recording_process process_describe(const struct process *process)
{
    const struct process_details *details = process->details;
    const struct rts_info *rts = process->runtime.file ? &process->runtime.file->info.rts : NULL;
    return (struct recording_process){.pid = (uint32_t)process->pid,
                                      .parent_pid = (uint32_t)process->parent_pid,
                                      .start_ns = process->identity_ns,
                                      .name = process->name,
                                      .command_line = details ? details->command_line : "",
                                      .directory = details ? details->directory : "",
                                      .cgroup = details ? details->cgroup : "",
                                      .uid = details ? details->uid : 0,
                                      .has_uid = details,
                                      .ghc_version = rts ? rts->version : "",
                                      .rts_way = rts ? rts->way : "",
                                      .haskell = process->runtime.haskell};
}

bool processes_keep(const struct processes *processes, struct process *process)
{
    /* ghcprof may itself have been started by a Haskell program, such as cabal. */
    if (!processes->only_haskell || (process->under_selected && process->pid != getpid()))
        return true;
    process_examine(process, false);
    if (!process->runtime.haskell || !processes->selector.wants)
        return process->runtime.haskell;
    struct recording_process description = process_describe(process);
    return processes->selector.wants(processes->selector.context, &description);
}

static bool passes_selection_on(const struct processes *processes, struct process *process)
{
    return process && processes->only_haskell && processes_keep(processes, process);
}

static struct process *discover(struct processes *processes, pid_t pid, int generation)
{
    struct proc_status status = {.name = "[unknown]"};
    bool alive = proc_read_status(pid, &status);
    struct process *parent = processes_find(processes, status.parent_pid);
    if (!parent && processes->only_haskell && status.parent_pid > 0 && generation < MAX_ANCESTORS)
        parent = discover(processes, status.parent_pid, generation + 1);
    bool under_selected = passes_selection_on(processes, parent);

    struct process *process = create(processes, pid, status.parent_pid, status.name, monotonic_ns());
    if (!process)
        return NULL;
    process->under_selected = under_selected;
    process->details = process_details_read(pid);
    process->exit_ns = alive ? 0 : process->start_ns;
    /* Its mappings are read when they are first needed. */
    process->stale = true;
    SCOPED_FREE char *executable = proc_read_link(status.state == 'Z' ? proc_live_thread(pid) : pid, "exe");
    complete_name(process, executable);
    return process;
}

struct process *processes_get(struct processes *processes, pid_t pid)
{
    return processes_find(processes, pid) ?: discover(processes, pid, 0);
}

struct process *processes_get_sampled(struct processes *processes, const struct record_header *header)
{
    struct process *process = processes_get(processes, (pid_t)header->pid);
    if (!process || (header->flags & RECORD_NO_USER_STATE))
        return process;
    if (process->key.root_pid && memcmp(&process->key, &header->key, sizeof(header->key)) != 0) {
        /* Samples from different CPUs can straddle an exec slightly out of order. */
        if (header->time_ns < process->start_ns && process->from_exec)
            return process;
        process = discover(processes, (pid_t)header->pid, 0);
    }
    if (process)
        process->key = header->key;
    return process;
}

static void apply_fork(struct processes *processes, const struct change *change)
{
    struct process *parent = change->parent_pid > 0 ? processes_get(processes, change->parent_pid) : NULL;
    bool under_selected = passes_selection_on(processes, parent);
    struct process *child =
        create(processes, change->pid, change->parent_pid, parent ? parent->name : "[unknown]", change->time_ns);
    if (!child)
        return;
    child->under_selected = under_selected;
    child->stale = !parent;
    if (!parent)
        return;
    if (parent->stale)
        process_examine(parent, false);
    child->details = process_details_copy(parent->details);
    space_inherit(&child->space, &parent->space);
}

static void apply_exec(struct processes *processes, const struct change *change)
{
    /* For a process that was not known, /proc has the new program by now, but still the right parent. */
    struct process *before = processes_get(processes, change->pid);
    if (!before)
        return;
    bool under_selected = before->stale ? before->under_selected : passes_selection_on(processes, before);
    struct process_details *details = TAKE_POINTER(before->details);
    bool needs_own_identity = before->identity_ns && !strncmp(before->name, change->name, KERNEL_NAME_CHARS);
    struct process *process = create(processes, change->pid, before->parent_pid, change->name, change->time_ns);
    process->identity_ns = needs_own_identity ? change->time_ns : 0;
    process->from_exec = true;
    process->under_selected = under_selected;
    process->details = details;
    if (details)
        *details->command_line = 0;
}

void processes_apply(struct processes *processes, struct change *change)
{
    struct process *process = processes_find(processes, change->pid);
    if (change->kind == CHANGE_FORK && change->pid != change->parent_pid) {
        apply_fork(processes, change);
    } else if (change->kind == CHANGE_EXEC) {
        apply_exec(processes, change);
    } else if (change->kind == CHANGE_DETAILS && process && process->start_ns + 1 == change->time_ns) {
        process_details_destroy(process->details);
        process->details = TAKE_POINTER(change->details);
        process->recorded_in = 0;
    } else if (change->kind == CHANGE_MAP && process) {
        if (process->from_exec && !process->space.mappings.count && change->mapping.file)
            complete_name(process, change->mapping.file->path);
        space_add(&process->space, change->mapping);
        change->mapping.file = NULL;
    } else if (change->kind == CHANGE_EXIT && process && change->pid == change->tid) {
        process->exit_ns = change->time_ns;
    } else if (change->kind == CHANGE_LOST) {
        PROCESSES_FOR_EACH (slot, processes) {
            process = (struct process *)slot->value;
            process->stale = true;
            /* Its exit may be among what was lost; the sweep finds out. */
            process->exit_ns = process->exit_ns ?: change->time_ns;
        }
    }
    change_discard(change, processes->files);
}

/* The main thread can end before the others, and then shows as a zombie. */
static bool still_runs(const struct process *process)
{
    SCOPED_VEC pid_list tids = {0};
    struct proc_status status;
    proc_list_threads(process->pid, &tids);
    return tids.count > 1 || (tids.count && proc_read_status(process->pid, &status) && status.state != 'Z');
}

void processes_sweep(struct processes *processes, uint64_t now_ns)
{
    SCOPED_VEC pid_list ended = {0};
    PROCESSES_FOR_EACH (slot, processes) {
        struct process *process = (struct process *)slot->value;
        if (!process->exit_ns || now_ns < process->exit_ns + EXIT_GRACE_MS * NS_PER_MS)
            continue;
        if (still_runs(process))
            process->exit_ns = now_ns + 30 * NS_PER_SECOND;
        else
            VEC_PUSH(&ended, process->pid);
    }
    VEC_FOR_EACH (pid, &ended)
        forget(processes, *pid);
}
