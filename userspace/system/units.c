#include "userspace/system/units.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct unit_suffix {
    const char *suffix;
    double scale;
};

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

uint64_t thread_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t boottime_ns(void)
{
    return clock_ns(CLOCK_BOOTTIME);
}

uint64_t realtime_ns(void)
{
    return clock_ns(CLOCK_REALTIME);
}

struct error *units_parse_count(const char *what, const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *value < least || *value > most)
        return error_create(ERROR_USAGE, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", what,
                            least, most, text);
    return NULL;
}

static bool parse_scaled(const char *text, const struct unit_suffix *units, size_t unit_count, uint64_t *value)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || (size_t)(end - text) > strspn(text, "0123456789."))
        return false;
    for (size_t i = 0; i < unit_count; i++) {
        if (!strcasecmp(end, units[i].suffix) && number * units[i].scale < 9e18) {
            *value = (uint64_t)__builtin_llround(number * units[i].scale);
            return true;
        }
    }
    return false;
}

struct error *units_parse_duration(const char *what, const char *text, uint64_t *ns)
{
    static const struct unit_suffix units[] = {{"", 1e9},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                                               {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    if (!parse_scaled(text, units, ARRAY_LENGTH(units), ns))
        return error_create(ERROR_USAGE, "%s takes a duration such as 30, 250ms, 1.5s, 10m, 2h or 7d, not '%s'", what,
                            text);
    return NULL;
}

struct error *units_parse_bytes(const char *what, const char *text, uint64_t *bytes)
{
    static const struct unit_suffix units[] = {{"", 1},         {"b", 1},       {"k", 0x1p10},  {"kb", 0x1p10},
                                               {"kib", 0x1p10}, {"m", 0x1p20},  {"mb", 0x1p20}, {"mib", 0x1p20},
                                               {"g", 0x1p30},   {"gb", 0x1p30}, {"gib", 0x1p30}};
    if (!parse_scaled(text, units, ARRAY_LENGTH(units), bytes))
        return error_create(ERROR_USAGE, "%s takes a size such as 4096, 64k, 1M or 2G, not '%s'", what, text);
    return NULL;
}

struct error *units_parse_percent(const char *what, const char *text, double most, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*percent) || *percent < 0)
        return error_create(ERROR_USAGE, "%s takes a percentage such as 2 or 0.5, not '%s'", what, text);
    if (*percent > most)
        return error_create(ERROR_USAGE, "%s takes a percentage from 0 to %g, not '%s'", what, most, text);
    return NULL;
}

struct units_text units_bytes(uint64_t bytes)
{
    static const char *const suffixes[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.95; unit++)
        value /= 1000;
    struct units_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", unit ? 1 : 0, value, suffixes[unit]);
    return result;
}

struct units_text units_duration(uint64_t ns)
{
    struct units_text result;
    if (ns >= NS_PER_SECOND)
        snprintf(result.text, sizeof(result.text), "%.2f s", (double)ns / 1e9);
    else if (ns >= NS_PER_MS)
        snprintf(result.text, sizeof(result.text), "%.1f ms", (double)ns / 1e6);
    else
        snprintf(result.text, sizeof(result.text), "%.0f us", (double)ns / 1e3);
    return result;
}

struct units_text units_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    struct units_text result = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

struct units_text units_share(uint64_t part, uint64_t whole)
{
    struct units_text out;
    unsigned tenths = whole ? (unsigned)((unsigned __int128)part * 1000 / whole) : 0;
    snprintf(out.text, sizeof out.text, "%u.%u%%", tenths / 10, tenths % 10);
    return out;
}
