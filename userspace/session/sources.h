/* The list of event sources, and starting those that the user chose. */
#pragma once

#include "userspace/recorder/source.h"

/* The capabilities that the chosen sources need, as PRIVILEGE bits. */
uint64_t sources_privileges(const struct sampling *sampling);
/* An option that was given and that only BPF can serve, or NULL. */
const char *sources_needing_bpf(const struct sampling *sampling);
bool sources_sample_idle_programs(const struct sampling *sampling);
/* Hands each to options->recorder, also those that started before one fails. */
MUST_CHECK struct error *sources_start(const struct source_options *options);
