/* Points in time as people type and read them. */
#pragma once

#include "userspace/profile/query.h"
#include "userspace/system/units.h"

/*
 * "10m", "+2s" (from the start), "-10m" or "10m ago", "now", "@1700000000", "03:00" (the latest such time, up to
 * a minute ahead),
 * "2026-03-01", "2026-03-01 03:00:05", and ISO 8601 with a zone. `what` names the option in an error.
 */
MUST_CHECK struct error *moment_parse(const char *what, const char *text, uint64_t now_ns, struct moment *moment);
/* The same for the end of a range. There the current minute, given without seconds, is now. */
MUST_CHECK struct error *moment_parse_end(const char *what, const char *text, uint64_t now_ns, struct moment *moment);
/* Sets the query's times from "SINCE..UNTIL". An end that is left out stays as it is. */
MUST_CHECK struct error *moment_parse_range(const char *what, const char *text, uint64_t now_ns, struct query *query);
struct moment moment_before(uint64_t now_ns, uint64_t duration_ns);
/* "2026-03-01 03:00:05", in local time. */
struct units_text moment_text(uint64_t time_ns);
