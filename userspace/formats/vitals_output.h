/* The runtime's vital signs and pauses, in words and as JSON. */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/summary.h"

#include <jansson.h>

/* Each appends one line without its end, or nothing if there is nothing to say. The first two are of one process. */
void vitals_describe_memory(const struct process_vitals *vitals, struct buffer *line);
void vitals_describe_capabilities(const struct process_vitals *vitals, struct buffer *line);
void vitals_describe_collections(const struct vital_signs *signs, struct buffer *line);
void vitals_describe_pauses(const struct summary *summary, struct buffer *line);

/* The summary's vital signs, or NULL if its query selects less than whole processes. */
const struct vital_signs *vitals_of_summary(const struct summary *summary);
/* The table of the longest pauses, after an empty line; nothing unless the summary shows that event. */
void vitals_print_worst_pauses(const struct summary *summary, FILE *out);
/* Sets `vitals`, and under -e pause `gc`. The profile must still have its pauses. */
void vitals_set_json(const struct summary *summary, json_t *root);
