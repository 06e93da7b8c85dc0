#include "userspace/sources/alloc/tracker.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/alloc/attribution.h"
#include "userspace/sources/alloc/command_files.h"
#include "userspace/sources/alloc/prober.h"
#include "userspace/sources/alloc/stop_tracker.h"
#include "userspace/sources/alloc/watch_placer.h"
#include "userspace/sources/alloc/watchpoint.h"
#include "userspace/system/privileges.h"
#include "userspace/system/units.h"

#include <bpf/bpf.h>
#include <sampler.skel.h>
#include <sys/stat.h>

struct tracker {
    struct event_source source;
    struct source_options options;
    const struct alloc_options *alloc;
    struct sampler_bpf *bpf;
    struct prober *prober;
    struct watch_placer *placer;
    struct attribution attribution;
    bool found[ALLOC_MAX_COUNTED];
    bool used_windows;
};

static struct probe_target probe_target_of(pid_t pid, const struct mapped_file *file, bool late)
{
    return (struct probe_target){pid, file->fd, file->path, late};
}

/* Runs on the sampler's thread, so that a new program need not wait for its first sample. */
static void offer_mapping(void *context, const struct change *change)
{
    struct probe_target target = probe_target_of(change->pid, change->mapping.file, true);
    const struct tracker *tracker = context;
    if (processes_target_holds(&tracker->options.recorder->processes, change->pid))
        prober_offer(tracker->prober, &target);
}

static struct error *probe_process(struct tracker *tracker, pid_t pid, bool *has_runtime)
{
    SCOPED(space_deinit) struct space space;
    space_init(&space, pid, tracker->options.recorder->processes.files);
    space_scan(&space);
    VEC_FOR_EACH (mapping, &space.mappings) {
        if (!mapping->file)
            continue;
        struct probe_target target = probe_target_of(pid, mapping->file, false);
        TRY(prober_attach(tracker->prober, &target, has_runtime));
    }
    return NULL;
}

/* A probe on a file that the process has yet to map takes effect as it is mapped, before any of its code runs. */
static struct error *probe_command(struct tracker *tracker, bool *has_runtime)
{
    SCOPED(command_files_deinit) command_files files = {0};
    command_files_open(tracker->options.target->command, &files);
    VEC_FOR_EACH (file, &files) {
        struct probe_target target = {tracker->options.held_child, file->fd, file->path, false};
        TRY(prober_attach(tracker->prober, &target, has_runtime));
    }
    return NULL;
}

static struct error *not_found(const char *function)
{
    return error_create(ERROR_FAILURE,
                        "cannot count %s: the program has no function of that name. Give it as a report shows it; if "
                        "it is not exported, build with -g or -finfo-table-map; if it is inlined, add NOINLINE",
                        function);
}

static struct error *probe_target(struct tracker *tracker)
{
    const struct source_options *options = &tracker->options;
    bool has_runtime = false;
    VEC_FOR_EACH (pid, &options->target->pids)
        TRY(probe_process(tracker, *pid, &has_runtime));
    if (options->held_child && !options->target->pids.count && !options->target->cgroup)
        TRY(probe_command(tracker, &has_runtime));
    /* Without the runtime, this is a script, or a program whose libraries are yet to come. */
    struct counted_function function;
    for (size_t i = 0; has_runtime && i < tracker->alloc->counted_count; i++)
        if (!prober_find_counted(tracker->prober, 0, i, &function))
            return not_found(tracker->alloc->counted[i]);
    return NULL;
}

static void stop(struct event_source *source)
{
    struct tracker *tracker = (struct tracker *)source;
    tracker->bpf->bss->alloc_control.stopped = true;
    tracker->used_windows |= tracker->placer && watch_placer_withdrew(tracker->placer, BUDGET_LARGE_OBJECTS);
    watch_placer_destroy(TAKE_POINTER(tracker->placer));
}

/* Takes the probes out. */
static void destroy(struct event_source *source)
{
    struct tracker *tracker = (struct tracker *)source;
    stop(source);
    prober_destroy(tracker->prober);
    attribution_deinit(&tracker->attribution);
    free(tracker);
}

/* Has the process probed, if it is not yet. */
static void see_process(struct event_source *source, struct process *process)
{
    struct tracker *tracker = (struct tracker *)source;
    struct alloc_totals *totals = recorder_source_state(source, process);
    uint32_t changes = process->space.changes + process->exits_since_main_thread + 1;
    if (!process->runtime.haskell || totals->offered_changes == changes)
        return;
    totals->offered_changes = changes;
    VEC_FOR_EACH (mapping, &process->space.mappings) {
        if (!mapping->file)
            continue;
        struct probe_target target = probe_target_of(process->pid, mapping->file, true);
        prober_offer(tracker->prober, &target);
    }
}

static bool complete_record(struct event_source *source, struct walked_snapshot *record)
{
    return attribution_complete_record(&((struct tracker *)source)->attribution, source, record);
}

/*
 * A process that ended before its first sample has no key yet. Until the recorder has caught up with its end, an exec
 * may still come, and the account would then be the next program's.
 */
static bool find_account(const struct tracker *tracker, struct process *process, bool last,
                         struct process_account *account)
{
    int fd = bpf_map__fd(tracker->bpf->maps.process_accounts);
    if (process->key.root_pid)
        return !bpf_map_lookup_elem(fd, &process->key, account);
    if (!process->exit_ns || (!last && process->exit_ns > tracker->source.recorder->processed_ns))
        return false;
    struct process_key key;
    for (const void *previous = NULL; !bpf_map_get_next_key(fd, previous, &key); previous = &key) {
        if (!bpf_map_lookup_elem(fd, &key, account) && account->pid == (uint32_t)process->pid) {
            process->key = key;
            process_examine(process, true);
            return true;
        }
    }
    return false;
}

static uint64_t take_total_bytes(const struct tracker *tracker, const struct process *process,
                                 const struct process_account *account, bool last)
{
    int fd = bpf_map__fd(tracker->bpf->maps.capability_accounts);
    uint64_t total = 0;
    for (size_t i = 0; i < MIN(account->capability_count, (uint32_t)ALLOC_MAX_CAPABILITIES); i++) {
        struct capability_key key = {process->key, account->capabilities[i]};
        struct capability_account capability;
        if (!bpf_map_lookup_elem(fd, &key, &capability))
            total += MAX(capability.total, capability.large + capability.accounted);
        if (last)
            bpf_map_delete_elem(fd, &key);
    }
    return total;
}

static uint64_t runtime_address_of(const struct space *space, const struct counted_function *function)
{
    VEC_FOR_EACH (mapping, &space->mappings) {
        struct stat status;
        uint64_t offset = function->file_offset - mapping->file_offset;
        if (mapping->file && offset < mapping->end - mapping->start && !fstat(mapping->file->fd, &status) &&
            status.st_dev == function->device && status.st_ino == function->inode)
            return mapping->start + offset;
    }
    return MARKER_UNKNOWN;
}

static void write_calls(struct tracker *tracker, struct process *process, const struct process_account *account)
{
    for (size_t i = 0; i < tracker->alloc->counted_count; i++) {
        struct counted_function function;
        if (!prober_find_counted(tracker->prober, process->pid, i, &function))
            continue;
        tracker->found[i] = true;
        struct alloc_totals *totals = recorder_source_state(&tracker->source, process);
        alloc_totals_add_sample(tracker->source.recorder, process, EVENT_CALLS,
                                alloc_totals_advance(&totals->entries[i], account->entries[i]),
                                runtime_address_of(&process->space, &function));
    }
}

/* Those that no probe saw go in a record of their own, without a pause, so that they do not lower the mean. */
static void write_collections(struct tracker *tracker, struct process *process, const struct process_account *account)
{
    struct recorder *recorder = tracker->source.recorder;
    struct alloc_totals *totals = recorder_source_state(&tracker->source, process);
    struct recording_runtime timed = {.collections = alloc_totals_advance(&totals->collections, account->collections),
                                      .pause_ns = alloc_totals_advance(&totals->pause_ns, account->pause_ns),
                                      .has_collections = true};
    /* Only the longest pause ever is kept. Where it has not grown, the mean is a lower bound for this period. */
    if (alloc_totals_advance(&totals->longest_pause_ns, account->longest_pause_ns))
        timed.longest_pause_ns = account->longest_pause_ns;
    else if (timed.collections)
        timed.longest_pause_ns = timed.pause_ns / timed.collections;
    recorder_add_runtime(recorder, process, timed);
    uint64_t untimed =
        alloc_totals_advance(&totals->unprobed_collections, recorder_allocated(process)->unprobed_collections);
    recorder_add_runtime(recorder, process,
                         (struct recording_runtime){.collections = untimed, .has_collections = true});
}

/* The probes' total lacks what came before they were in, and the recorder's what came after its latest record. */
static void write_bytes(struct tracker *tracker, struct process *process, const struct process_account *account,
                        bool last)
{
    uint64_t probed = take_total_bytes(tracker, process, account, last);
    alloc_totals_write_bytes(&tracker->source, process, MAX(probed, recorder_allocated(process)->total_bytes), last);
}

static void write_totals(struct event_source *source, struct process *process, bool last)
{
    struct tracker *tracker = (struct tracker *)source;
    struct process_account account;
    bool seen = find_account(tracker, process, last, &account);
    if (!seen)
        account = (struct process_account){0};
    write_calls(tracker, process, &account);
    if (tracker->alloc->bytes && (seen || process->recorded)) {
        write_bytes(tracker, process, &account, last);
        write_collections(tracker, process, &account);
    }
    if (!last)
        return;
    if (process->exit_ns)
        prober_forget(tracker->prober, process->pid);
    if (seen)
        bpf_map_delete_elem(bpf_map__fd(tracker->bpf->maps.process_accounts), &process->key);
}

/* Passes on what went wrong in the background; with `last`, also which functions were never found. */
static void before_flush(struct event_source *source, bool last)
{
    struct tracker *tracker = (struct tracker *)source;
    const struct alloc_options *alloc = tracker->alloc;
    /* A child that came just before the end is still queued, and with it the warning that its count is short. */
    if (last && alloc->counted_count)
        prober_wait(tracker->prober);
    prober_pass_warnings(tracker->prober, tracker->source.recorder->warnings);
    if (last && tracker->used_windows)
        warnings_add(tracker->source.recorder->warnings,
                     "large objects came too fast to see each within the budget, so their shares are estimates from "
                     "a few short runs a second; record for longer, or see them all with --alloc-budget 100");
    for (size_t i = 0; last && i < alloc->counted_count; i++) {
        SCOPED_ERROR struct error *error = tracker->found[i] ? NULL : not_found(alloc->counted[i]);
        if (error)
            warnings_add(tracker->source.recorder->warnings, "%s", error->message);
    }
}

DEFINE_SCOPED(struct event_source, destroy)

static struct error *create(const struct source_options *options, struct event_source **result)
{
    if (!options->bpf) {
        *result = stop_tracker_create(options);
        return NULL;
    }
    const struct alloc_options *alloc = &options->sampling->alloc;
    struct sampler *sampler = options->recorder->sampler;
    struct tracker *tracker = xmalloc(sizeof(*tracker));
    *tracker = (struct tracker){.source = {.see_process = see_process,
                                           .complete_record = complete_record,
                                           .write_totals = write_totals,
                                           .before_flush = before_flush,
                                           .stop = stop,
                                           .destroy = destroy,
                                           .state_bytes = sizeof(struct alloc_totals),
                                           .period = {[EVENT_ALLOC] = alloc->bytes ? alloc_interval_bytes(alloc) : 0,
                                                      [EVENT_CALLS] = alloc->counted_count > 0}},
                                .options = *options,
                                .alloc = alloc};
    SCOPED(destroy_scoped) struct event_source *source = &tracker->source;
    struct sampler_bpf *bpf = tracker->bpf = options->bpf;
    bpf->bss->alloc_control = (struct alloc_control){.start_ns = monotonic_ns(),
                                                     .interval_bytes = alloc_interval_bytes(alloc),
                                                     .probe_bytes = alloc->every_bytes,
                                                     .command_pid = (uint32_t)options->held_child};
    uint64_t trap_ns = alloc->bytes && !alloc->no_watchpoints ? watchpoint_trap_ns() : 0;
    bool watching = trap_ns;
    if (alloc->bytes && !alloc->no_watchpoints && !watching)
        warnings_add(
            options->recorder->warnings,
            "this machine has no hardware watchpoints, so allocation is sampled by a probe at each block, "
            "which slows the program a lot; --no-watchpoints is cheaper, but a regular loop can keep step with it");
    bool each_block = !watching && alloc_may_probe_each_block(alloc);
    if (each_block)
        bpf->bss->alloc_control.probe_bytes = alloc_interval_bytes(alloc);
    TRY(prober_create(alloc, each_block, options->symbolizer, bpf, &tracker->prober));
    if (watching) {
        bpf->bss->alloc_control.probe_bytes = ALLOC_MISSED_INTERVALS * alloc_interval_bytes(alloc);
        bpf->bss->alloc_control.watching = true;
        struct budget_terms terms = {alloc, trap_ns, sampling_period_ns(options->sampling)};
        TRY(watch_placer_start(&(struct watch_placer_options){bpf, tracker->prober, terms}, &tracker->placer));
    }
    TRY(probe_target(tracker));
    /* Of a whole machine, only what proves to be recorded is probed. */
    if (!options->target->everything)
        sampler->watch_mappings(sampler, (struct mapping_watcher){offer_mapping, tracker});
    *result = TAKE_POINTER(source);
    return NULL;
}

static bool is_wanted(const struct sampling *sampling)
{
    return alloc_uses_probes(&sampling->alloc);
}

static uint64_t privileges(const struct sampling *sampling)
{
    return PRIVILEGE(CAP_SYS_ADMIN) | PRIVILEGE(CAP_PERFMON) | PRIVILEGE(CAP_IPC_LOCK) |
           (sampling->alloc.bytes ? PRIVILEGE(CAP_SYS_NICE) : 0);
}

static const char *needs_bpf(const struct sampling *sampling)
{
    const struct alloc_options *alloc = &sampling->alloc;
    return alloc->counted_count    ? "--count"
           : !alloc->bytes         ? "-e pause"
           : alloc->no_watchpoints ? "--no-watchpoints"
           : !watchpoint_trap_ns() ? "without watchpoints (perf events are denied, or the machine has none), -e alloc"
                                   : NULL;
}

const struct source_kind alloc_source = {
    .needs_bpf = needs_bpf, .is_wanted = is_wanted, .privileges = privileges, .create = create};
