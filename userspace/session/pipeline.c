#include "userspace/session/pipeline.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/bpf/preflight.h"
#include "userspace/sources/wall/wall.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/privileges.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/utsname.h>

enum {
    FLUSH_INTERVAL_MS = 780, /* with the wait for a batch, at most a second */
    DEFAULT_SEGMENT_SECONDS = 600,
    MAX_SEGMENT_LOCATIONS = 1 << 19,
    MAX_PENDING_BYTES = 16 << 20,
    MAX_BATCHES_A_STEP = 16,
    CLOCK_STEP_MS = 500,
};

struct pipeline {
    struct pipeline_options options;
    struct warnings warnings;
    struct strings early_warnings; /* from before the first segment */
    struct symbolizer *symbolizer;
    struct file_table *files;
    struct capture *capture;
    struct tracker *tracker;
    struct poller *poller;
    struct recorder recorder;
    uint64_t start_ns, flushed_ns;
    struct recording_segment segment;
};

static uint64_t period_ns(const struct sampling *sampling)
{
    return NS_PER_SECOND / sampling_frequency_hz(sampling);
}

struct error *pipeline_check(const struct target *target, const struct sampling *sampling)
{
    VEC_FOR_EACH (pid, &target->pids) {
        struct proc_status status;
        if (!proc_read_status(*pid, &status) || status.state == 'Z')
            return error_create(ERROR_FAILURE, "no process %d is running; find the PID with 'pgrep -a NAME'", *pid);
        if (status.pid != *pid)
            return error_create(ERROR_FAILURE, "%d is a thread of process %d; pass -p %d", *pid, status.pid,
                                status.pid);
    }
    TRY(preflight_check_privileges());
    TRY(preflight_check_kernel(sampling->allow_unsafe_kernel));
    long limit = proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
    if (limit > 0 && sampling_frequency_hz(sampling) > limit)
        return error_create(ERROR_FAILURE,
                            "this kernel allows at most %ld samples a second; pass a lower -F, or raise the sysctl "
                            "kernel.perf_event_max_sample_rate",
                            limit);
    SCOPED_FREE char *self = proc_read_link(getpid(), "ns/pid");
    SCOPED_FREE char *own_number = realpath("/proc/self", NULL);
    if (!*self || !own_number || strtol(basename(own_number), NULL, 10) != getpid())
        return error_create(ERROR_FAILURE, "/proc is missing or belongs to another PID namespace; mount a new one, as "
                                           "'unshare --mount-proc' does");
    return NULL;
}

static void warn(void *context, const char *message)
{
    struct pipeline *pipeline = context;
    warnings_add(&pipeline->options.warnings, "%s", message);
    if (pipeline->recorder.segment)
        recording_add_note(pipeline->recorder.writer, message);
    else
        strings_intern(&pipeline->early_warnings, message);
}

static struct error *find_runtime(struct pipeline *pipeline, pid_t pid, bool *found)
{
    SCOPED(space_deinit) struct space space;
    space_init(&space, pid, pipeline->files);
    if (!space_scan(&space) && errno == EACCES)
        return error_create(ERROR_FAILURE, "may not look at process %d; run it with sudo, or with CAP_SYS_PTRACE", pid);
    struct runtime runtime = space_find_runtime(&space, false);
    if (!runtime.haskell)
        runtime = space_find_runtime(&space, true);
    if (runtime.file && !runtime.file->info.rts.layout_confirmed)
        return error_create(ERROR_FAILURE,
                            "process %d has a GHC %s runtime whose layout ghcprof cannot confirm; build it with a "
                            "supported GHC",
                            pid, runtime.file->info.rts.version);
    *found = runtime.haskell;
    return NULL;
}

/* A shell or a make above a GHC program is a fair target too. */
static struct error *check_is_haskell(struct pipeline *pipeline, pid_t pid)
{
    bool found = false;
    TRY(find_runtime(pipeline, pid, &found));
    SCOPED_VEC pid_list family = {0};
    VEC_PUSH(&family, pid);
    if (!found)
        target_add_descendants(&family);
    for (size_t i = 1; i < family.count && !found; i++)
        TRY(find_runtime(pipeline, family.items[i], &found));
    struct proc_status status;
    if (found || !proc_read_status(pid, &status))
        return NULL;
    return error_create(
        ERROR_FAILURE,
        "process %d (%s) is not a GHC program, and has none below it; check the PID, or use -a to catch "
        "GHC programs that start later",
        pid, status.name);
}

static void begin_segment(struct pipeline *pipeline)
{
    struct utsname system;
    uname(&system);
    const struct pipeline_options *options = &pipeline->options;
    const struct sampling *sampling = &options->sampling;
    pipeline->segment = (struct recording_segment){
        .monotonic_ns = monotonic_ns(),
        .realtime_ns = realtime_ns(),
        .period = {[EVENT_CPU] = sampling->without_cpu ? 0 : period_ns(sampling),
                   [EVENT_ALLOC] = sampling->alloc.bytes ? alloc_interval_bytes(&sampling->alloc) : 0,
                   [EVENT_WALL] = sampling->wall_hz ? NS_PER_SECOND / sampling->wall_hz : 0,
                   [EVENT_CALLS] = sampling->alloc.counted_count > 0},
        .command = options->command_line ?: "",
        .labels = options->labels,
        .label_count = options->label_count};
    struct recording_segment segment = pipeline->segment;
    segment.host = system.nodename;
    segment.kernel = system.release;
    recorder_begin_segment(&pipeline->recorder, &segment);
}

/* Each thread of an attached process takes a descriptor for each CPU. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit)) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* docs/security.md gives the reason for each. */
static uint64_t privileges_still_needed(const struct pipeline_options *options)
{
    uint64_t kept = PRIVILEGE(CAP_BPF) | PRIVILEGE(CAP_SYS_PTRACE) | PRIVILEGE(CAP_DAC_READ_SEARCH) |
                    PRIVILEGE(CAP_CHECKPOINT_RESTORE) | PRIVILEGE(CAP_SETUID) | PRIVILEGE(CAP_SETGID);
    bool probes = alloc_uses_probes(&options->sampling.alloc);
    bool admin_stands_in =
        !preflight_has_capability(CAP_BPF) || !preflight_has_capability(CAP_CHECKPOINT_RESTORE) ||
        (options->unattended && (!preflight_has_capability(CAP_PERFMON) || preflight_paranoid_level() > 2));
    if (probes || admin_stands_in)
        kept |= PRIVILEGE(CAP_SYS_ADMIN);
    if (probes || options->unattended)
        kept |= PRIVILEGE(CAP_PERFMON) | PRIVILEGE(CAP_IPC_LOCK);
    if (options->sampling.alloc.bytes || options->sampling.wall_hz)
        kept |= PRIVILEGE(CAP_SYS_NICE);
    if (options->held_child || !geteuid())
        kept |= PRIVILEGE(CAP_KILL);
    return kept | PRIVILEGE(options->unattended ? CAP_NET_BIND_SERVICE : CAP_DAC_OVERRIDE);
}

static struct error *start_tracker(struct pipeline *pipeline)
{
    const struct pipeline_options *options = &pipeline->options;
    return tracker_create(&(struct tracker_options){.alloc = &options->sampling.alloc,
                                                    .target = options->target,
                                                    .held_child = options->held_child,
                                                    .capture = pipeline->capture,
                                                    .files = pipeline->files,
                                                    .symbolizer = &options->symbolizer,
                                                    .warnings = &pipeline->warnings},
                          &pipeline->tracker);
}

DEFINE_SCOPED(struct pipeline, pipeline_destroy)

struct error *pipeline_create(const struct pipeline_options *options, struct pipeline **result)
{
    TRY(pipeline_check(options->target, &options->sampling));
    raise_descriptor_limit();
    SCOPED(pipeline_destroy_scoped) struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));
    pipeline->options = *options;
    pipeline->warnings = pipeline->options.symbolizer.warnings = (struct warnings){warn, pipeline};
    TRY(symbolizer_create(&pipeline->options.symbolizer, &pipeline->symbolizer));
    pipeline->files = file_table_create(pipeline->symbolizer, &pipeline->warnings);
    VEC_FOR_EACH (pid, &options->target->pids)
        TRY(check_is_haskell(pipeline, *pid));

    struct capture_options capture = {
        .target = options->target,
        .held_child = options->held_child,
        .sampler = {.period_ns = period_ns(&options->sampling),
                    .stack_bytes = options->sampling.stack_bytes ?: SAMPLER_DEFAULT_STACK_BYTES,
                    .alloc = options->sampling.alloc},
    };
    TRY(capture_create(&capture, pipeline->files, &pipeline->capture));
    TRY(privileges_keep(privileges_still_needed(options)));
    TRY(capture_start(pipeline->capture));
    if (alloc_uses_probes(&options->sampling.alloc))
        TRY(start_tracker(pipeline));
    if (options->sampling.wall_hz)
        TRY(poller_start(NS_PER_SECOND / options->sampling.wall_hz, capture.sampler.stack_bytes, &pipeline->poller));
    pipeline->start_ns = pipeline->flushed_ns = monotonic_ns();
    recorder_init(&pipeline->recorder, &(struct recorder_options){.sink = options->sink,
                                                                  .files = pipeline->files,
                                                                  .sampler = capture_sampler(pipeline->capture),
                                                                  .warnings = &pipeline->warnings,
                                                                  .tracker = pipeline->tracker,
                                                                  .poller = pipeline->poller,
                                                                  .keeps_ticks = !options->sampling.without_cpu,
                                                                  .tracks_bytes = options->sampling.alloc.bytes,
                                                                  .only_haskell = options->target->everything,
                                                                  .selector = options->selector});
    begin_segment(pipeline);
    for (uint32_t i = 1; i < pipeline->early_warnings.texts.count; i++)
        recording_add_note(pipeline->recorder.writer, strings_text(&pipeline->early_warnings, i));
    /* Read now, while they are sure to be there. */
    VEC_FOR_EACH (pid, &options->target->pids) {
        struct process *process = processes_get(&pipeline->recorder.processes, *pid);
        if (process)
            process_examine(process, false);
    }
    if (pipeline->poller) {
        pipeline_add_idle_programs(pipeline);
        wall_watch_processes(&pipeline->recorder);
    }
    *result = TAKE_POINTER(pipeline);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    if (pipeline->capture)
        capture_stop(pipeline->capture);
    poller_destroy(pipeline->poller);
    tracker_destroy(pipeline->tracker);
    capture_destroy(pipeline->capture);
    if (pipeline->recorder.writer)
        recorder_deinit(&pipeline->recorder);
    pipeline->recorder.segment = 0;
    file_table_destroy(pipeline->files);
    if (pipeline->symbolizer)
        symbolizer_destroy(pipeline->symbolizer);
    strings_deinit(&pipeline->early_warnings);
    free(pipeline);
}

void pipeline_add_idle_programs(struct pipeline *pipeline)
{
    const struct target *target = pipeline->options.target;
    SCOPED_VEC pid_list pids = {0};
    VEC_FOR_EACH (pid, &target->pids)
        VEC_PUSH(&pids, *pid);
    if (target->everything)
        proc_list_processes(&pids);
    else if (target->cgroup)
        cgroups_list_members(target->cgroup, &pids);
    else if (pids.count)
        target_add_descendants(&pids);
    VEC_FOR_EACH (pid, &pids)
        recorder_add_if_haskell(&pipeline->recorder, *pid);
}

int pipeline_fd(const struct pipeline *pipeline)
{
    return capture_fd(pipeline->capture);
}

static bool process_batch(struct pipeline *pipeline)
{
    struct batch *batch = capture_take(pipeline->capture);
    if (!batch)
        return false;
    recorder_add_batch(&pipeline->recorder, batch);
    capture_recycle(pipeline->capture, batch);
    return true;
}

static struct error *flush(struct pipeline *pipeline)
{
    pipeline->recorder.counters.time_ns = pipeline->flushed_ns = monotonic_ns();
    capture_count(pipeline->capture, &pipeline->recorder.counters);
    return recorder_flush(&pipeline->recorder);
}

/* A segment ends when it is old or large, or when the wall clock was stepped and its anchor no longer holds. */
static bool segment_is_over(const struct pipeline *pipeline)
{
    uint64_t age_ns = monotonic_ns() - pipeline->segment.monotonic_ns;
    int64_t drift_ns = (int64_t)(realtime_ns() - pipeline->segment.realtime_ns - age_ns);
    return age_ns >= (pipeline->options.segment_ns ?: DEFAULT_SEGMENT_SECONDS * NS_PER_SECOND) ||
           pipeline->recorder.locations.count >= MAX_SEGMENT_LOCATIONS ||
           (uint64_t)llabs(drift_ns) > CLOCK_STEP_MS * NS_PER_MS;
}

static bool flush_is_due(const struct pipeline *pipeline)
{
    return monotonic_ns() - pipeline->flushed_ns >= FLUSH_INTERVAL_MS * NS_PER_MS ||
           recording_pending_bytes(pipeline->recorder.writer) >= MAX_PENDING_BYTES;
}

struct error *pipeline_step(struct pipeline *pipeline)
{
    for (int i = 0; i < MAX_BATCHES_A_STEP && process_batch(pipeline); i++)
        continue;
    return flush_is_due(pipeline) ? pipeline_flush(pipeline) : NULL;
}

struct error *pipeline_flush(struct pipeline *pipeline)
{
    struct error *error = flush(pipeline);
    if (error || segment_is_over(pipeline))
        begin_segment(pipeline);
    return error;
}

struct error *pipeline_end_segment(struct pipeline *pipeline)
{
    struct error *error = flush(pipeline);
    begin_segment(pipeline);
    return error ?: pipeline_flush(pipeline);
}

struct error *pipeline_finish(struct pipeline *pipeline)
{
    poller_stop(pipeline->poller);
    tracker_stop(pipeline->tracker);
    capture_stop(pipeline->capture);
    while (process_batch(pipeline))
        continue;
    recorder_retire_all(&pipeline->recorder);
    if (!pipeline->recorder.haskell_samples && !pipeline->options.unattended)
        recording_add_note(pipeline->recorder.writer,
                           "no GHC program was running on a CPU; check the target, or record for longer");
    return flush(pipeline);
}

struct pipeline_progress pipeline_progress(const struct pipeline *pipeline)
{
    return (struct pipeline_progress){monotonic_ns() - pipeline->start_ns, pipeline->recorder.samples,
                                      pipeline->recorder.lost};
}
