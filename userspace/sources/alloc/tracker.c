#include "userspace/sources/alloc/tracker.h"

#include "userspace/sources/alloc/command_files.h"
#include "userspace/sources/alloc/prober.h"
#include "userspace/sources/alloc/watch_placer.h"
#include "userspace/sources/alloc/watchpoint.h"
#include "userspace/system/units.h"

#include <bpf/bpf.h>
#include <sampler.skel.h>
#include <sys/stat.h>

struct tracker {
    struct tracker_options options;
    struct sampler_bpf *bpf;
    struct prober *prober;
    struct watch_placer *placer;
    struct attribution attribution;
    bool found[ALLOC_MAX_COUNTED];
};

static struct probe_target probe_target_of(pid_t pid, const struct mapped_file *file, bool late)
{
    return (struct probe_target){pid, file->fd, file->path, late};
}

/* Runs on the capture's thread, so that a new program need not wait for its first sample. */
static void offer_mapping(void *context, const struct change *change)
{
    struct probe_target target = probe_target_of(change->pid, change->mapping.file, true);
    prober_offer(context, &target);
}

static struct error *probe_process(struct tracker *tracker, pid_t pid, bool *has_runtime)
{
    SCOPED(space_deinit) struct space space;
    space_init(&space, pid, tracker->options.files);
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
    const struct tracker_options *options = &tracker->options;
    bool has_runtime = false;
    VEC_FOR_EACH (pid, &options->target->pids)
        TRY(probe_process(tracker, *pid, &has_runtime));
    if (options->held_child && !options->target->pids.count && !options->target->cgroup)
        TRY(probe_command(tracker, &has_runtime));
    /* Without the runtime, this is a script, or a program whose libraries are yet to come. */
    struct counted_function function;
    for (size_t i = 0; has_runtime && i < options->alloc->counted_count; i++)
        if (!prober_find_counted(tracker->prober, 0, i, &function))
            return not_found(options->alloc->counted[i]);
    return NULL;
}

DEFINE_SCOPED(struct tracker, tracker_destroy)

struct error *tracker_create(const struct tracker_options *options, struct tracker **result)
{
    const struct alloc_options *alloc = options->alloc;
    SCOPED(tracker_destroy_scoped) struct tracker *tracker = xcalloc(1, sizeof(*tracker));
    tracker->options = *options;
    struct sampler_bpf *bpf = tracker->bpf = sampler_bpf(capture_sampler(options->capture));
    bpf->bss->alloc_control = (struct alloc_control){.start_ns = monotonic_ns(),
                                                     .interval_bytes = alloc_interval_bytes(alloc),
                                                     .probe_bytes = alloc->every_bytes,
                                                     .command_pid = (uint32_t)options->held_child};
    bool watching = alloc->bytes && !alloc->no_watchpoints && watchpoints_work();
    if (alloc->bytes && !alloc->no_watchpoints && !watching)
        warnings_add(options->warnings,
                     "this machine has no hardware watchpoints, so allocation is sampled with probes alone: %s",
                     alloc->every_bytes ? "--alloc-every then slows the program a lot"
                                        : "once a nursery, with which a regular loop can keep step");
    if (watching)
        TRY(watch_placer_start(
            &(struct watch_placer_options){.notices_fd = bpf_map__fd(bpf->maps.alloc_notices),
                                           .accounts_fd = bpf_map__fd(bpf->maps.capability_accounts),
                                           .program_fd = bpf_program__fd(bpf->progs.on_watched_write),
                                           .control = &bpf->bss->alloc_control,
                                           .adapts = !alloc->every_bytes},
            &tracker->placer));
    TRY(prober_create(alloc, !watching && alloc->every_bytes, options->symbolizer, bpf, &tracker->prober));
    TRY(probe_target(tracker));
    /* Of a whole machine, only what proves to be recorded is probed. */
    if (!options->target->everything)
        capture_watch_mappings(options->capture, (struct mapping_watcher){offer_mapping, tracker->prober});
    *result = TAKE_POINTER(tracker);
    return NULL;
}

void tracker_stop(struct tracker *tracker)
{
    if (!tracker)
        return;
    tracker->bpf->bss->alloc_control.stopped = true;
    watch_placer_destroy(TAKE_POINTER(tracker->placer));
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    tracker_stop(tracker);
    prober_destroy(tracker->prober);
    attribution_deinit(&tracker->attribution);
    free(tracker);
}

void tracker_notice(struct tracker *tracker, struct process *process)
{
    if (!process->runtime.haskell || process->ledger.offered_changes == process->space.changes + 1)
        return;
    process->ledger.offered_changes = process->space.changes + 1;
    VEC_FOR_EACH (mapping, &process->space.mappings) {
        if (!mapping->file)
            continue;
        struct probe_target target = probe_target_of(process->pid, mapping->file, true);
        prober_offer(tracker->prober, &target);
    }
}

bool tracker_complete_sample(struct tracker *tracker, const struct attribution_input *input, struct stack *stack,
                             struct recording_sample *sample)
{
    return attribution_complete(&tracker->attribution, input, stack, sample);
}

/* A process that ended before its first sample has no key yet. */
static bool find_account(const struct tracker *tracker, struct process *process, struct process_account *account)
{
    int fd = bpf_map__fd(tracker->bpf->maps.process_accounts);
    if (process->key.root_pid)
        return !bpf_map_lookup_elem(fd, &process->key, account);
    if (!process->exit_ns)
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

static uint64_t advance(uint64_t *reported, uint64_t total)
{
    uint64_t step = total - MIN(total, *reported);
    *reported += step;
    return step;
}

static void take_calls(struct tracker *tracker, struct process *process, const struct process_account *account,
                       struct tracker_news *news)
{
    for (size_t i = 0; i < tracker->options.alloc->counted_count; i++) {
        struct counted_function function;
        if (!prober_find_counted(tracker->prober, process->pid, i, &function))
            continue;
        tracker->found[i] = true;
        news->calls[i].entries = advance(&process->ledger.entries[i], account->entries[i]);
        news->calls[i].runtime_address = runtime_address_of(&process->space, &function);
    }
}

bool tracker_take_news(struct tracker *tracker, struct process *process, bool last, struct tracker_news *news)
{
    struct alloc_ledger *ledger = &process->ledger;
    struct process_account account = {0};
    *news = (struct tracker_news){0};
    bool seen = find_account(tracker, process, &account);
    take_calls(tracker, process, &account, news);
    if (last && process->exit_ns)
        prober_forget(tracker->prober, process->pid);
    if (!seen)
        return false;
    uint64_t total = take_total_bytes(tracker, process, &account, last);
    news->runtime = (struct recording_runtime){.allocated_bytes = advance(&ledger->reported_bytes, total),
                                               .collections = advance(&ledger->collections, account.collections),
                                               .pause_ns = advance(&ledger->pause_ns, account.pause_ns),
                                               .has_collections = account.collections > 0};
    /* Only the longest pause ever is kept. Where it has not grown, the mean is a lower bound for this period. */
    if (advance(&ledger->longest_pause_ns, account.longest_pause_ns))
        news->runtime.longest_pause_ns = account.longest_pause_ns;
    else if (news->runtime.collections)
        news->runtime.longest_pause_ns = news->runtime.pause_ns / news->runtime.collections;
    if (last) {
        news->unsampled_bytes = advance(&ledger->sampled_bytes, total);
        bpf_map_delete_elem(bpf_map__fd(tracker->bpf->maps.process_accounts), &process->key);
    }
    return true;
}

void tracker_warn(struct tracker *tracker, bool last)
{
    const struct alloc_options *alloc = tracker->options.alloc;
    prober_pass_warnings(tracker->prober, tracker->options.warnings);
    for (size_t i = 0; last && i < alloc->counted_count; i++) {
        SCOPED_ERROR struct error *error = tracker->found[i] ? NULL : not_found(alloc->counted[i]);
        if (error)
            warnings_add(tracker->options.warnings, "%s", error->message);
    }
}
