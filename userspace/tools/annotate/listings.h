/* A function as source lines, and as instructions. */
#pragma once

#include "symbolize/symbolizer.h"
#include "userspace/tools/annotate/page.h"

/* The hottest lines, and then each file's lines around the samples. It needs only the recording and the sources. */
MUST_CHECK struct error *listing_print_source(struct page *page);

/* Whether what the user asked for is a file, such as Foo.hs, and no function. */
bool listing_is_of_compiled_file(const struct profile *profile, const char *wanted);
/* A file that ghc compiled, with what each line cost. `subject` is the page's, and has only its view so far. */
MUST_CHECK struct error *listing_print_compiled(struct page *page, struct subject *subject, const char *wanted);

/* Reads the recorded binary, or `binary_path` if that is not NULL, and refuses one that differs from the recorded. */
MUST_CHECK struct error *listing_print_instructions(struct page *page, const struct symbolizer_options *symbolizer,
                                                    const char *binary_path);
