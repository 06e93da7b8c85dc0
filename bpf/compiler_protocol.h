/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What BPF reads out of a running ghc. A SECTION_CLUE's address is the info pointer of the frame that led to it. */
#pragma once

#include <linux/types.h>

/* A section's `detail`. Clues of one kind come with the likeliest first. */
enum clue_kind {
    CLUE_MODULE,     /* the name of the module of a record that exists only for the one being compiled */
    CLUE_ANY_MODULE, /* that of a module that a frame holds directly, which could be an import */
    CLUE_UNIT,       /* of the module in the clue before */
    CLUE_FAMILY,
    /* The text of these is a file's name, and they have a span. */
    CLUE_CONSTRAINT,
    CLUE_ENVIRONMENT,
    CLUE_BINDER,

    CLUE_OF_WAITER = 0x100, /* a flag: the frame is in the thread that waits for this one */
};

/* As in GHC's RealSrcSpan. */
struct clue_span {
    __u64 line, column, end_line, end_column;
};
_Static_assert(sizeof(struct clue_span) == 32, "shared with BPF");

enum {
    CLUE_MAX_TEXT_BYTES = 256, /* it follows the span, without a terminator. A longer text gives no clue */
    MAX_CLUES = 16,
};
