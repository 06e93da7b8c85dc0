/* How many columns of a terminal UTF-8 text fills: two for a Chinese character, none for a combining accent. */
#pragma once

#include <stdio.h>

size_t text_width(const char *text);
/* Steps over one character, which must not be the closing NUL, and gives its width. */
size_t text_step(const char **text);
/* Where the longest start of `text` that fits ends. */
const char *text_head_end(const char *text, size_t width);
/* The longest end of `text` that fits. */
const char *text_tail(const char *text, size_t width);
/* A copy that has "..." for its middle if the whole does not fit. The caller frees it. */
char *text_shorten(const char *text, size_t width);
/* Prints a paragraph and a line break. The cursor is at column `indent`, as later lines will be. */
void text_print_wrapped(FILE *out, const char *text, size_t indent, size_t line_width);
