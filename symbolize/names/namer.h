/* Names the addresses of one ELF file, from all the evidence that it holds. Runs inside the symbolizer's process. */
#pragma once

#include "symbolize/base/strings.h"
#include "symbolize/image.h"
#include "symbolize/name.h"

struct namer;

/*
 * Cheap: tables are built when first needed. `debug` is a separate debug file or unstripped copy, or NULL. `path` is
 * the file's name as its process saw it. The images and `warnings` must outlive the namer.
 */
struct namer *namer_create(const struct image *image, const struct image *debug, const char *path,
                           const struct warnings *warnings);
void namer_destroy(struct namer *namer);

/*
 * `address` is an instruction, a byte inside a C call instruction, or an info pointer. Always gives a function, if
 * only file:<0x...>. The name's strings are kept in `strings`.
 */
void namer_name(struct namer *namer, uint64_t address, struct strings *strings, struct name *name);
