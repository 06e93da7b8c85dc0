#include "userspace/profile/moment.h"

#include <time.h>

#define LAST_SECOND 9000000000LL
#define NS_PER_MINUTE (60 * NS_PER_SECOND)

/* The earliest is 1, since 0 leaves the end of a range open. */
static struct moment absolute(uint64_t time_ns)
{
    return (struct moment){MOMENT_ABSOLUTE, MAX(time_ns, 1)};
}

struct moment moment_before(uint64_t now_ns, uint64_t duration_ns)
{
    return absolute(now_ns - MIN(now_ns, duration_ns));
}

static bool parse_duration(const char *text, size_t length, uint64_t *ns)
{
    SCOPED_FREE char *copy = xstrndup(text, length);
    SCOPED_ERROR struct error *error = units_parse_duration("", copy, ns);
    return !error;
}

/* What may follow the minutes or seconds: a fraction, then a zone. */
static bool finish_date(const char *rest, struct tm *date, uint64_t *time_ns)
{
    uint64_t fraction_ns = 0;
    size_t fraction_length = *rest == '.' ? 1 + strspn(rest + 1, "0123456789") : 0;
    if (fraction_length && !parse_duration(rest, fraction_length, &fraction_ns))
        return false;
    rest += fraction_length;
    struct tm zone = {0}, asked = *date;
    const char *end = *rest ? strptime(rest, " %z", &zone) : rest;
    if (!end || *end)
        return false;
    date->tm_isdst = -1;
    time_t seconds = *rest ? timegm(date) - zone.tm_gmtoff : mktime(date);
    *time_ns = (uint64_t)seconds * NS_PER_SECOND + fraction_ns;
    return seconds >= 0 && seconds < LAST_SECOND && date->tm_mday == asked.tm_mday;
}

static bool parse_date(const char *text, uint64_t now_ns, bool is_end, uint64_t *time_ns)
{
    static const char *const layouts[] = {"%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M",
                                          "%Y-%m-%d",          "%H:%M:%S",          "%H:%M"};
    time_t now = (time_t)(now_ns / NS_PER_SECOND);
    for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++) {
        bool has_day = layouts[i][1] == 'Y', ends_in_minutes = strchr(layouts[i], 0)[-1] == 'M';
        for (time_t day = now; day >= now - 86400; day -= 86400) {
            struct tm date;
            localtime_r(&day, &date);
            date.tm_hour = date.tm_min = date.tm_sec = 0;
            const char *rest = strptime(text, layouts[i], &date);
            /* Whoever rounds the time up, or reads it from another clock, does not mean yesterday. */
            if (!rest || !finish_date(rest, &date, time_ns) || (!has_day && *time_ns > now_ns + NS_PER_MINUTE))
                continue;
            if (is_end && ends_in_minutes && *time_ns <= now_ns && now_ns - *time_ns < NS_PER_MINUTE)
                *time_ns = now_ns;
            return true;
        }
    }
    return false;
}

static struct error *parse_moment(const char *what, const char *text, uint64_t now_ns, bool is_end,
                                  struct moment *moment)
{
    size_t length = strlen(text);
    bool ago = length > 4 && !strcmp(text + length - 4, " ago");
    uint64_t ns;
    if (!strcmp(text, "now"))
        *moment = absolute(now_ns);
    else if (*text == '+' && parse_duration(text + 1, length - 1, &ns))
        *moment = (struct moment){MOMENT_FROM_START, ns};
    else if ((*text == '-' && parse_duration(text + 1, length - 1, &ns)) ||
             (ago && parse_duration(text, length - 4, &ns)))
        *moment = moment_before(now_ns, ns);
    else if ((*text == '@' && parse_duration(text + 1, length - 1, &ns)) || parse_date(text, now_ns, is_end, &ns))
        *moment = absolute(ns);
    else if (parse_duration(text, length, &ns))
        *moment = (struct moment){MOMENT_DURATION, ns};
    else
        return error_create(ERROR_USAGE,
                            "%s takes a time such as 10m, +2s, -1h, 03:00, '2026-03-01 03:00' or @1772334000, not '%s'",
                            what, text);
    return NULL;
}

struct error *moment_parse(const char *what, const char *text, uint64_t now_ns, struct moment *moment)
{
    return parse_moment(what, text, now_ns, false, moment);
}

struct error *moment_parse_end(const char *what, const char *text, uint64_t now_ns, struct moment *moment)
{
    return parse_moment(what, text, now_ns, true, moment);
}

struct error *moment_parse_range(const char *what, const char *text, uint64_t now_ns, struct query *query)
{
    SCOPED_FREE char *since = xstrdup(text);
    char *until = strstr(since, "..");
    if (!until)
        return error_create(ERROR_USAGE, "%s takes SINCE..UNTIL, such as 20m..10m or +5s.., not '%s'", what, text);
    *until = 0;
    until += 2;
    if (*since)
        TRY(moment_parse(what, since, now_ns, &query->since));
    return *until ? moment_parse_end(what, until, now_ns, &query->until) : NULL;
}

struct units_text moment_text(uint64_t time_ns)
{
    time_t seconds = (time_t)(time_ns / NS_PER_SECOND);
    struct tm date;
    struct units_text result = {0};
    if (localtime_r(&seconds, &date))
        strftime(result.text, sizeof(result.text), "%Y-%m-%d %H:%M:%S", &date);
    return result;
}
