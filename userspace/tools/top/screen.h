/* The interactive view of `top`: what its keys do, and drawing it. It needs an open terminal. */
#pragma once

#include "userspace/tools/top/sheet.h"

struct screen_place {
    struct sheet_choice choice;
    uint32_t selected; /* a row's id, which the cursor follows as the order changes; RECORDING_NONE for the top row */
};

struct screen {
    const struct window *window;
    bool paused;
    char *ending;  /* why sampling has ended, or NULL */
    char *message; /* shown until the next key, or NULL */

    /* Private. */
    struct screen_place place;
    VEC(struct screen_place) history;
    struct sheet sheet;
    size_t cursor, first_row;
    bool typing_filter, showing_help;
};

enum screen_request {
    SCREEN_NOTHING,
    SCREEN_SAVE,
    SCREEN_QUIT,
};

void screen_init(struct screen *screen, const struct window *window, const struct sheet_choice *choice);
void screen_deinit(struct screen *screen);

/* Call it whenever the window, `ending` or `message` has changed. */
void screen_update(struct screen *screen);
/* For when the ids of the window's processes and frames have been given out afresh. */
void screen_forget_rows(struct screen *screen);
/* Takes `message`. */
void screen_show_message(struct screen *screen, char *message);
/* Handles the keys that wait and any resize, without blocking, up to the first that the caller must act on. */
enum screen_request screen_read_keys(struct screen *screen);
