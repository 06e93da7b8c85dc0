/* Shows one program's figures, or a comparison, as text, Markdown or JSON. */
#pragma once

#include "userspace/tools/stat/comparison.h"

enum print_format {
    PRINT_TEXT,
    PRINT_MARKDOWN,
    PRINT_JSON,
};

/* A metric, or a group such as "run//rts", that has no figures, and why. */
struct absence {
    const char *program; /* NULL if it holds for all */
    const char *metric, *reason;
    bool is_group; /* then `reason` is a clause, and otherwise a word or two */
};

struct print_options {
    enum print_format format;
    bool all_metrics; /* JSON always has all */
    const struct absence *absences;
    size_t absence_count;
};

/* "text", "markdown" or "json". */
MUST_CHECK struct error *print_parse_format(const char *name, enum print_format *format);
/* What a file's suffix asks for; text if it says nothing. */
enum print_format print_format_of_path(const char *path);
/* Where a program has only a failed run, that one is shown. */
void print_summary(const struct results *results, const struct print_options *options, FILE *out);
void print_comparison(const struct result_comparison *comparison, const struct print_options *options, FILE *out);

/* For print_json.c. */
const char *print_phase_of(const struct results *results, const char *program);
void print_summary_json(const struct results *results, const struct print_options *options, FILE *out);
void print_comparison_json(const struct result_comparison *comparison, const struct print_options *options, FILE *out);
