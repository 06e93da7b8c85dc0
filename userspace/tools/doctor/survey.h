/* How well each package's code can be named, found by naming evenly spaced addresses as a profile would. */
#pragma once

#include "symbolize/symbolizer.h"

struct package_survey {
    const char *name; /* a package, or a description in parentheses */
    bool haskell;
    bool own;                                   /* see NAME_OWN */
    uint64_t bytes, named_bytes, located_bytes; /* all its code; with a sure function name; with a source line */
    uint32_t evidence;                          /* a bit for each enum name_evidence */
};

/* A zeroed survey is empty. */
struct survey {
    VEC(struct package_survey) packages;
    struct strings strings;
    char ghc_version[16]; /* "" if no file shows it */
};

void survey_deinit(struct survey *survey);
MUST_CHECK struct error *survey_add_file(struct survey *survey, struct symbolizer *symbolizer, uint32_t file,
                                         const char *path, const struct file_info *info);
/* Sorts the packages, the user's own first and then by size, and prints them. */
void survey_print(struct survey *survey, FILE *out);
