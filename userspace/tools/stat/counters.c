#include "userspace/tools/stat/counters.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>

#define HARDWARE(name, event)                                                                                          \
    {                                                                                                                  \
        name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event                                                                \
    }
#define SOFTWARE(name, event)                                                                                          \
    {                                                                                                                  \
        name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event                                                                \
    }

static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
} named_events[] = {
    HARDWARE("cycles", CPU_CYCLES),
    HARDWARE("cpu-cycles", CPU_CYCLES),
    HARDWARE("instructions", INSTRUCTIONS),
    HARDWARE("cache-references", CACHE_REFERENCES),
    HARDWARE("cache-misses", CACHE_MISSES),
    HARDWARE("branches", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-misses", BRANCH_MISSES),
    HARDWARE("bus-cycles", BUS_CYCLES),
    HARDWARE("ref-cycles", REF_CPU_CYCLES),
    HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
    HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
    SOFTWARE("task-clock", TASK_CLOCK),
    SOFTWARE("cpu-clock", CPU_CLOCK),
    SOFTWARE("page-faults", PAGE_FAULTS),
    SOFTWARE("faults", PAGE_FAULTS),
    SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
    SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
    SOFTWARE("context-switches", CONTEXT_SWITCHES),
    SOFTWARE("cs", CONTEXT_SWITCHES),
    SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
    SOFTWARE("migrations", CPU_MIGRATIONS),
};

/* The indices are the kernel's numbers for the cache, the operation and the outcome. */
static bool find_cache_event(const char *name, struct perf_counter *counter)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
    static const char *const outcomes[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    for (size_t cache = 0; cache < ARRAY_LENGTH(caches); cache++) {
        size_t length = strlen(caches[cache]);
        if (strncasecmp(name, caches[cache], length) != 0 || name[length] != '-')
            continue;
        for (size_t i = 0; i < 2 * ARRAY_LENGTH(outcomes); i++) {
            if (!strcmp(name + length + 1, outcomes[i / 2][i % 2])) {
                counter->type = PERF_TYPE_HW_CACHE;
                counter->config = cache | (i / 2) << 8 | (i % 2) << 16;
                return true;
            }
        }
    }
    return false;
}

static bool find_event(const char *name, struct perf_counter *counter)
{
    for (size_t i = 0; i < ARRAY_LENGTH(named_events); i++) {
        if (!strcmp(name, named_events[i].name)) {
            counter->type = named_events[i].type;
            counter->config = named_events[i].config;
            return true;
        }
    }
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (digits < 1 || digits > 16 || name[1 + digits])
        return find_cache_event(name, counter);
    counter->type = PERF_TYPE_RAW;
    counter->config = strtoull(name + 1, NULL, 16);
    return true;
}

static struct error *add_counter(const char *name, counter_list *counters)
{
    const char *modifier = strchrnul(name, ':');
    SCOPED_FREE char *event = xstrndup(name, (size_t)(modifier - name));
    struct perf_counter counter = {
        .fd = -1, .user_only = !strcmp(modifier, ":u"), .kernel_only = !strcmp(modifier, ":k")};
    if (!find_event(event, &counter) || (*modifier && !counter.user_only && !counter.kernel_only))
        return error_create(ERROR_USAGE,
                            "no counter '%s'; use a name such as cycles, instructions:u, page-faults or "
                            "LLC-load-misses, or a raw code such as r01c2",
                            name);
    snprintf(counter.name, sizeof(counter.name), "%s", name);
    VEC_FOR_EACH (known, counters)
        if (!strcmp(known->name, name))
            return NULL;
    if (counters->count == COUNTERS_MAX)
        return error_create(ERROR_USAGE, "at most %d counters can be counted at once", COUNTERS_MAX);
    VEC_PUSH(counters, counter);
    return NULL;
}

struct error *counters_parse(const char *names, counter_list *counters)
{
    SCOPED_FREE char *copy = xstrdup(names);
    size_t count = counters->count;
    struct error *error = NULL;
    char *rest;
    for (char *name = strtok_r(copy, ", ", &rest); name && !error; name = strtok_r(NULL, ", ", &rest))
        error = add_counter(name, counters);
    if (error)
        counters->count = count;
    return error;
}

static bool is_software(const struct perf_counter *counter, uint64_t config, uint64_t other_config)
{
    return counter->type == PERF_TYPE_SOFTWARE && (counter->config == config || counter->config == other_config);
}

static bool is_clock(const struct perf_counter *counter)
{
    return is_software(counter, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_CPU_CLOCK);
}

static int open_event(const struct perf_counter *counter, pid_t pid, bool user_only)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = counter->type,
        .config = counter->config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = true,
        .enable_on_exec = true,
        .inherit = true,
        .exclude_user = counter->kernel_only,
        .exclude_kernel = user_only,
        .exclude_hv = user_only || counter->kernel_only,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

void counter_open(struct perf_counter *counter, pid_t pid)
{
    if (counter->absence)
        return;
    counter->fd = open_event(counter, pid, counter->user_only);
    /* Switches and migrations happen in the kernel, so outside it they would always read 0. */
    bool may_narrow = !counter->user_only && !counter->kernel_only &&
                      !is_software(counter, PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS);
    if (counter->fd < 0 && (errno == EACCES || errno == EPERM) && may_narrow &&
        (counter->fd = open_event(counter, pid, true)) >= 0) {
        size_t length = strlen(counter->name);
        counter->user_only = true;
        if (!is_clock(counter))
            snprintf(counter->name + length, sizeof(counter->name) - length, ":u");
    }
    if (counter->fd < 0)
        counter->absence = errno == EACCES || errno == EPERM ? "not permitted" : "not supported";
}

bool counter_scale(uint64_t count, uint64_t enabled_ns, uint64_t running_ns, double *value)
{
    if (!running_ns)
        return false;
    *value = round((double)count * fmax((double)enabled_ns / (double)running_ns, 1));
    return true;
}

bool counter_finish(struct perf_counter *counter, double *value)
{
    SCOPED_FD int fd = take_fd(&counter->fd);
    struct {
        uint64_t count, enabled_ns, running_ns;
    } reading;
    if (fd < 0)
        return false;
    if (read(fd, &reading, sizeof(reading)) != sizeof(reading) ||
        !counter_scale(reading.count, reading.enabled_ns, reading.running_ns, value)) {
        counter->missed = true;
        return false;
    }
    counter->scaled |= (double)reading.running_ns < 0.999 * (double)reading.enabled_ns;
    if (is_clock(counter))
        *value /= 1e6;
    return true;
}
