/*
 * An IPE entry's label is either that of a source note, which the programmer wrote, or the name of a binder after GHC
 * has numbered and prefixed it: http2 for a part of http1. Nothing in the entry says which. This tells them apart.
 */
#pragma once

#include "symbolize/names/region.h"

/* Whether the entry's label and span could be the name of a binder and the place of that name. */
bool label_may_be_binder(const struct ipe_entry *entry);
/* Whether the label is that of a source note in the module's own file. */
bool label_is_note(struct region *region, const struct ipe_entry *entry);
