/* The files that the daemon's settings come from: the config file, and those that hold a secret. */
#pragma once

#include "userspace/tools/daemon/config.h"

/* Lines of `key = value`. An error starts with `name` and the line's number. One thread may call it at a time. */
MUST_CHECK struct error *config_file_parse(struct config *config, const char *name, const uint8_t *bytes,
                                           size_t length);
MUST_CHECK struct error *config_file_read(struct config *config, const char *path);
/* The one line of a file that holds a token or a password. The caller frees it. */
MUST_CHECK struct error *config_file_read_secret(const char *path, char **secret);
