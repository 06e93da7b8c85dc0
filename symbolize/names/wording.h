/* Puts the texts of a name together. Each result has been through text_clean, and is kept in `strings`. */
#pragma once

#include "base/strings.h"
#include "symbolize/name.h"

const char *wording_text(struct strings *strings, const char *text, size_t length);
/* The parts one after another, up to a NULL. */
__attribute__((sentinel)) const char *wording_join(struct strings *strings, ...);
/* Names an address by its file alone: pandoc:<0x4021a8> */
void wording_locate(struct strings *strings, const char *path, uint64_t address, struct name *name);
/* A source path, without the doubled slash that GHC leaves after the directory of a compilation. */
const char *wording_path(struct strings *strings, const char *path, size_t length);
/* A type on one line. */
const char *wording_type(struct strings *strings, const char *type);
