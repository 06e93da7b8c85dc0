/* A function as source lines, and as instructions. */
#pragma once

#include "symbolize/symbolizer.h"
#include "userspace/tools/annotate/page.h"

/* The hottest lines, and then each file's lines around the samples. It needs only the recording and the sources. */
MUST_CHECK struct error *listing_print_source(struct page *page);

/* Reads the recorded binary, or `binary_path` if that is not NULL, and refuses one that differs from the recorded. */
MUST_CHECK struct error *listing_print_instructions(struct page *page, const struct symbolizer_options *symbolizer,
                                                    const char *binary_path);
