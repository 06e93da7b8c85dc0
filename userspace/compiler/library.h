/* Recognising the ghc library in a process, and finding the constructors in it that the sampler looks for. */
#pragma once

#include "userspace/process/processes.h"

/* The file that holds it, which may be the executable; or NULL. */
struct mapped_file *ghc_library_of(const struct process *process);
/* Whether the process has the name of a program that links the library, which it may have yet to load. */
bool ghc_library_is_expected(const struct process *process);
/* Appends them in the form of bpf/compiler_constructors.h. The file is ready. */
void ghc_library_constructors(const struct mapped_file *file, address_list *constructors);
