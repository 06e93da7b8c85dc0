/* What -finfo-table-map records of one info table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct source_span {
    uint32_t line, column, end_line, end_column; /* 0 where unknown */
};

/* No string is NULL. Those from ipe/ are unchecked, and last as long as the `struct ipe`. */
struct ipe_entry {
    uint64_t address; /* the info pointer */
    const char *table_name, *type, *label, *unit, *module;
    const char *file; /* the older formats follow it with the span, so it need not end at file_length */
    size_t file_length;
    struct source_span span;
};
