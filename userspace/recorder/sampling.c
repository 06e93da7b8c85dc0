#include "userspace/recorder/sampling.h"

#include "base/vec.h"

enum {
    /* For allocation alone, ticks only show which processes run. */
    DISCOVERY_HZ = 199
};

struct error *sampling_set_events(struct sampling *sampling, const char *what, const char *list)
{
    static const char *const names[] = {[EVENT_CPU] = "cpu", [EVENT_ALLOC] = "alloc", [EVENT_WALL] = "wall"};
    bool wanted[ARRAY_LENGTH(names)] = {false};
    SCOPED_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (char *word; (word = strsep(&rest, ","));) {
        bool first = word == copy;
        word += strspn(word, " ");
        size_t event = 0;
        while (event < ARRAY_LENGTH(names) && strcmp(word, names[event]) != 0)
            event++;
        if (event == ARRAY_LENGTH(names))
            return error_create(ERROR_USAGE, "%s takes cpu, alloc, wall or a list of them, not '%s'", what, word);
        wanted[event] = true;
        if (first)
            sampling->first_event = event;
    }
    sampling->without_cpu = !wanted[EVENT_CPU];
    sampling->alloc.bytes = wanted[EVENT_ALLOC];
    sampling->wall_hz = wanted[EVENT_WALL] ? PIPELINE_DEFAULT_WALL_HZ : 0;
    return NULL;
}

uint32_t sampling_frequency_hz(const struct sampling *sampling)
{
    bool few = sampling->without_cpu && !sampling->wall_hz;
    return sampling->frequency_hz ?: few ? DISCOVERY_HZ : PIPELINE_DEFAULT_HZ;
}
