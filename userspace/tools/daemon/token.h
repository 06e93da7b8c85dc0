/* The secret that lets its holder read profiles from the daemon's server. */
#pragma once

#include "userspace/tools/daemon/store.h"

#define TOKEN_FILE_NAME "access-token"

/* The token in the daemon's folder, which is made if there is none or others could read it. The caller frees it. */
MUST_CHECK struct error *token_of_store(const struct store *store, char **token);
/* It takes as long for any guess, so the time gives nothing away. Either may be NULL, and then matches nothing. */
bool token_matches(const char *token, const char *guess);
