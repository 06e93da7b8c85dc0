/*
 * An unwind rule for code without call-frame information, such as GMP's assembly and musl: follows the instructions
 * from an address to a return, and sees where that finds the return address and the saved registers.
 */
#pragma once

#include "symbolize/elf/fde_index.h"
#include "symbolize/x86_64/decoder.h"

enum walk_outcome {
    WALK_LOST,
    WALK_RETURNS,
    WALK_PROBABLY_RETURNS, /* by a tail call, or beyond a jump whose target is computed */
    WALK_ENTERS_HASKELL,   /* it uses the STG registers as only Haskell and Cmm code does */
};

/*
 * `address` is an instruction or the last byte of a call. Jumps out of `bounds` count as tail calls. The rule's range
 * is always set; the rest of it only if the code returns.
 */
enum walk_outcome code_walk(struct decoder *decoder, const struct image *image, struct address_range bounds,
                            uint64_t address, bool may_be_haskell, struct unwind_rule *rule);
