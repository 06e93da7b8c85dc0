/* The part of a summary that says why a build is slow. */
#pragma once

#include "userspace/formats/json.h"
#include "userspace/formats/summary_tables.h"

void summary_build_print(const struct summary_screen *screen);
json_t *summary_build_json(const struct summary *summary);
