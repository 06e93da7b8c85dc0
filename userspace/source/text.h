/* A source file's bytes as lines that are safe to show, numbered and spaced as GHC counts them. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

#include <stdbool.h>

enum {
    SOURCE_MAX_BYTES = 16 << 20,
    SOURCE_MAX_LINE_BYTES = 4096, /* a longer line is cut, and ends in "..." */
    SOURCE_TAB_COLUMNS = 8,
};

struct source_line {
    const char *text; /* clean UTF-8, without tabs or a line ending */
    bool prose;       /* the commentary of literate Haskell */
};

struct source_text {
    VEC(struct source_line) lines; /* line N is items[N - 1] */
    struct buffer storage;
};

/* Lines may end in LF, CRLF or CR. After an error the text is empty. */
MUST_CHECK struct error *source_text_init(struct source_text *text, const uint8_t *bytes, size_t length, bool literate);
void source_text_deinit(struct source_text *text);
