#include "userspace/session/samplers.h"

#include "userspace/session/sources.h"
#include "userspace/sources/bpf/capture.h"
#include "userspace/sources/bpf/preflight.h"
#include "userspace/sources/ptrace/tracer.h"
#include "userspace/system/privileges.h"

static struct error *check_bpf(const struct sampling *sampling, const char *what)
{
    TRY(preflight_check_privileges(what));
    TRY(preflight_check_kernel(sampling->allow_unsafe_kernel));
    long limit = proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
    if (limit > 0 && sampling_frequency_hz(sampling) > limit)
        return error_create(ERROR_FAILURE,
                            "this kernel allows at most %ld samples a second; pass a lower -F, or raise the sysctl "
                            "kernel.perf_event_max_sample_rate",
                            limit);
    return NULL;
}

static bool bpf_is_allowed(const struct sampling *sampling)
{
    SCOPED_ERROR struct error *obstacle = preflight_check_privileges("BPF")
                                              ?: preflight_check_kernel(sampling->allow_unsafe_kernel)
                                                 ?: preflight_try_bpf() ?: preflight_try_timer();
    return !obstacle && !preflight_is_locked_down();
}

struct error *samplers_choose(const struct target *target, struct sampling *sampling)
{
    const char *needs_bpf = target->everything ? "sampling the whole machine"
                            : target->cgroup   ? "sampling a cgroup"
                                               : sources_needing_bpf(sampling);
    if (needs_bpf && sampling->sampler == SAMPLER_PTRACE)
        return error_create(ERROR_USAGE, "%s needs BPF; leave out --sampler ptrace, and run it with sudo", needs_bpf);
    if (sampling->sampler == SAMPLER_ANY)
        sampling->sampler = needs_bpf || bpf_is_allowed(sampling) ? SAMPLER_BPF : SAMPLER_PTRACE;
    if (sampling->sampler == SAMPLER_PTRACE)
        return tracer_check(target);
    SCOPED_ERROR struct error *error = check_bpf(sampling, needs_bpf ?: "BPF");
    if (error && target->everything && target->command)
        return error_create(ERROR_FAILURE, "%s. Or leave out -a: a command and all that it starts need no root",
                            error->message);
    return TAKE_POINTER(error);
}

struct error *samplers_create(const struct pipeline_options *options, struct file_table *files,
                              const struct warnings *warnings, struct sampler **sampler, struct sampler_bpf **bpf)
{
    const struct sampling *sampling = &options->sampling;
    *bpf = NULL;
    if (sampling->sampler == SAMPLER_PTRACE) {
        *sampler = tracer_create(&(struct tracer_options){.target = options->target,
                                                          .held_child = options->held_child,
                                                          .sampling = sampling,
                                                          .files = files,
                                                          .warnings = warnings});
        return NULL;
    }
    bool only_own_user = privileges_are_borrowed() && target_spans_cpus(options->target);
    if (only_own_user)
        warnings_add(warnings, "only your own processes are sampled; for other users' too, run it with sudo");
    struct capture_options capture = {
        .target = options->target,
        .held_child = options->held_child,
        .programs = {.period_ns = sampling_period_ns(sampling),
                     .stack_bytes = sampling_stack_bytes(sampling),
                     .without_closures = sampling->without_closures,
                     .without_build_tags = sampling->without_build_tags,
                     .alloc = sampling->alloc,
                     .only_own_user = only_own_user},
    };
    TRY(capture_create(&capture, files, sampler));
    *bpf = capture_bpf(*sampler);
    return NULL;
}
