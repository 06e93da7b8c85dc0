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

/*
 * Chrome pairs the two ends of slices across all tracks, so each is one complete event. It lies a nanosecond inside its
 * parent, or Perfetto would turn those that begin together upside down, and rounding would let neighbours overlap.
 */
static void close_down_to(struct trace_events *events, struct trace_track *track, size_t depth, uint64_t time_ns)
{
    for (; track->open.count > depth; track->open.count--) {
        struct trace_slice slice = track->open.items[track->open.count - 1];
        uint64_t margin_ns = track->open.count;
        if (time_ns - slice.start_ns <= 2 * margin_ns)
            continue;
        uint64_t ns = time_ns - slice.start_ns - 2 * margin_ns;
        begin_event(events, 'X', track->pid, track->tid, slice.start_ns + margin_ns, events->quoted.items[slice.name]);
        fprintf(events->out, ",\"dur\":%" PRIu64 ".%03u}", ns / 1000, (unsigned)(ns % 1000));
    }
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
    stretch.time_ns = MAX(stretch.time_ns, events->start_ns);
    if (stretch.time_ns <= track->latest_ns || (!track->open.count && stretch.time_ns < track->until_ns))
        return;
    if (stretch.time_ns - MIN(stretch.time_ns, stretch.slack_ns) > track->until_ns)
        close_down_to(events, track, 0, track->until_ns);
    size_t shared = 0;
    while (shared < MIN(depth, track->open.count) && names[shared] == track->open.items[shared].name)
        shared++;
    close_down_to(events, track, shared, stretch.time_ns);
    for (size_t i = shared; i < depth; i++)
        VEC_PUSH(&track->open, (struct trace_slice){stretch.time_ns, names[i]});
    track->latest_ns = stretch.time_ns;
    track->until_ns = stretch.time_ns + MIN(stretch.length_ns, UINT64_MAX - stretch.time_ns);
}
