/* Numbers as spreadsheets write them, with either decimal mark and with grouped digits, and as ghcprof writes them. */
#pragma once

#include <stdbool.h>

/* False unless all of `text` is a well-formed number whose decimal mark, if it has one, is `mark`: '.' or ','. */
bool number_parse(const char *text, char mark, double *value);
/* Whether `text` looks like 1.23457E+11: a whole number whose last digits a spreadsheet left out. */
bool number_was_shortened(const char *text);

struct number_text {
    char text[40];
};

/* The fewest digits that read back as `value`. Whole numbers have no exponent. */
struct number_text number_format(double value);
