/*
 * replay PID SECONDS: captures a process's samples, and then has the recorder work through them again and again, as
 * fast as it can. Prints the samples captured, and the samples replayed for each second of CPU time.
 */
#include "userspace/commands/command.h"
#include "userspace/recorder/recorder.h"
#include "userspace/session/sources.h"
#include "userspace/sources/bpf/capture.h"
#include "userspace/tools/record/outputs.h"

#include <time.h>

enum {
    REPLAYED_SAMPLES = 500000,
    SAMPLES_A_FLUSH = 100000
};

typedef VEC(struct buffer) record_runs;

static struct error *capture_all(struct sampler *sampler, struct recorder *recorder, uint64_t seconds,
                                 record_runs *runs)
{
    TRY(sampler->start(sampler));
    for (uint64_t end_ns = monotonic_ns() + seconds * NS_PER_SECOND; monotonic_ns() < end_ns; usleep(50000)) {
        for (struct batch *batch; (batch = sampler->take(sampler)); sampler->recycle(sampler, batch)) {
            struct buffer copy = {0};
            buffer_append(&copy, batch->records.bytes, batch->records.length);
            VEC_PUSH(runs, copy);
            recorder_add_batch(recorder, batch);
        }
    }
    sampler->stop(sampler);
    return recorder_flush(recorder);
}

/* The copy stands for the one out of the ring. */
static struct error *replay_all(struct recorder *recorder, const record_runs *runs)
{
    struct batch batch = {0};
    SCOPED_ERROR struct error *error = NULL;
    uint64_t captured = recorder->samples, flushed = captured;
    clock_t start = clock();
    while (!error && captured && recorder->samples < captured + REPLAYED_SAMPLES) {
        VEC_FOR_EACH (run, runs) {
            batch.records.length = 0;
            buffer_append(&batch.records, run->bytes, run->length);
            recorder_add_batch(recorder, &batch);
        }
        if (recorder->samples >= MIN(flushed + SAMPLES_A_FLUSH, captured + REPLAYED_SAMPLES)) {
            error = recorder_flush(recorder);
            flushed = recorder->samples;
        }
    }
    printf("%lu %.0f\n", captured, (double)(recorder->samples - captured) * CLOCKS_PER_SEC / (double)(clock() - start));
    buffer_deinit(&batch.records);
    return TAKE_POINTER(error);
}

static void destroy_sampler(struct sampler *sampler)
{
    sampler->destroy(sampler);
}

DEFINE_SCOPED(struct sampler, destroy_sampler)

static struct error *replay(pid_t pid, uint64_t seconds)
{
    const uint64_t period_ns = NS_PER_SECOND / PIPELINE_DEFAULT_HZ;
    struct invoker invoker = {0};
    SCOPED(outputs_deinit) struct outputs outputs = {0};
    TRY(outputs_add(&outputs, "replayed.data", NULL));
    TRY(outputs_open(&outputs, EVENT_CPU, &invoker));
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(&(struct symbolizer_options){0}, &symbolizer));
    SCOPED(file_table_destroy_scoped) struct file_table *files = file_table_create(symbolizer, &command_warnings);
    SCOPED(destroy_sampler_scoped) struct sampler *sampler = NULL;
    TRY(capture_create(
        &(struct capture_options){.target = &(struct target){.pids = {&pid, 1, 1}},
                                  .programs = {.period_ns = period_ns, .stack_bytes = SAMPLER_DEFAULT_STACK_BYTES}},
        files, &sampler));
    SCOPED(recorder_deinit) struct recorder recorder;
    recorder_init(&recorder, &(struct recorder_options){.sink = outputs_sink(&outputs),
                                                        .files = files,
                                                        .sampler = sampler,
                                                        .warnings = &command_warnings});
    TRY(sources_start(&(struct source_options){
        .sampling = &(struct sampling){0}, .target = &(struct target){.everything = false}, .recorder = &recorder}));
    recorder_begin_segment(&recorder,
                           &(struct recording_segment){.period = {period_ns}, .command = "", .host = "", .kernel = ""});
    SCOPED_VEC record_runs runs = {0};
    struct error *error = capture_all(sampler, &recorder, seconds, &runs) ?: replay_all(&recorder, &runs);
    VEC_FOR_EACH (run, &runs)
        buffer_deinit(run);
    return error;
}

int main(int argc, char **argv)
{
    symbolizer_serve_if_child(argc, argv);
    return argc == 3 ? command_finish(replay((pid_t)strtol(argv[1], NULL, 10), strtoull(argv[2], NULL, 10)))
                     : EXIT_USAGE;
}
