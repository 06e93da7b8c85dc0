/* Giving a written file its name, without losing another run's result. The caller has the invoker's rights. */
#pragma once

#include "userspace/system/output_file.h"

/* Until `fd` is closed, no other ghcprof moves or replaces its file. */
void output_name_hold(int fd);
/* As for output_file_set_failed. */
void output_name_mark(int fd, bool failed);
/* Moves the temporary file to its name. Gives 0 or an errno. */
int output_name_take(struct output_file *file, enum output_manner manner);
/* Once the file is whole: removes what was kept only in case its run failed. */
void output_name_settle(const struct output_file *file);
