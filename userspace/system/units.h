/* Numbers, durations and sizes as people type and read them. `what` names the option in an error. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

uint64_t monotonic_ns(void);
uint64_t boottime_ns(void);
uint64_t realtime_ns(void);
uint64_t thread_cpu_ns(void);

MUST_CHECK struct error *units_parse_count(const char *what, const char *text, uint64_t least, uint64_t most,
                                           uint64_t *value);
/* "30", "1.5s", "250ms", "10m", "2h", "7d". A bare number is seconds. */
MUST_CHECK struct error *units_parse_duration(const char *what, const char *text, uint64_t *ns);
/* "4096", "64k", "1M", "2GiB", in powers of 1024. */
MUST_CHECK struct error *units_parse_bytes(const char *what, const char *text, uint64_t *bytes);
/* "3", "0.5" or "3%". `most` may be INFINITY. */
MUST_CHECK struct error *units_parse_percent(const char *what, const char *text, double most, double *percent);

/* Returned by value, so that a call can be a printf argument: units_bytes(n).text. */
struct units_text {
    char text[32];
};

struct units_text units_bytes(uint64_t bytes);
struct units_text units_duration(uint64_t ns);
/* "1,234,567" */
struct units_text units_count(uint64_t count);
/* "99.7%", rounded down, so that 100.0% means all. */
struct units_text units_share(uint64_t part, uint64_t whole);
