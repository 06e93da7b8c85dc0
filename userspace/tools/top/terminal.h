/* The terminal under ncurses, given back as it was however the process ends, short of SIGKILL. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Whether standard output is a terminal that can show a full screen, with a keyboard. */
bool terminal_is_usable(void);
/* Fails if terminal_open would not know this kind of terminal. */
MUST_CHECK struct error *terminal_check(void);
/* There is one terminal, so at most one may be open. */
MUST_CHECK struct error *terminal_open(void);
/* Safe when it is not open. */
void terminal_close(void);
/* Becomes readable when a key is pressed. */
int terminal_key_fd(void);
bool terminal_has_hung_up(void);

/* Writes UTF-8 at the cursor in at most `room` columns, ending in '>' if it was cut. */
void terminal_put(const char *text, int room);
