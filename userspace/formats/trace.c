#include "userspace/formats/trace.h"

#include "userspace/formats/trace_events.h"
#include "userspace/model/build_keys.h"
#include "userspace/profile/pause_culprits.h"
#include "userspace/profile/vital_signs.h"

#include <inttypes.h>

enum {
    MAX_DEPTH = 48,
    FIRST_SPARE_PID = 1 << 22, /* the kernel gives out none from here on */
    SLACK_PERIODS = 2,         /* samples come at uneven times */
};

/* In the order in which they are shown. */
enum track_kind {
    TRACK_COLLECTIONS,
    TRACK_CAPABILITY,
    TRACK_MODULE,
    TRACK_THREAD,
    TRACK_OS_THREAD,
};

struct trace {
    const struct profile *profile;
    const struct query *query;
    struct trace_events events;
    uint32_t *pids; /* by process; 0 until it has been described */
    struct map last_with_pid, track_numbers;
    VEC(struct trace_track) tracks;
    uint32_t module_key, phase_key, declaration_key;
};

/* An exec keeps the PID, and readers would merge the two programs. The last has the real number. */
static uint32_t pid_of(struct trace *trace, uint32_t id)
{
    const struct recording_process *process = &trace->profile->processes.items[id];
    if (!trace->pids[id]) {
        bool real =
            process->pid && process->pid < FIRST_SPARE_PID && *map_find(&trace->last_with_pid, process->pid) == id;
        trace->pids[id] = real ? process->pid : FIRST_SPARE_PID + id;
        const char *name =
            trace->query->show_arguments && *process->command_line ? process->command_line : process->name;
        trace_describe_process(&trace->events, trace->pids[id], name, id);
    }
    return trace->pids[id];
}

/* `number` tells it from the others of its kind. The track lasts until the next call. */
static struct trace_track *track_of(struct trace *trace, uint32_t process, enum track_kind kind, uint64_t number)
{
    uint64_t key[] = {process, kind, number};
    uint64_t *index = map_upsert(&trace->track_numbers, strings_hash(key, sizeof(key)), NULL);
    if (*index)
        return &trace->tracks.items[*index - 1];
    /* Some readers order tracks by this number, and take it to be unique among all processes. */
    uint32_t tid = ((uint32_t)kind + 1) * 100000000 + (uint32_t)trace->tracks.count;
    VEC_PUSH(&trace->tracks, (struct trace_track){.pid = pid_of(trace, process), .tid = tid});
    *index = trace->tracks.count;
    static const char *const words[] = {
        [TRACK_CAPABILITY] = "capability", [TRACK_THREAD] = "thread", [TRACK_OS_THREAD] = "OS thread"};
    SCOPED_FREE char *name = kind == TRACK_COLLECTIONS ? xstrdup("collections")
                             : kind == TRACK_MODULE    ? xstrdup(strings_text(&trace->events.names, (uint32_t)number))
                                                       : xasprintf("%s %" PRIu64, words[kind], number);
    struct trace_track *track = &trace->tracks.items[*index - 1];
    trace_describe_track(&trace->events, track, name, kind == TRACK_CAPABILITY ? 1 + number : tid);
    return track;
}

/* A wall-clock sample of one thread in a crowd weighs as much as all that it stands for. */
static struct trace_stretch stretch_of(const struct trace *trace, const struct profile_sample *sample)
{
    uint64_t period = trace->profile->period[sample->event];
    return (struct trace_stretch){sample->time_ns, sample->event == EVENT_CPU ? sample->weight : period,
                                  SLACK_PERIODS * period};
}

static size_t add_tag(struct trace *trace, const struct profile_sample *sample, uint32_t key, uint32_t *names,
                      size_t depth)
{
    const char *value = profile_tag(trace->profile, sample, key);
    if (*value)
        names[depth++] = trace_name(&trace->events, value);
    return depth;
}

/* What ran on it: the collector, a module's compilation, or a thread by its label or number. */
static void add_to_capability(struct trace *trace, const struct profile_sample *sample)
{
    const char *capability = profile_tag(trace->profile, sample, SAMPLE_KEY_CAPABILITY);
    if (!*capability)
        return;
    uint32_t names[2];
    size_t depth = add_tag(trace, sample, trace->module_key, names, 0);
    if (!depth)
        depth = add_tag(trace, sample, SAMPLE_KEY_LABEL, names, 0);
    char thread[32];
    snprintf(thread, sizeof(thread), "thread %" PRIu64, sample->thread);
    if (sample->activity == ACTIVITY_GC)
        names[depth++] = trace_name(&trace->events, "[gc]");
    else if (!depth)
        names[depth++] = trace_name(&trace->events, sample->thread ? thread : "[rts]");
    trace_track_add(&trace->events, track_of(trace, sample->process, TRACK_CAPABILITY, strtoul(capability, NULL, 10)),
                    stretch_of(trace, sample), names, depth);
}

/* The compiler's own functions would bury what it works on. False for a sample of anything else. */
static bool add_to_module(struct trace *trace, const struct profile_sample *sample)
{
    uint32_t names[3];
    size_t depth = add_tag(trace, sample, trace->module_key, names, 0);
    bool has_module = depth;
    depth = add_tag(trace, sample, trace->phase_key, names, depth);
    if (!depth)
        return false;
    depth = add_tag(trace, sample, trace->declaration_key, names, depth);
    struct trace_track *track = has_module ? track_of(trace, sample->process, TRACK_MODULE, names[0])
                                           : track_of(trace, sample->process, TRACK_OS_THREAD, sample->os_thread);
    trace_track_add(&trace->events, track, stretch_of(trace, sample), names, depth);
    return true;
}

/* Its label, and under that its stack. Of a deep one, the outer frames and the leaf. */
static void add_to_thread(struct trace *trace, struct view *view, const struct profile_sample *sample)
{
    uint32_t names[MAX_DEPTH];
    size_t depth = add_tag(trace, sample, SAMPLE_KEY_LABEL, names, 0);
    struct view_stack stack = view_stack(view, sample);
    for (uint32_t i = 0; i < stack.depth; i++) {
        const struct view_frame *frame = &view->frames.items[stack.frames[i]];
        if (frame->role != FRAME_PROCESS && (depth < MAX_DEPTH - 1 || i + 1 == stack.depth))
            names[depth++] = trace_name(&trace->events, frame->name);
    }
    struct trace_track *track = sample->thread ? track_of(trace, sample->process, TRACK_THREAD, sample->thread)
                                               : track_of(trace, sample->process, TRACK_OS_THREAD, sample->os_thread);
    trace_track_add(&trace->events, track, stretch_of(trace, sample), names, depth);
}

static void add_samples(struct trace *trace, enum event event, bool with_threads)
{
    struct query query = *trace->query;
    query.has_event = query.fold_recursion = true;
    query.event = event;
    SCOPED(view_destroy_scoped) struct view *view = view_create(trace->profile, &query);
    bool shows_work = event == EVENT_CPU && query.by == UNIT_FUNCTION && !query.raw && !query_filters_stacks(&query);
    for (size_t i = 0; i < view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(view, i);
        if (sample->activity == ACTIVITY_UNSAMPLED)
            continue;
        if (event == EVENT_CPU)
            add_to_capability(trace, sample);
        bool on_capability =
            sample->activity == ACTIVITY_GC && *profile_tag(trace->profile, sample, SAMPLE_KEY_CAPABILITY);
        if (with_threads && !(shows_work && add_to_module(trace, sample)) && (sample->thread || !on_capability))
            add_to_thread(trace, view, sample);
    }
}

static void add_pause(struct trace *trace, const struct recording_pause *pause, const char *culprit)
{
    SCOPED_FREE char *collection = pause->generation == RECORDING_NONE
                                       ? xstrdup("pause")
                                       : xasprintf("pause for generation %u", pause->generation);
    SCOPED_FREE char *waiting = xasprintf("waiting for %s", culprit ?: "the other threads");
    uint32_t names[] = {trace_name(&trace->events, collection), trace_name(&trace->events, waiting)};
    struct trace_track *track = track_of(trace, pause->process, TRACK_COLLECTIONS, 0);
    if (pause->sync_ns)
        trace_track_add(&trace->events, track, (struct trace_stretch){pause->time_ns, pause->sync_ns, 0}, names, 2);
    if (pause->pause_ns > pause->sync_ns)
        trace_track_add(&trace->events, track,
                        (struct trace_stretch){pause->time_ns + pause->sync_ns, pause->pause_ns - pause->sync_ns, 0},
                        names, 1);
    trace_track_close(&trace->events, track);
}

static void add_pauses(struct trace *trace, struct time_range range)
{
    SCOPED(pause_culprits_deinit) struct pause_culprits culprits;
    pause_culprits_init(&culprits, trace->profile, trace->query);
    VEC_FOR_EACH (pause, &trace->profile->pauses)
        if (vital_signs_selects(trace->profile, trace->query, range, pause->process, pause->time_ns))
            add_pause(trace, pause, pause_culprit(&culprits, pause));
}

/* A counter keeps its value until the next, so a rate stands at the start of its interval, and a size at the end. */
static void add_vitals(struct trace *trace, const struct recording_vitals *vitals)
{
    struct trace_events *events = &trace->events;
    uint32_t pid = pid_of(trace, vitals->process);
    uint64_t end_ns = vitals->time_ns, start_ns = end_ns - vitals->interval_ns;
    const struct {
        const char *name;
        uint64_t bytes;
    } sizes[] = {
        {"resident", vitals->resident_bytes}, {"heap", vitals->heap_bytes}, {"live", vitals->major_live_bytes}};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        if (sizes[i].bytes)
            trace_put_counter(events, pid, end_ns, sizes[i].name, "bytes", (double)sizes[i].bytes);
    if (vitals->capability_count && vitals->resident_bytes) {
        trace_put_counter(events, pid, end_ns, "runnable", "threads", (double)vitals->runnable_threads);
        trace_put_counter(events, pid, end_ns, "waiting", "sparks", (double)vitals->sparks);
    }
    if (!vitals->interval_ns)
        return;
    double busy_ns = 0, interval_ns = (double)vitals->interval_ns;
    for (uint32_t i = 0; i < vitals->capability_count; i++)
        busy_ns += MIN((double)vitals->busy_ns[i], interval_ns);
    if (vitals->capability_count)
        trace_put_counter(events, pid, start_ns, "busy", "capabilities", busy_ns / interval_ns);
    for (uint32_t i = 0; i < vitals->generation_count; i++) {
        char name[32];
        snprintf(name, sizeof(name), "generation %u", i);
        trace_put_counter(events, pid, start_ns, name, "collections a second",
                          (double)vitals->collections[i] * 1e9 / interval_ns);
    }
}

struct error *trace_render(const struct profile *profile, const struct query *query, FILE *out)
{
    enum event event = query_event(query, profile);
    if (profile->folded || event == EVENT_LIVE)
        return error_create(ERROR_FAILURE, "%s has no times to draw; make the trace of what 'ghcprof record' wrote",
                            profile->folded ? "a folded file" : "a snapshot of a heap");
    SCOPED_FREE uint32_t *pids = xcalloc(profile->processes.count + 1, sizeof(*pids));
    struct trace trace = {.profile = profile,
                          .query = query,
                          .pids = pids,
                          .module_key = profile_find_key(profile, TAG_COMPILED_MODULE),
                          .phase_key = profile_find_key(profile, TAG_PHASE),
                          .declaration_key = profile_find_key(profile, TAG_DECLARATION)};
    for (size_t id = 0; id < profile->processes.count; id++)
        *map_upsert(&trace.last_with_pid, profile->processes.items[id].pid, NULL) = id;
    struct time_range range = query_time_range(query, profile);
    trace_events_init(&trace.events, out, profile->start_ns);
    add_pauses(&trace, range);
    add_samples(&trace, EVENT_CPU, event != EVENT_WALL);
    if (event == EVENT_WALL)
        add_samples(&trace, EVENT_WALL, true);
    VEC_FOR_EACH (track, &trace.tracks)
        trace_track_close(&trace.events, track);
    VEC_FOR_EACH (vitals, &profile->vitals)
        if (vital_signs_selects(profile, query, range, vitals->process, vitals->time_ns))
            add_vitals(&trace, vitals);
    trace_events_finish(&trace.events);
    VEC_DEINIT(&trace.tracks);
    map_deinit(&trace.last_with_pid);
    map_deinit(&trace.track_numbers);
    return NULL;
}
