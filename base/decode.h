/* The bytes of a file that a person or another tool saved, as text. No other code knows of encodings. */
#pragma once

#include "base/buffer.h"

/*
 * Replaces what `text` holds with the bytes as UTF-8, without byte order marks, and with a NUL after it. Bytes that
 * are not UTF-8 are all read as Latin-1, so pass a line at a time where lines may differ. Line ends and control
 * characters stay: split, then use text_clean(). Binary data and UTF-16 are refused.
 */
MUST_CHECK struct error *decode_text(const void *bytes, size_t length, struct buffer *text);
