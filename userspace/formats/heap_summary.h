/* What the summary and JSON say of a snapshot of a heap. Of several in one profile they describe the latest. */
#pragma once

#include "userspace/formats/json.h"

/* Both print nothing for a profile without one. */
void heap_summary_print_suspects(const struct profile *profile, FILE *out);
void heap_summary_print_memory(const struct profile *profile, FILE *out);
/* Adds no field for a profile without one. */
void heap_summary_set_json(const struct profile *profile, json_t *root);
