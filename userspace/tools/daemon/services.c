#include "userspace/tools/daemon/services.h"

#include "userspace/profile/origin.h"
#include "userspace/system/units.h"

#include <math.h>

static const double bucket_seconds[] = {0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10};

enum level {
    LEVEL_PROCESSES,
    LEVEL_RESIDENT,
    LEVEL_HEAP,
    LEVEL_LIVE,
    LEVEL_CAPABILITIES,
    LEVEL_RUNNABLE,
    LEVEL_SPARKS,
    LEVEL_COUNT,
};

static const struct {
    const char *name, *help;
    bool unknown_if_zero;
} levels[LEVEL_COUNT] = {
    [LEVEL_PROCESSES] = {"processes", "The service's GHC programs that are running.", false},
    [LEVEL_RESIDENT] = {"resident_bytes", "Their resident memory.", true},
    [LEVEL_HEAP] = {"heap_bytes", "Their heaps, after the latest collection.", true},
    [LEVEL_LIVE] = {"live_bytes", "What survived the latest major collection.", true},
    [LEVEL_CAPABILITIES] = {"capabilities", "Their capabilities.", true},
    [LEVEL_RUNNABLE] = {"runnable_threads", "Threads that wait for a capability.", false},
    [LEVEL_SPARKS] = {"sparks", "Sparks that wait to be run.", false},
};

struct member {
    uint32_t pid;
    uint64_t read_ns;
    uint64_t levels[LEVEL_COUNT];
};

struct service {
    char *name;
    uint64_t read_ns;
    VEC(struct member) members;
    uint32_t generation_count;
    uint64_t collections[VITALS_MAX_GENERATIONS], collector_ns;
    VEC(uint64_t) busy_ns;
    uint64_t pauses, pause_ns, sync_ns, pauses_within[ARRAY_LENGTH(bucket_seconds)];
};

static void service_deinit(struct service *service)
{
    free(service->name);
    VEC_DEINIT(&service->members);
    VEC_DEINIT(&service->busy_ns);
}

void services_deinit(struct services *services)
{
    VEC_FOR_EACH (service, &services->list)
        service_deinit(service);
    VEC_DEINIT(&services->list);
}

/* NULL past the limit. */
static struct service *service_of(struct services *services, const struct recording_process *process)
{
    const char *start;
    size_t length = origin_service(process->cgroup, &start);
    SCOPED_FREE char *name = length ? xstrndup(start, length) : xstrdup(*process->name ? process->name : "unknown");
    VEC_FOR_EACH (service, &services->list)
        if (!strcmp(service->name, name))
            return service;
    if (services->list.count == SERVICES_MAX)
        return NULL;
    VEC_PUSH(&services->list, (struct service){.name = TAKE_POINTER(name)});
    return &services->list.items[services->list.count - 1];
}

static void set_member(struct service *service, const struct recording_process *process,
                       const struct recording_vitals *vitals)
{
    for (size_t i = service->members.count; i--;)
        if (service->members.items[i].pid == process->pid)
            service->members.items[i] = service->members.items[--service->members.count];
    /* The reading that a process gives as it ends has no resident size. */
    if (vitals->resident_bytes)
        VEC_PUSH(&service->members, (struct member){.pid = process->pid,
                                                    .read_ns = vitals->time_ns,
                                                    .levels = {[LEVEL_PROCESSES] = 1,
                                                               [LEVEL_RESIDENT] = vitals->resident_bytes,
                                                               [LEVEL_HEAP] = vitals->heap_bytes,
                                                               [LEVEL_LIVE] = vitals->major_live_bytes,
                                                               [LEVEL_CAPABILITIES] = vitals->capability_count,
                                                               [LEVEL_RUNNABLE] = vitals->runnable_threads,
                                                               [LEVEL_SPARKS] = vitals->sparks}});
}

static void add_vitals(struct service *service, const struct recording_vitals *vitals)
{
    service->read_ns = vitals->time_ns;
    service->generation_count = MAX(service->generation_count, vitals->generation_count);
    for (uint32_t i = 0; i < vitals->generation_count; i++)
        service->collections[i] += vitals->collections[i];
    service->collector_ns += vitals->collector_ns;
    if (service->busy_ns.count < vitals->capability_count)
        VEC_RESIZE(&service->busy_ns, vitals->capability_count);
    for (uint32_t i = 0; i < vitals->capability_count; i++)
        service->busy_ns.items[i] += vitals->busy_ns[i];
}

static void add_pause(struct service *service, const struct recording_pause *pause)
{
    service->read_ns = MAX(service->read_ns, pause->time_ns);
    service->pauses++;
    service->pause_ns += pause->pause_ns;
    service->sync_ns += pause->sync_ns;
    for (size_t i = 0; i < ARRAY_LENGTH(bucket_seconds); i++)
        service->pauses_within[i] += (double)pause->pause_ns / NS_PER_SECOND <= bucket_seconds[i];
}

/* The clock may have been stepped either way. */
static bool is_older(uint64_t time_ns, uint64_t now_ns, uint64_t seconds)
{
    return (uint64_t)llabs((int64_t)(now_ns - time_ns)) > seconds * NS_PER_SECOND;
}

static void forget_old(struct services *services, uint64_t now_ns)
{
    for (size_t i = services->list.count; i--;) {
        struct service *service = &services->list.items[i];
        for (size_t j = service->members.count; j--;)
            if (is_older(service->members.items[j].read_ns, now_ns, SERVICES_SILENT_SECONDS))
                service->members.items[j] = service->members.items[--service->members.count];
        if (is_older(service->read_ns, now_ns, SERVICES_KEPT_SECONDS)) {
            service_deinit(service);
            *service = services->list.items[--services->list.count];
        }
    }
}

void services_update(struct services *services, const struct profile *profile)
{
    pthread_mutex_lock(&services->lock);
    VEC_FOR_EACH (vitals, &profile->vitals) {
        const struct recording_process *process = &profile->processes.items[vitals->process];
        struct service *service = service_of(services, process);
        if (!service)
            continue;
        set_member(service, process, vitals);
        add_vitals(service, vitals);
    }
    VEC_FOR_EACH (pause, &profile->pauses) {
        struct service *service = service_of(services, &profile->processes.items[pause->process]);
        if (service)
            add_pause(service, pause);
    }
    services->has_pauses = profile->period[EVENT_PAUSE];
    forget_old(services, profile->end_ns);
    pthread_mutex_unlock(&services->lock);
}

static void print_head(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP ghcprof_ghc_%s %s\n# TYPE ghcprof_ghc_%s %s\n", name, help, name, type);
}

/* `key` may be NULL. */
static void print_value(FILE *out, const char *name, const struct service *service, const char *key, double label,
                        double value)
{
    fprintf(out, "ghcprof_ghc_%s{service_name=\"", name);
    for (const char *at = service->name; *at; at++)
        fprintf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    if (key && isinf(label))
        fprintf(out, "\",%s=\"+Inf", key);
    else if (key)
        fprintf(out, "\",%s=\"%g", key, label);
    fprintf(out, "\"} %.15g\n", value);
}

static double seconds_of(uint64_t ns)
{
    return (double)ns / NS_PER_SECOND;
}

static void print_levels(const struct services *services, FILE *out)
{
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        print_head(out, levels[level].name, "gauge", levels[level].help);
        VEC_FOR_EACH (service, &services->list) {
            uint64_t sum = 0;
            VEC_FOR_EACH (member, &service->members)
                sum += member->levels[level];
            if (sum || !levels[level].unknown_if_zero)
                print_value(out, levels[level].name, service, NULL, 0, (double)sum);
        }
    }
}

static void print_counters(const struct services *services, FILE *out)
{
    print_head(out, "collections_total", "counter", "Collections, by the oldest generation that they collected.");
    VEC_FOR_EACH (service, &services->list)
        for (uint32_t i = 0; i < service->generation_count; i++)
            print_value(out, "collections_total", service, "generation", i, (double)service->collections[i]);
    print_head(out, "collector_seconds_total", "counter", "CPU time in the collector, by the samples.");
    VEC_FOR_EACH (service, &services->list)
        print_value(out, "collector_seconds_total", service, NULL, 0, seconds_of(service->collector_ns));
    print_head(out, "busy_seconds_total", "counter", "CPU time of the threads on each capability, by the samples.");
    VEC_FOR_EACH (service, &services->list)
        for (uint32_t i = 0; i < service->busy_ns.count; i++)
            print_value(out, "busy_seconds_total", service, "capability", i, seconds_of(service->busy_ns.items[i]));
}

static void print_pauses(const struct services *services, FILE *out)
{
    print_head(out, "pause_seconds", "histogram", "How long each collection stopped its program.");
    VEC_FOR_EACH (service, &services->list) {
        for (size_t i = 0; i < ARRAY_LENGTH(bucket_seconds); i++)
            print_value(out, "pause_seconds_bucket", service, "le", bucket_seconds[i],
                        (double)service->pauses_within[i]);
        print_value(out, "pause_seconds_bucket", service, "le", INFINITY, (double)service->pauses);
        print_value(out, "pause_seconds_sum", service, NULL, 0, seconds_of(service->pause_ns));
        print_value(out, "pause_seconds_count", service, NULL, 0, (double)service->pauses);
    }
    print_head(out, "sync_seconds_total", "counter", "The part of the pauses that was the wait for the last thread.");
    VEC_FOR_EACH (service, &services->list)
        print_value(out, "sync_seconds_total", service, NULL, 0, seconds_of(service->sync_ns));
}

void services_print(struct services *services, FILE *out)
{
    pthread_mutex_lock(&services->lock);
    if (services->list.count) {
        print_levels(services, out);
        print_counters(services, out);
    }
    if (services->list.count && services->has_pauses)
        print_pauses(services, out);
    pthread_mutex_unlock(&services->lock);
}
