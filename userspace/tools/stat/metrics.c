#include "userspace/tools/stat/metrics.h"

#include "base/memory.h"
#include "userspace/tools/stat/results.h"

#include <ctype.h>

static const struct {
    const char *label, *name, *alias;
} principal_metrics[] = {
    {"system//wall_seconds", "wall time", "wall"},
    {"system//cpu_seconds", "cpu time", "cpu"},
    {"system//user_seconds", "user time", "user"},
    {"system//system_seconds", "system time", "system"},
    {"system//peak_memory_bytes", "peak memory", "memory"},
    {"rts//bytes allocated", "bytes allocated", "alloc"},
    {"rts//copied_bytes", "bytes copied", "copied"},
    {"rts//max_bytes_used", "max residency", "residency"},
    {"rts//num_GCs", "collections", "gcs"},
    {"rts//major_gcs", "major collections", "major-gcs"},
    {"rts//mut_cpu_seconds", "mutator time", "mutator"},
    {"rts//GC_cpu_seconds", "GC time", "gc"},
};

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) != 0 ? NULL : text + strlen(prefix);
}

static const char *without_phase(const char *metric)
{
    return after_prefix(metric, PHASE_RUN "//") ?: after_prefix(metric, PHASE_FAILED "//") ?: metric;
}

static enum metric_unit unit_of(const char *label)
{
    if (strstr(label, "_seconds"))
        return METRIC_SECONDS;
    if (strstr(label, "perf//task-clock") || strstr(label, "perf//cpu-clock"))
        return METRIC_MILLISECONDS;
    return strstr(label, "bytes") && !strstr(label, "megabytes") ? METRIC_BYTES : METRIC_COUNT;
}

struct metric_traits metric_traits(const char *metric)
{
    const char *label = without_phase(metric);
    struct metric_traits traits = {.name = label, .unit = unit_of(label)};
    traits.principal = !strstr(label, "rts//") && !strstr(label, "system//");
    traits.drifts = traits.unit == METRIC_SECONDS || strstr(label, "alloc_rate") || strstr(label, "productivity") ||
                    (strstr(label, "perf//") && !strstr(label, "instructions") && !strstr(label, "branches"));
    traits.repeats = strstr(label, "rts//bytes allocated") || strstr(label, "rts//allocated_bytes") ||
                     strstr(label, "cachegrind//Ir") || strstr(label, "cachegrind//instructions");
    traits.principal |= traits.repeats && !strstr(label, "allocated_bytes");
    for (size_t i = 0; i < ARRAY_LENGTH(principal_metrics); i++) {
        if (!strcmp(label, principal_metrics[i].label)) {
            traits.name = principal_metrics[i].name;
            traits.principal = true;
        }
    }
    return traits;
}

static int fold(char letter)
{
    return letter == '_' || letter == '-' ? ' ' : tolower((unsigned char)letter);
}

/* Case, the choice of space, dash or underscore, and a counter's ":u" do not matter. */
static bool same_words(const char *name, const char *word)
{
    while (*word && fold(*name) == fold(*word)) {
        name++;
        word++;
    }
    return !*word && (!*name || !strcmp(name, ":u"));
}

bool metric_matches(const char *metric, const char *word)
{
    for (size_t i = 0; i < ARRAY_LENGTH(principal_metrics); i++)
        if (!strcmp(without_phase(metric), principal_metrics[i].label) &&
            (same_words(principal_metrics[i].name, word) || same_words(principal_metrics[i].alias, word)))
            return true;
    for (const char *end; !same_words(metric, word); metric = end + 2)
        if (!(end = strstr(metric, "//")))
            return false;
    return true;
}
