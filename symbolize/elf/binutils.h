/* All that ghcprof asks of libbfd: demangling, and the names of PLT stubs. */
#pragma once

#include "symbolize/elf/image.h"

/* The C++ or Rust name of a symbol, without parameters or hash, to be freed; NULL if it is not mangled. */
char *binutils_demangle(const char *symbol);
/* Visits each stub with its name, "memcpy@plt", which lasts only for the call. */
void binutils_each_plt_stub(const struct image *image, void (*visit)(void *context, uint64_t address, const char *name),
                            void *context);
