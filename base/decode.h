/* The bytes of a file that a person or another tool saved, as text. No other code knows of encodings. */
#pragma once

#include "base/buffer.h"

/*
 * Replaces what `text` holds with the bytes as UTF-8, without byte order marks, and with a NUL after it. It reads
 * UTF-16 that has its mark, and UTF-8. Other bytes are all read as Windows-1252, which includes Latin-1, so pass a line
 * at a time where lines may differ. Line ends and control characters stay: split, then use text_clean(). Binary data is
 * refused.
 */
MUST_CHECK struct error *decode_text(const void *bytes, size_t length, struct buffer *text);
/* Makes a whole file safe to split at the bytes CR and LF, which UTF-16 is not. */
MUST_CHECK struct error *decode_for_lines(struct buffer *file);
