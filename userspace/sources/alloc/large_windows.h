/*
 * Sampling one capability's large objects when they are too many to trap each. A window is a run of bytes in which all
 * are trapped, and it stands for the gap before it too. Gaps are measured in bytes and not in time, so code that
 * allocates quickly is met as often as its bytes deserve. docs/allocation.md has the limits.
 */
#pragma once

#include "bpf/alloc_protocol.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    WINDOW_OBJECTS = 512,
    WINDOW_MOST_OBJECTS = 2 * WINDOW_OBJECTS, /* the kernel switches the breakpoint off after so many */
};

/* Bytes are those of the capability's account. */
struct window_reading {
    uint64_t total;
    uint64_t large, extra, hits, after_large; /* as in struct capability_account */
    uint64_t cpu_ns;
    uint64_t earning_ns; /* the CPU time that pays for one trap */
    bool affordable;
    bool punctual; /* it comes no later than was asked for */
};

/* Zero it to start. */
struct large_windows {
    enum {
        WINDOWS_UNUSED,
        WINDOWS_GAP,
        WINDOWS_OPEN
    } state;
    struct window_reading start; /* of the gap or the window */
    uint64_t previous_total;
    uint64_t window_bytes, gap_bytes, due, planned_ns, retries;
    double bytes_per_ns;
    uint64_t owed;     /* bytes of gaps that no window has stood for */
    uint64_t withheld; /* from the samples of small objects, up to the start */
    uint64_t small;    /* the part of that which proved to be small objects, and is handed back during the next gap */
};

/* The probe has stopped counting. It last saw a large object every `bytes_per_object`. */
void large_windows_begin(struct large_windows *windows, const struct window_reading *now, uint64_t bytes_per_object);
/* The probe counts again. */
void large_windows_end(struct large_windows *windows, const struct window_reading *now);
/* In a gap: whether to set the breakpoint now. `random` lies between 0 and 1. */
bool large_windows_due(struct large_windows *windows, const struct window_reading *now, double random);
/* The total must have been read after the breakpoint was set, and the rest before. */
void large_windows_open(struct large_windows *windows, const struct window_reading *now);
bool large_windows_full(const struct large_windows *windows, const struct window_reading *now);
void large_windows_close(struct large_windows *windows, const struct window_reading *now, double random);
/* How soon the next reading is wanted. */
uint64_t large_windows_wait_ns(const struct large_windows *windows);
/* Fills in the fields that are about windows. */
void large_windows_order(const struct large_windows *windows, struct alloc_order *order);
