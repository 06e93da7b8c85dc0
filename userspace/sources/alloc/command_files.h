/* The executables that a command line names: its program, and those behind wrappers such as env or nice. */
#pragma once

#include "base/vec.h"

struct command_file {
    int fd;
    const char *path; /* the command's own word */
};

typedef VEC(struct command_file) command_files;

void command_files_open(char *const *command, command_files *files);
void command_files_deinit(command_files *files);
