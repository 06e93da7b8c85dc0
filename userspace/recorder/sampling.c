#include "userspace/recorder/sampling.h"

#include "base/buffer.h"
#include "base/vec.h"
#include "userspace/system/units.h"

static struct error *find_event(const char *what, const char *word, enum event *found)
{
    SCOPED_BUFFER struct buffer choices = {0};
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (!event_is_sampled(event))
            continue;
        *found = event;
        if (!strcmp(word, event_kinds[event].key))
            return NULL;
        buffer_printf(&choices, "%s%s", choices.length ? ", " : "", event_kinds[event].key);
    }
    return error_create(ERROR_USAGE, "%s takes %s or a list of them, not '%s'", what, choices.bytes, word);
}

struct error *sampling_set_events(struct sampling *sampling, const char *what, const char *list)
{
    uint32_t events = 0;
    SCOPED_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (char *word; (word = strsep(&rest, ","));) {
        enum event event;
        TRY(find_event(what, word + strspn(word, " "), &event));
        if (!events)
            sampling->first_event = event;
        events |= 1U << event;
    }
    sampling->events = events;
    sampling->alloc.bytes = sampling_wants(sampling, EVENT_ALLOC);
    sampling->alloc.pauses = sampling_wants(sampling, EVENT_PAUSE);
    sampling->wall_hz = sampling_wants(sampling, EVENT_WALL) ? PIPELINE_DEFAULT_WALL_HZ : 0;
    return NULL;
}

static const char *const sampler_names[] = {[SAMPLER_ANY] = "", [SAMPLER_BPF] = "bpf", [SAMPLER_PTRACE] = "ptrace"};

struct error *sampling_set_sampler(struct sampling *sampling, const char *word)
{
    for (sampling->sampler = SAMPLER_BPF; sampling->sampler <= SAMPLER_PTRACE; sampling->sampler++)
        if (!strcmp(word, sampler_names[sampling->sampler]))
            return NULL;
    return error_create(ERROR_USAGE, "--sampler takes bpf or ptrace, not '%s'", word);
}

const char *sampling_sampler_name(const struct sampling *sampling)
{
    return sampler_names[sampling->sampler];
}

bool sampling_wants(const struct sampling *sampling, enum event event)
{
    return sampling->events ? sampling->events >> event & 1 : event == EVENT_CPU;
}

uint32_t sampling_frequency_hz(const struct sampling *sampling)
{
    if (sampling->frequency_hz)
        return sampling->frequency_hz;
    if (sampling->events == 1U << EVENT_PAUSE)
        return PIPELINE_DEFAULT_PAUSE_HZ;
    if (sampling->sampler == SAMPLER_PTRACE)
        return PIPELINE_DEFAULT_PTRACE_HZ;
    return sampling->events == 1U << EVENT_ALLOC ? PIPELINE_DEFAULT_ALLOC_HZ : PIPELINE_DEFAULT_HZ;
}

uint64_t sampling_period_ns(const struct sampling *sampling)
{
    return NS_PER_SECOND / sampling_frequency_hz(sampling);
}

uint32_t sampling_stack_bytes(const struct sampling *sampling)
{
    return sampling->stack_bytes ?: SAMPLER_DEFAULT_STACK_BYTES;
}
