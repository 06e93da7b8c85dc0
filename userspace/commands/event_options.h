/* -e, --count and the options of each event, as an argp child. Its input is a `struct sampling *`. */
#pragma once

#include "userspace/recorder/sampling.h"

#include <argp.h>

extern const struct argp event_options_argp;
