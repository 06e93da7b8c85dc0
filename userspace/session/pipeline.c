#include "userspace/session/pipeline.h"

#include "userspace/recorder/recorder.h"
#include "userspace/session/samplers.h"
#include "userspace/session/sources.h"
#include "userspace/sources/alloc/command_files.h"
#include "userspace/sources/bpf/preflight.h"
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
    COPIES_BYTES = 128 << 20, /* of files that may be overwritten */
    UNATTENDED_COPIES_BYTES = 64 << 20,
};

struct pipeline {
    struct pipeline_options options;
    struct warnings warnings;
    struct strings early_warnings; /* from before the first segment */
    struct symbolizer *symbolizer;
    struct file_table *files;
    struct sampler *sampler;
    struct recorder recorder;
    uint64_t start_ns, flushed_ns;
    struct recording_segment segment;
};

/* Without the target's memory, waiting threads would be missing from the profile, and watchpoints misplaced. */
static struct error *check_memory_is_readable(const struct target *target, const struct sampling *sampling)
{
    if (!sampling->wall_hz && (!sampling->alloc.bytes || sampling->alloc.no_watchpoints))
        return NULL;
    long scope = proc_yama_scope();
    bool only_descendants = !target->pids.count && !target->everything && !target->cgroup;
    if (scope <= 0 || (scope == 1 && only_descendants) || (scope < 3 && privileges_has(CAP_SYS_PTRACE)))
        return NULL;
    return error_create(ERROR_FAILURE,
                        "-e %s reads the target's memory, which Yama forbids (kernel.yama.ptrace_scope is %ld); %s",
                        sampling->wall_hz ? "wall" : "alloc", scope,
                        scope < 3           ? "run it with sudo, or with CAP_SYS_PTRACE"
                        : sampling->wall_hz ? "use -e cpu"
                                            : "add --no-watchpoints");
}

struct error *pipeline_check(const struct target *target, struct sampling *sampling)
{
    VEC_FOR_EACH (pid, &target->pids) {
        struct proc_status status;
        if (!proc_read_status(*pid, &status) || status.ended)
            return error_create(ERROR_FAILURE, "no process %d is running; find the PID with 'pgrep -a NAME'", *pid);
        if (status.pid != *pid)
            return error_create(ERROR_FAILURE, "%d is a thread of process %d; pass -p %d", *pid, status.pid,
                                status.pid);
        TRY(privileges_check_process(*pid));
    }
    SCOPED_FREE char *self = proc_read_link(getpid(), "ns/pid");
    SCOPED_FREE char *own_number = realpath("/proc/self", NULL);
    if (!*self || !own_number || strtol(basename(own_number), NULL, 10) != getpid())
        return error_create(ERROR_FAILURE, "/proc is missing or belongs to another PID namespace; mount a new one, as "
                                           "'unshare --mount-proc' does");
    TRY(samplers_choose(target, sampling));
    return check_memory_is_readable(target, sampling);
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
    SCOPED_FREE char *holder = xasprintf("process %d", pid);
    if (runtime.file)
        TRY(rts_info_check(&runtime.file->info.rts, holder));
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
        if (privileges_may_sample(family.items[i]))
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

/* Spares the user a run that could give nothing. A runtime in a library, or behind a script, shows only once it runs.
 */
static struct error *check_command(struct pipeline *pipeline, char *const *command)
{
    SCOPED(command_files_deinit) command_files files = {0};
    command_files_open(command, &files);
    VEC_FOR_EACH (file, &files) {
        uint32_t handle;
        struct file_info info;
        SCOPED_ERROR struct error *unreadable =
            symbolizer_open(pipeline->symbolizer, file->fd, file->path, -1, &handle, &info);
        if (unreadable)
            continue;
        symbolizer_close(pipeline->symbolizer, handle);
        if (info.rts.tables_apart)
            return rts_info_check(&info.rts, file->path);
    }
    return NULL;
}

static void begin_segment(struct pipeline *pipeline)
{
    struct utsname system;
    uname(&system);
    const struct pipeline_options *options = &pipeline->options;
    pipeline->segment = (struct recording_segment){.monotonic_ns = monotonic_ns(),
                                                   .realtime_ns = realtime_ns(),
                                                   .command = options->command_line ?: "",
                                                   .labels = options->labels,
                                                   .label_count = options->label_count};
    struct recording_segment segment = pipeline->segment;
    memcpy(segment.period, pipeline->recorder.period, sizeof(segment.period));
    segment.host = system.nodename;
    segment.kernel = system.release;
    segment.sampler = sampling_sampler_name(&options->sampling);
    recorder_begin_segment(&pipeline->recorder, &segment);
    for (size_t i = 0; i < options->sampling.own_name_count; i++)
        recording_add_own_name(pipeline->recorder.writer, options->sampling.own_names[i]);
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
    kept |= sources_privileges(&options->sampling);
    /* The daemon opens new timers when it reloads, and a CPU needs one when it comes online. */
    bool opens_timers = options->unattended || target_spans_cpus(options->target);
    bool admin_stands_in = !privileges_has(CAP_BPF) || !privileges_has(CAP_CHECKPOINT_RESTORE) ||
                           (opens_timers && (!privileges_has(CAP_PERFMON) || preflight_paranoid_level() > 2));
    if (admin_stands_in)
        kept |= PRIVILEGE(CAP_SYS_ADMIN);
    if (opens_timers)
        kept |= PRIVILEGE(CAP_PERFMON);
    if (options->unattended)
        kept |= PRIVILEGE(CAP_IPC_LOCK);
    if (options->held_child || !geteuid())
        kept |= PRIVILEGE(CAP_KILL);
    return kept | PRIVILEGE(options->unattended ? CAP_NET_BIND_SERVICE : CAP_DAC_OVERRIDE);
}

/* A process whose fork was not seen is otherwise found only by a sample, so never while it waits. */
static void find_missed_processes(struct pipeline *pipeline)
{
    struct processes *processes = &pipeline->recorder.processes;
    const struct target *target = pipeline->options.target;
    SCOPED_VEC pid_list pids = {0};
    if (!target_spans_cpus(target)) {
        if (!target->pids.count)
            VEC_PUSH(&pids, pipeline->options.held_child);
        PROCESSES_FOR_EACH (slot, processes)
            if (!((const struct process *)slot->value)->exit_ns)
                VEC_PUSH(&pids, (pid_t)slot->key);
    }
    target_list_processes(target, &pids);
    VEC_FOR_EACH (pid, &pids)
        processes_get(processes, *pid);
    processes->may_lack_some = false;
}

DEFINE_SCOPED(struct pipeline, pipeline_destroy)

struct error *pipeline_create(const struct pipeline_options *given, struct pipeline **result)
{
    SCOPED(pipeline_destroy_scoped) struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));
    pipeline->options = *given;
    const struct pipeline_options *options = &pipeline->options;
    TRY(pipeline_check(options->target, &pipeline->options.sampling));
    raise_descriptor_limit();
    pipeline->warnings = pipeline->options.symbolizer.warnings = (struct warnings){warn, pipeline};
    TRY(symbolizer_create(&pipeline->options.symbolizer, &pipeline->symbolizer));
    pipeline->files = file_table_create(pipeline->symbolizer, &pipeline->warnings);
    file_table_allow_copies(pipeline->files, options->unattended ? UNATTENDED_COPIES_BYTES : COPIES_BYTES);
    VEC_FOR_EACH (pid, &options->target->pids)
        TRY(check_is_haskell(pipeline, *pid));
    if (options->target->command)
        TRY(check_command(pipeline, options->target->command));

    struct sampler_bpf *bpf;
    TRY(samplers_create(options, pipeline->files, &pipeline->warnings, &pipeline->sampler, &bpf));
    TRY(privileges_keep(privileges_still_needed(options)));
    TRY(pipeline->sampler->start(pipeline->sampler));
    recorder_init(&pipeline->recorder,
                  &(struct recorder_options){.sink = options->sink,
                                             .files = pipeline->files,
                                             .sampler = pipeline->sampler,
                                             .warnings = &pipeline->warnings,
                                             .own_code_is_named = options->sampling.own_name_count,
                                             .only_haskell = options->target->everything,
                                             .without_build_tags = options->sampling.without_build_tags,
                                             .selector = options->selector});
    if (options->target->cgroup)
        pipeline->recorder.processes.cgroup = cgroups_resolve(options->target->cgroup);
    TRY(sources_start(&(struct source_options){.sampling = &pipeline->options.sampling,
                                               .target = options->target,
                                               .held_child = options->held_child,
                                               .recorder = &pipeline->recorder,
                                               .bpf = bpf,
                                               .symbolizer = &pipeline->options.symbolizer}));
    pipeline->start_ns = pipeline->flushed_ns = monotonic_ns();
    begin_segment(pipeline);
    for (uint32_t i = 1; i < pipeline->early_warnings.texts.count; i++)
        recording_add_note(pipeline->recorder.writer, strings_text(&pipeline->early_warnings, i));
    if (options->target->pids.count)
        find_missed_processes(pipeline);
    /* Read now, while they are sure to be there. */
    VEC_FOR_EACH (pid, &options->target->pids) {
        struct process *process = processes_get(&pipeline->recorder.processes, *pid);
        if (process)
            process_examine(process, false);
    }
    if (sources_sample_idle_programs(&options->sampling))
        pipeline_add_idle_programs(pipeline);
    recorder_show_processes(&pipeline->recorder);
    *result = TAKE_POINTER(pipeline);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    if (pipeline->sampler)
        pipeline->sampler->stop(pipeline->sampler);
    if (pipeline->recorder.writer)
        recorder_deinit(&pipeline->recorder);
    pipeline->recorder.segment = 0;
    if (pipeline->sampler)
        pipeline->sampler->destroy(pipeline->sampler);
    file_table_destroy(pipeline->files);
    if (pipeline->symbolizer)
        symbolizer_destroy(pipeline->symbolizer);
    strings_deinit(&pipeline->early_warnings);
    free(pipeline);
}

void pipeline_add_idle_programs(struct pipeline *pipeline)
{
    SCOPED_VEC pid_list pids = {0};
    target_list_processes(pipeline->options.target, &pids);
    VEC_FOR_EACH (pid, &pids)
        recorder_add_if_haskell(&pipeline->recorder, *pid);
}

struct processes *pipeline_processes_left(struct pipeline *pipeline)
{
    return pipeline->sampler->has_threads(pipeline->sampler) ? &pipeline->recorder.processes : NULL;
}

void pipeline_suspend(struct pipeline *pipeline, bool suspended)
{
    struct sampler *sampler = pipeline->sampler;
    if (sampler->holds_threads && suspended)
        sampler->stop(sampler);
    SCOPED_ERROR struct error *error = sampler->holds_threads && !suspended ? sampler->start(sampler) : NULL;
    if (error)
        warn(pipeline, error->message);
}

void pipeline_warn(struct pipeline *pipeline, const char *message)
{
    warn(pipeline, message);
}

int pipeline_fd(const struct pipeline *pipeline)
{
    return pipeline->sampler->ready_fd;
}

static bool process_batch(struct pipeline *pipeline)
{
    struct batch *batch = pipeline->sampler->take(pipeline->sampler);
    if (!batch)
        return false;
    recorder_add_batch(&pipeline->recorder, batch);
    pipeline->sampler->recycle(pipeline->sampler, batch);
    return true;
}

static struct error *flush(struct pipeline *pipeline)
{
    if (pipeline->recorder.processes.may_lack_some)
        find_missed_processes(pipeline);
    pipeline->recorder.counters.time_ns = pipeline->flushed_ns = monotonic_ns();
    pipeline->sampler->count(pipeline->sampler, &pipeline->recorder.counters);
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
    recorder_stop_sources(&pipeline->recorder);
    pipeline->sampler->stop(pipeline->sampler);
    while (process_batch(pipeline))
        continue;
    recorder_retire_all(&pipeline->recorder);
    if (!pipeline->recorder.haskell_samples && !pipeline->options.unattended)
        recording_add_note(pipeline->recorder.writer,
                           "no GHC program was running on a CPU; check the target, or record for longer");
    TRY(flush(pipeline));
    /* Where other programs could be read, their recording stands, and the warning has named this one. */
    bool refused = !pipeline->recorder.met_readable_runtime && !pipeline->options.unattended;
    return refused ? TAKE_POINTER(pipeline->recorder.refusal) : NULL;
}

struct pipeline_progress pipeline_progress(const struct pipeline *pipeline)
{
    return (struct pipeline_progress){monotonic_ns() - pipeline->start_ns, pipeline->recorder.samples,
                                      pipeline->recorder.lost, pipeline->recorder.haskell_samples,
                                      pipeline->recorder.processed_ns};
}
