/*
 * Shows, without really running it, that a command hands ghcprof's flags to a runtime that accepts them. A GHC
 * executable, or a shell script that ends by exec'ing something with its arguments, is started confined, with --info
 * in place of -t. Only a runtime that took --machine-readable, which needs -rtsopts, goes on to answer.
 */
#pragma once

#include "userspace/system/invoker.h"

/* NULL if it does. Otherwise the message is the reason why not, as a clause about "it". */
MUST_CHECK struct error *rts_probe(char *const *argv, const struct invoker *invoker);
