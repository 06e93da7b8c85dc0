/* Names what an instruction refers to, which may be defined in another file. */
#pragma once

#include "symbolize/elf/relocations.h"
#include "symbolize/names/namer.h"

/* Gives NAME_EMPTY for data that has no name. */
void target_name(struct namer *namer, const struct image *image, struct pointer_target target, struct strings *strings,
                 struct name *name);
