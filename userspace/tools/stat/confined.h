/*
 * Starts a command only as far as a GHC runtime reads its flags. The process gets no input and can read files and
 * print, but it cannot write a file, fork, signal or use the network. It is killed when a runtime sets up its timer
 * or its heap, which is before any Haskell code can run.
 */
#pragma once

#include "base/buffer.h"
#include "userspace/system/invoker.h"

/* `output` gets the start of its standard output and error together, terminated. */
MUST_CHECK struct error *confined_run(char *const *argv, const struct invoker *invoker, struct buffer *output,
                                      int *exit_status);
