#include "userspace/formats/trace_events.h"

#include <inttypes.h>

void trace_events_init(struct trace_events *events, FILE *out, uint64_t start_ns)
{
    *events = (struct trace_events){.out = out, .start_ns = start_ns};
    fputs("{\"displayTimeUnit\":\"ms\",\"otherData\":{\"exporter\":\"ghcprof@" GHCPROF_VERSION "\"},\"traceEvents\":[",
          out);
}

void trace_events_finish(struct trace_events *events)
{
    fputs("\n]}\n", events->out);
    VEC_FOR_EACH (text, &events->quoted)
        free(*text);
    VEC_DEINIT(&events->quoted);
    strings_deinit(&events->names);
}

uint32_t trace_name(struct trace_events *events, const char *text)
{
    uint32_t id = strings_intern(&events->names, text);
    if (id >= events->quoted.count)
        VEC_RESIZE(&events->quoted, id + 1);
    if (!events->quoted.items[id]) {
        json_t *value = json_string(text);
        events->quoted.items[id] = json_dumps(value, JSON_ENCODE_ANY) ?: xstrdup("\"[unknown]\"");
        json_decref(value);
    }
    return id;
}

static const char *quoted(struct trace_events *events, const char *text)
{
    uint32_t id = trace_name(events, text);
    return events->quoted.items[id];
}

/* Leaves the object open. */
static void begin_event(struct trace_events *events, char phase, uint32_t pid, uint32_t tid, uint64_t time_ns,
                        const char *quoted_name)
{
    uint64_t ns = time_ns - MIN(time_ns, events->start_ns);
    fprintf(events->out, "%s\n{\"ph\":\"%c\",\"cat\":\"%s\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64 ".%03u,\"name\":%s",
            events->started ? "," : "", phase, phase == 'M' ? "__metadata" : "ghc", pid, tid, ns / 1000,
            (unsigned)(ns % 1000), quoted_name);
    events->started = true;
}

static void describe(struct trace_events *events, uint32_t pid, uint32_t tid, const char *name, uint64_t rank)
{
    begin_event(events, 'M', pid, tid, 0, tid ? "\"thread_name\"" : "\"process_name\"");
    fprintf(events->out, ",\"args\":{\"name\":%s}}", quoted(events, name));
    begin_event(events, 'M', pid, tid, 0, tid ? "\"thread_sort_index\"" : "\"process_sort_index\"");
    fprintf(events->out, ",\"args\":{\"sort_index\":%" PRIu64 "}}", rank);
}

void trace_describe_process(struct trace_events *events, uint32_t pid, const char *name, uint64_t rank)
{
    describe(events, pid, 0, name, rank);
}

void trace_describe_track(struct trace_events *events, const struct trace_track *track, const char *name, uint64_t rank)
{
    describe(events, track->pid, track->tid, name, rank);
}

void trace_put_counter(struct trace_events *events, uint32_t pid, uint64_t time_ns, const char *name, const char *unit,
                       double value)
{
    begin_event(events, 'C', pid, 0, time_ns, quoted(events, name));
    fprintf(events->out, ",\"args\":{%s:%.15g}}", quoted(events, unit), value);
}

/* Readers cannot tell which of two complete events of one length is the outer, so each slice has two ends. */
static void put_edge(struct trace_events *events, const struct trace_track *track, char phase, uint64_t time_ns,
                     uint32_t name)
{
    begin_event(events, phase, track->pid, track->tid, time_ns, events->quoted.items[name]);
    fputc('}', events->out);
}

static void close_down_to(struct trace_events *events, struct trace_track *track, size_t depth, uint64_t time_ns)
{
    while (track->open.count > depth)
        put_edge(events, track, 'E', time_ns, track->open.items[--track->open.count]);
}

void trace_track_close(struct trace_events *events, struct trace_track *track)
{
    close_down_to(events, track, 0, track->until_ns);
    VEC_DEINIT(&track->open);
    track->open = (__typeof__(track->open)){0};
}

void trace_track_add(struct trace_events *events, struct trace_track *track, struct trace_stretch stretch,
                     const uint32_t *names, size_t depth)
{
    if (stretch.time_ns <= track->latest_ns || (!track->open.count && stretch.time_ns < track->until_ns))
        return;
    if (stretch.time_ns - MIN(stretch.time_ns, stretch.slack_ns) > track->until_ns)
        close_down_to(events, track, 0, track->until_ns);
    size_t shared = 0;
    while (shared < MIN(depth, track->open.count) && names[shared] == track->open.items[shared])
        shared++;
    close_down_to(events, track, shared, stretch.time_ns);
    for (size_t i = shared; i < depth; i++) {
        put_edge(events, track, 'B', stretch.time_ns, names[i]);
        VEC_PUSH(&track->open, names[i]);
    }
    track->latest_ns = stretch.time_ns;
    track->until_ns = stretch.time_ns + MIN(stretch.length_ns, UINT64_MAX - stretch.time_ns);
}
