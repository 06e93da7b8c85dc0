/* One screen of `top` as lines of text, for the terminal and for a pipe alike. */
#pragma once

#include "userspace/tools/top/window.h"

enum {
    SHEET_MAX_FILTER_BYTES = 128,
    SHEET_MAX_IDLE_PROGRAMS = 1000,
};

struct sheet_choice {
    bool programs;    /* list the GHC programs, not their code */
    uint32_t process; /* only this one's code, or RECORDING_NONE */
    enum grouping grouping;
    enum function_order order;
    uint32_t callee;                     /* list this frame's callers, or RECORDING_NONE */
    char filter[SHEET_MAX_FILTER_BYTES]; /* text that a row's name must hold, in either case */
};

struct sheet_row {
    uint32_t id; /* a frame, a process, or RECORDING_NONE */
    char figures[64];
    const char *name; /* it and `detail` last until the window next changes */
    const char *detail;
    uint32_t line; /* follows `detail` if it is not 0 */
    bool guess, plugin;
};

struct sheet {
    char *subject, *load, *split; /* the three lines above the table */
    char *memory, *threads;       /* two of vital signs, or "" */
    char *owners;                 /* one more, if there is code of the user's; or "" */
    char *heading;                /* over the figures and the names */
    const char *detail_heading;   /* or "" */
    VEC(struct sheet_row) rows;
    const char *when_empty;
};

void sheet_init(struct sheet *sheet, const struct window *window, const struct sheet_choice *choice);
/* Safe on a zeroed sheet. */
void sheet_deinit(struct sheet *sheet);

/* How wide names should be for these rows to line up, if there is room. */
size_t sheet_name_columns(const struct sheet *sheet, size_t first, size_t count);
/* The row's "file:line" or the like. The caller frees it. */
char *sheet_detail(const struct sheet_row *row);
/* At most `limit` rows, or all for 0. */
void sheet_print(const struct sheet *sheet, size_t limit, FILE *out);
