/* A heap in a core file, from the kernel or from gcore. The program's files must still be where they were. */
#pragma once

#include "userspace/tools/heap/subject.h"

/* Both need deinitialising after a failure too. */
MUST_CHECK struct error *core_take(struct heap_subject *subject, struct file_table *files, const char *path,
                                   struct heap_copy *copy);
