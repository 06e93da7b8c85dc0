/*
 * Results as rows of text: ghc_perf.py's LABEL<tab>VALUE, and CSV under the header program,metric,repeat,value. Either
 * is read with whatever separator, quoting, line ends and decimal mark a spreadsheet gave it.
 */
#pragma once

#include "userspace/tools/stat/results.h"

/* `text` is UTF-8 with a NUL after it, and may be only the start of a file. */
bool delimited_recognise(const char *text, size_t length);
/* `has_extras` tells whether the text holds titles or columns that writing the results again would lose. */
MUST_CHECK struct error *delimited_parse(const char *text, size_t length, const struct warnings *warnings,
                                         struct results *results, bool *has_extras);
void delimited_write_tsv(const struct results *results, FILE *out);
void delimited_write_csv(const struct results *results, FILE *out);
