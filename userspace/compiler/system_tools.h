/* The assembler, the C compiler and the linker, as work for the ghc that ran them. */
#pragma once

#include "userspace/compiler/work.h"

/* The tool's phase in the words of -ddump-timings, such as "systool:as"; or NULL for any other program. */
const char *system_tools_phase(const char *command_line);
/* Gives its package, and its module if the command writes the object file of one that `run` has compiled. */
void system_tools_read(struct compiler_run *run, const char *command_line, const char **package, const char **module);
