#include "userspace/tools/daemon/metrics.h"

#include "userspace/model/words.h"
#include "userspace/process/target.h"
#include "userspace/system/proc.h"

#include <dirent.h>

enum {
    STALLED_SECONDS = 90 /* naming one file may take a minute before it is given up */
};

static void drop_segment(struct metrics *metrics)
{
    if (metrics->summary)
        summary_destroy(TAKE_POINTER(metrics->summary));
    if (metrics->profile)
        profile_destroy(TAKE_POINTER(metrics->profile));
}

void metrics_deinit(struct metrics *metrics)
{
    drop_segment(metrics);
    services_deinit(&metrics->services);
}

void metrics_count(struct metrics *metrics, const uint8_t *bytes, size_t length, bool starts_segment, bool stored)
{
    if (starts_segment) {
        drop_segment(metrics);
        metrics->profile = profile_create();
        metrics->summary = summary_create(metrics->profile, NULL);
    }
    struct summary *summary = metrics->summary, before = *summary;
    profile_drop_samples(metrics->profile);
    error_destroy(profile_feed(metrics->profile, bytes, length));
    metrics->lost[LOSS_NOT_STORED] += stored ? 0 : metrics->profile->samples.count;
    summary_update(summary);
    services_update(&metrics->services, metrics->profile);
    for (int event = 0; event < EVENT_COUNT; event++)
        metrics->samples[event] += summary->by_event[event].samples - before.by_event[event].samples;
    for (int cause = 0; cause < LOSS_COUNT; cause++)
        metrics->lost[cause] += summary->counters.lost[cause] - before.counters.lost[cause];
    metrics->judged_samples += summary->walked.samples - before.walked.samples;
    metrics->named_samples += summary->named.samples - before.named.samples;
    metrics->complete_samples +=
        summary->by_walk_end[WALK_COMPLETE].samples - before.by_walk_end[WALK_COMPLETE].samples;
    metrics->store_failures += !stored;
    metrics->store_failing = !stored;
    metrics->flushed_ns = monotonic_ns();
}

const char *metrics_problem(const struct metrics *metrics)
{
    uint64_t flushed_ns = metrics->flushed_ns;
    if (metrics->store_failing)
        return "recordings cannot be written";
    return flushed_ns && monotonic_ns() - flushed_ns > STALLED_SECONDS * NS_PER_SECOND ? "sampling has stalled" : NULL;
}

static void print_head(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, strstr(name, "_total") ? "counter" : "gauge");
}

static void print_metric(FILE *out, const char *name, const char *help, double value)
{
    print_head(out, name, help);
    fprintf(out, "%s %.15g\n", name, value);
}

static void print_sampling(const struct metrics *metrics, FILE *out)
{
    print_head(out, "ghcprof_samples_total", "Samples taken.");
    for (int event = 0; event < EVENT_COUNT; event++)
        if (event_is_sampled(event))
            fprintf(out, "ghcprof_samples_total{event=\"%s\"} %lu\n", event_kinds[event].key, metrics->samples[event]);
    print_head(out, "ghcprof_lost_samples_total", "Samples that are in no recording.");
    for (int cause = 0; cause < LOSS_COUNT; cause++)
        if (cause != LOSS_OTHER)
            fprintf(out, "ghcprof_lost_samples_total{cause=\"%s\"} %lu\n", loss_words[cause].key, metrics->lost[cause]);
    double judged = (double)metrics->judged_samples, named = (double)metrics->named_samples;
    print_metric(out, "ghcprof_named_samples_total", "Samples of the first event whose function has a sure name.",
                 named);
    print_metric(out, "ghcprof_complete_samples_total", "Samples of the first event whose stack reaches its root.",
                 (double)metrics->complete_samples);
    if (judged)
        print_metric(out, "ghcprof_named_ratio", "The named share of those samples, since the start.", named / judged);
    print_metric(out, "ghcprof_store_bytes", "The size of the recordings.", (double)metrics->store_bytes);
    print_metric(out, "ghcprof_store_failures_total", "Writes that failed.", (double)metrics->store_failures);
    print_metric(out, "ghcprof_reloads_total", "Reloads that took effect.", (double)metrics->reloads);
    print_metric(out, "ghcprof_reload_failures_total", "Reloads that were refused.", (double)metrics->failed_reloads);
}

static void print_pushing(const struct metrics *metrics, FILE *out)
{
    static const char *const outcomes[PUSH_OUTCOME_COUNT] = {"accepted", "retried", "rejected", "expired"};
    print_head(out, "ghcprof_push_profiles_total", "Profiles offered to the server, by what became of them.");
    for (int outcome = 0; outcome < PUSH_OUTCOME_COUNT; outcome++)
        fprintf(out, "ghcprof_push_profiles_total{outcome=\"%s\"} %lu\n", outcomes[outcome], metrics->pushes[outcome]);
    print_metric(out, "ghcprof_push_bytes_total", "Bytes that the server accepted.", (double)metrics->pushed_bytes);
    print_metric(out, "ghcprof_push_up", "Whether the latest push got through.", !metrics->push_failing);
    print_metric(out, "ghcprof_pushed_until_timestamp_seconds", "Samples up to this time need no more pushing.",
                 (double)metrics->pushed_until_ns / NS_PER_SECOND);
}

struct cost {
    double cpu_seconds, resident_bytes;
};

static void add_cost(pid_t pid, struct cost *cost)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, &stat))
        return;
    cost->cpu_seconds += (double)stat.cpu_ns / NS_PER_SECOND;
    cost->resident_bytes += (double)stat.resident_bytes;
}

static void print_cost(FILE *out)
{
    SCOPED_VEC pid_list family = {0};
    VEC_PUSH(&family, getpid());
    target_add_descendants(&family);
    struct cost cost = {0};
    VEC_FOR_EACH (pid, &family)
        add_cost(*pid, &cost);
    print_metric(out, "ghcprof_cpu_seconds_total", "CPU time of the daemon and its symbolizer.", cost.cpu_seconds);
    print_metric(out, "ghcprof_resident_memory_bytes", "Their resident memory, with mapped files.",
                 cost.resident_bytes);
    double descriptors = 0;
    DIR *directory = opendir("/proc/self/fd");
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        descriptors += *entry->d_name != '.';
    if (directory)
        closedir(directory);
    print_metric(out, "ghcprof_open_fds", "The daemon's open file descriptors.", descriptors);
}

void metrics_print(struct metrics *metrics, FILE *out)
{
    print_sampling(metrics, out);
    if (metrics->pushing)
        print_pushing(metrics, out);
    print_cost(out);
    services_print(&metrics->services, out);
}
