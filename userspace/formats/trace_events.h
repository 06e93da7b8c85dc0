/* Writes the Trace Event format, as a stream. Times are since 1970, and are written from `start_ns`. */
#pragma once

#include "base/strings.h"
#include "userspace/formats/json.h"

struct trace_events {
    FILE *out;
    uint64_t start_ns;
    bool started;
    struct strings names;
    VEC(char *) quoted; /* by a name's id */
};

struct trace_slice {
    uint64_t start_ns;
    uint32_t name;
};

/* A row of the timeline. Readers take it for a thread. */
struct trace_track {
    uint32_t pid, tid;
    VEC(struct trace_slice) open; /* the names of the slices that have begun, outermost first */
    uint64_t latest_ns, until_ns; /* of what was last added */
};

void trace_events_init(struct trace_events *events, FILE *out, uint64_t start_ns);
/* Ends the document. */
void trace_events_finish(struct trace_events *events);
uint32_t trace_name(struct trace_events *events, const char *text);

/* Lower ranks come first. */
void trace_describe_process(struct trace_events *events, uint32_t pid, const char *name, uint64_t rank);
void trace_describe_track(struct trace_events *events, const struct trace_track *track, const char *name,
                          uint64_t rank);
/* Readers call its track "NAME UNIT". */
void trace_put_counter(struct trace_events *events, uint32_t pid, uint64_t time_ns, const char *name, const char *unit,
                       double value);

struct trace_stretch {
    uint64_t time_ns, length_ns;
    uint64_t slack_ns; /* a gap up to this long before it is taken to belong to the previous one */
};

/* Nested slices, outermost first, in the order of time. Those that it shares with the previous call carry on. */
void trace_track_add(struct trace_events *events, struct trace_track *track, struct trace_stretch stretch,
                     const uint32_t *names, size_t depth);
/* Ends the slices that are open. The track can then be dropped, or used further. */
void trace_track_close(struct trace_events *events, struct trace_track *track);
