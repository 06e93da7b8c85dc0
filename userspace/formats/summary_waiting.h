/* What threads lost to one another under -e wall, in words and as JSON. */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/summary.h"

#include <jansson.h>

/* Each appends one line without its end, or nothing if there is nothing to say. */
void summary_describe_locks(const struct summary *summary, struct buffer *line);
void summary_describe_reruns(const struct summary *summary, struct buffer *line);
/* Null without -e wall. */
json_t *summary_waiting_json(const struct summary *summary);
