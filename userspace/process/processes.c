#include "userspace/process/processes.h"

#include "userspace/system/cgroups.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <sys/stat.h>

/* A process is still sampled for a while after its exit is reported, as the kernel takes it apart. */
enum {
    RECHECK_SECONDS = 30,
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
    free(TAKE_POINTER(processes->cgroup));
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

/* When the process that has its PID now was born, or 0. One that was born after we met this one has only taken over. */
static uint64_t birth_if_same(const struct process *process)
{
    uint64_t age_ns = monotonic_ns() - process->start_ns;
    struct proc_stat stat;
    return proc_read_stat(process->pid, &stat) && stat.born_ns + age_ns <= boottime_ns() ? MAX(stat.born_ns, 1) : 0;
}

static bool still_runs(const struct process *process)
{
    return proc_is_running(process->pid) && birth_if_same(process);
}

/* Whether its PID now belongs to another process, or to one whose executable it never mapped. */
static bool was_replaced(const struct process *process)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/exe", proc_live_thread(process->pid));
    struct stat executable;
    if (stat(path, &executable))
        return false;
    bool mapped = false;
    VEC_FOR_EACH (mapping, &process->space.mappings)
        mapped |= mapping->file && mapping->file->inode == executable.st_ino;
    return !mapped || !birth_if_same(process);
}

void process_examine(struct process *process, bool thorough)
{
    /* A scan would lay a new program's files among the old one's, and hide that it was replaced. */
    if (process->may_be_replaced && process->stale && was_replaced(process))
        return;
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
    if (!process->identity_ns)
        process->identity_ns = birth_if_same(process) ?: process->start_ns;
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

bool processes_target_holds(const struct processes *processes, pid_t pid)
{
    return !processes->cgroup || cgroups_hold(processes->cgroup, pid);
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
    process->exit_ns = alive && !status.ended ? 0 : process->start_ns;
    process->main_thread_ended = status.state == 'Z';
    /* Its mappings are read when they are first needed. */
    process->stale = true;
    SCOPED_FREE char *executable = proc_read_link(status.state == 'Z' ? proc_live_thread(pid) : pid, "exe");
    complete_name(process, executable);
    return process;
}

/* The process itself, or the one that took its place while changes were lost. */
static struct process *make_up_for_loss(struct processes *processes, struct process *process)
{
    if (!process || !process->may_be_replaced)
        return process;
    process->may_be_replaced = false;
    return was_replaced(process) ? discover(processes, process->pid, 0) : process;
}

struct process *processes_get(struct processes *processes, pid_t pid)
{
    return processes_find(processes, pid) ?: discover(processes, pid, 0);
}

struct process *processes_get_sampled(struct processes *processes, const struct record_header *header)
{
    struct process *process = processes_get(processes, (pid_t)header->pid);
    /* Once it has a key, that tells for sure. */
    if (process && !process->key.root_pid)
        process = make_up_for_loss(processes, process);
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
    child->may_be_replaced = parent && parent->may_be_replaced;
    child->check_ns = child->may_be_replaced ? change->time_ns : 0;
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
    /* If /proc showed that it had ended, that was the end of a later program. */
    before->exit_ns = 0;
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

/* The main thread's exit is the end of the process only if no other thread is left. */
static void apply_exit(struct process *process, const struct change *change)
{
    process->main_thread_ended |= change->pid == change->tid;
    if (!process->main_thread_ended)
        return;
    if (process->exit_ns || !still_runs(process)) {
        process->exit_ns = change->time_ns;
        return;
    }
    process->exits_since_main_thread++;
    process->check_ns = change->time_ns + PROCESSES_EXIT_GRACE_MS * NS_PER_MS;
}

static void apply_loss(struct processes *processes, const struct change *change)
{
    processes->may_lack_some = true;
    PROCESSES_FOR_EACH (slot, processes) {
        struct process *process = (struct process *)slot->value;
        /* One that was found and never examined has nothing yet that could be out of date. */
        process->may_be_replaced |= !process->exit_ns && (!process->stale || process->space.mappings.count);
        process->stale = true;
        process->check_ns = change->time_ns;
    }
}

void processes_apply(struct processes *processes, struct change *change)
{
    struct process *process = processes_find(processes, change->pid);
    if (change->kind == CHANGE_FORK && change->pid != change->parent_pid) {
        apply_fork(processes, change);
    } else if (change->kind == CHANGE_FOUND) {
        processes_get(processes, change->pid);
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
    } else if (change->kind == CHANGE_EXIT && process) {
        apply_exit(process, change);
    } else if (change->kind == CHANGE_LOST) {
        apply_loss(processes, change);
    }
    change_discard(change, processes->files);
}

static void check_in_proc(struct processes *processes, struct process *process, uint64_t now_ns)
{
    process = make_up_for_loss(processes, process);
    if (!process)
        return;
    /* It may have been in the middle of ending, with its exit already reported. */
    process->check_ns = now_ns + RECHECK_SECONDS * NS_PER_SECOND;
    /* Not `now_ns`: samples from after that may be waiting. */
    if (!still_runs(process))
        process->exit_ns = monotonic_ns();
}

/*
 * A process that outlives the overwriting of a file has the new contents mapped, or the file was only touched. Either
 * way a scan gives it names again, but it must wait until the samples from before have gone by.
 */
static bool has_file_to_reopen(const struct process *process, uint64_t since_ns, uint64_t now_ns)
{
    VEC_FOR_EACH (mapping, &process->space.mappings)
        if (mapping->file && mapping->file->overwritten_ns > since_ns && mapping->file->overwritten_ns <= now_ns)
            return true;
    return false;
}

void processes_sweep(struct processes *processes, uint64_t now_ns)
{
    SCOPED_VEC pid_list ended = {0}, doubtful = {0};
    PROCESSES_FOR_EACH (slot, processes) {
        struct process *process = (struct process *)slot->value;
        process->stale |= !process->exit_ns && has_file_to_reopen(process, processes->swept_ns, now_ns);
        if (process->exit_ns && now_ns >= process->exit_ns + PROCESSES_EXIT_GRACE_MS * NS_PER_MS)
            VEC_PUSH(&ended, process->pid);
        else if (!process->exit_ns && process->check_ns && now_ns >= process->check_ns)
            VEC_PUSH(&doubtful, process->pid);
    }
    processes->swept_ns = now_ns;
    VEC_FOR_EACH (pid, &ended)
        forget(processes, *pid);
    VEC_FOR_EACH (pid, &doubtful)
        check_in_proc(processes, processes_find(processes, *pid), now_ns);
}
