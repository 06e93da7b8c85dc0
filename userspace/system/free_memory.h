/* How much more memory ghcprof can use before the kernel would end a process for it. */
#pragma once

#include <stdint.h>

/* The least that the machine and ghcprof's cgroups have to spare, without swapping. UINT64_MAX if none says. */
uint64_t free_memory_bytes(void);
/* If memory runs out all the same, the kernel ends ghcprof and those that it starts from now on, before any other. */
void free_memory_volunteer(void);
