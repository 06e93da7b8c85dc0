#include "userspace/sources/cpu/cpu.h"

#include "userspace/recorder/recorder.h"

static void see_tick(struct event_source *source, const struct walked_snapshot *tick)
{
    struct recording_sample sample = tick->sample;
    recorder_add_sample(source->recorder, tick->process, &tick->stack->frames, &sample);
}

static void destroy(struct event_source *source)
{
    free(source);
}

static bool is_wanted(const struct sampling *sampling)
{
    return sampling_wants(sampling, EVENT_CPU);
}

static struct error *create(const struct source_options *options, struct event_source **source)
{
    *source = xmalloc(sizeof(**source));
    **source = (struct event_source){
        .see_tick = see_tick, .destroy = destroy, .period[EVENT_CPU] = sampling_period_ns(options->sampling)};
    return NULL;
}

const struct source_kind cpu_source = {.is_wanted = is_wanted, .create = create};
