/* --debug-dir and --debuginfod, for every command that names addresses. */
#pragma once

#include "symbolize/symbolizer.h"

#include <argp.h>

enum {
    DEBUG_OPTIONS_MAX_DIRS = 32
};

/* A zeroed one is ready, and nothing in it needs releasing. */
struct debug_options {
    const char *dirs[DEBUG_OPTIONS_MAX_DIRS];
    size_t dir_count;
    bool debuginfod;
};

/* An argp child. Its input is a `struct debug_options *`: set state->child_inputs[i] at ARGP_KEY_INIT. */
extern const struct argp debug_options_argp;

/* Warnings go to standard error. `options` must outlive the result. */
struct symbolizer_options debug_options_for_symbolizer(const struct debug_options *options);
