/* The events: what a sample's weight can measure. Options, tables and exports all take their words from this list. */
#pragma once

#include <stdbool.h>

enum event_unit {
    IN_NANOSECONDS,
    IN_BYTES,
    IN_CALLS,
};

struct event_kind {
    const char *key;    /* promised: it appears in options and in JSON */
    const char *phrase; /* for people */
    enum event_unit unit;
    const char *pprof_type, *pprof_period_type;
    const char *series; /* its name on a Pyroscope server */
};

/* An event's number is its place here, and is stored in recordings: append, never reorder. */
#define FOR_EACH_EVENT(EVENT)                                                                                          \
    EVENT(EVENT_CPU, "cpu", "CPU time", IN_NANOSECONDS, "cpu", "cpu", "process_cpu")                                   \
    EVENT(EVENT_ALLOC, "alloc", "bytes allocated", IN_BYTES, "alloc_space", "space", "memory")                         \
    EVENT(EVENT_WALL, "wall", "wall-clock time", IN_NANOSECONDS, "wall", "wall", "wall")                               \
    EVENT(EVENT_CALLS, "calls", "calls", IN_CALLS, "calls", "calls", "calls")                                          \
    EVENT(EVENT_LIVE, "live", "live bytes", IN_BYTES, "inuse_space", "space", "memory")                                \
    EVENT(EVENT_PAUSE, "pause", "time paused", IN_NANOSECONDS, "pause", "pause", "pause")

#define EVENT_NUMBER(number, ...) number,
enum event {
    FOR_EACH_EVENT(EVENT_NUMBER) EVENT_COUNT
};

extern const struct event_kind event_kinds[EVENT_COUNT];

static inline bool event_measures_time(enum event event)
{
    return event_kinds[event].unit == IN_NANOSECONDS;
}

/* The others are counted exactly: they have no rate, no error, and are not chosen with -e when recording. */
static inline bool event_is_sampled(enum event event)
{
    return event_kinds[event].unit != IN_CALLS && event != EVENT_LIVE;
}
