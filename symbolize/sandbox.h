/* Takes from a process that parses everything but computing, and reading the descriptors that it is sent. */
#pragma once

#include "base/error.h"

/*
 * The process is killed when the other end of the pipe `lifeline_fd` closes, and can write only to `socket_fd`.
 * After an error it must parse nothing.
 */
MUST_CHECK struct error *sandbox_enter(int lifeline_fd, int socket_fd);
/* The same for the tracer of a heap, which needs memory in proportion to that heap, and keeps `memory_fd` to read. */
MUST_CHECK struct error *sandbox_enter_tracer(int lifeline_fd, int memory_fd);
