/* Which of the two samplers is used, and making it. */
#pragma once

#include "userspace/recorder/sampler.h"
#include "userspace/session/pipeline.h"

struct sampler_bpf;

/* Settles sampling->sampler, and checks that it can do here what is asked. */
MUST_CHECK struct error *samplers_choose(const struct target *target, struct sampling *sampling);
/* All that it is given must outlive the sampler. `bpf` gets the loaded programs, or NULL. */
MUST_CHECK struct error *samplers_create(const struct pipeline_options *options, struct file_table *files,
                                         const struct warnings *warnings, struct sampler **sampler,
                                         struct sampler_bpf **bpf);
