/* -e, --count and the options of each event, as an argp child. Its input is a `struct sampling *`. */
#pragma once

#include "userspace/pipeline/pipeline.h"

#include <argp.h>

extern const struct argp event_options_argp;

/* Takes a list such as "cpu,alloc". `what` names the option in an error. */
MUST_CHECK struct error *event_options_parse(const char *what, const char *list, struct sampling *sampling);
