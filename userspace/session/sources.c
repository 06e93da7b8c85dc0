#include "userspace/session/sources.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/alloc/tracker.h"
#include "userspace/sources/cpu/cpu.h"
#include "userspace/sources/pause/pause.h"
#include "userspace/sources/vitals/vitals.h"
#include "userspace/sources/wall/wall.h"

static const struct source_kind *const kinds[] = {&wall_source, &pause_source, &alloc_source, &cpu_source,
                                                  &vitals_source};
_Static_assert(ARRAY_LENGTH(kinds) <= RECORDER_MAX_SOURCES, "each process has a slot for each source's state");

uint64_t sources_privileges(const struct sampling *sampling)
{
    uint64_t privileges = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (kinds[i]->privileges && kinds[i]->is_wanted(sampling))
            privileges |= kinds[i]->privileges(sampling);
    return privileges;
}

const char *sources_needing_bpf(const struct sampling *sampling)
{
    const char *option = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(kinds) && !option; i++)
        if (kinds[i]->needs_bpf && kinds[i]->is_wanted(sampling))
            option = kinds[i]->needs_bpf(sampling);
    return option;
}

bool sources_sample_idle_programs(const struct sampling *sampling)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (kinds[i]->samples_idle_programs && kinds[i]->is_wanted(sampling))
            return true;
    return false;
}

struct error *sources_start(const struct source_options *options)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        if (!kinds[i]->is_wanted(options->sampling))
            continue;
        struct event_source *source;
        TRY(kinds[i]->create(options, &source));
        recorder_add_source(options->recorder, source);
    }
    return NULL;
}
