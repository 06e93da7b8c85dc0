/* The daemon's settings, from its command line and its file, where each has the same name. */
#pragma once

#include "userspace/session/pipeline.h"

enum {
    CONFIG_MAX_LABELS = 20, /* with ghcprof's own and the server's, within Pyroscope's 30 */
    CONFIG_MAX_CHOICES = 256,
};

typedef VEC(const char *) text_list;

/* A string that was not given is NULL. */
struct config {
    const char *directory;
    uint64_t keep_ns, max_bytes, rotate_ns;

    text_list names, cgroups, debug_dirs;
    struct sampling sampling;
    VEC(struct recording_label) labels;

    const char *listen, *token_path;

    const char *push_url, *push_credentials_path, *push_tenant, *push_ca_path;
    uint64_t push_interval_ns, push_timeout_ns, push_max_age_ns;

    struct strings strings;
};

struct config_key {
    const char *name, *value, *help; /* `value` is NULL for a switch */
    int letter;
};

extern const struct config_key config_keys[];
extern const size_t config_key_count;

void config_init(struct config *config);
void config_deinit(struct config *config);

/* A list grows; any other setting is replaced. */
MUST_CHECK struct error *config_set(struct config *config, const char *key, const char *value);
/* Whether the settings make sense together. */
MUST_CHECK struct error *config_check(const struct config *config);

bool config_wants(const struct config *config, const struct recording_process *process);
