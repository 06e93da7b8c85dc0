/* Instructions as a Haskell programmer reads them: Sp, Hp and R1 for the machine's registers. */
#pragma once

#include "base/buffer.h"
#include "symbolize/x86_64/listing.h"

/* Appends the instruction's text. Only `haskell` code has its registers renamed. */
void spelling_append(struct buffer *text, const struct instruction *instruction, bool haskell);
