/* A live line on a terminal's last row. The rows above it scroll, so it never mixes with a command's own output. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Set the first two fields, and zero the last. */
struct status_line {
    FILE *terminal;
    bool reversed;
    unsigned rows; /* of the terminal when the line was reserved; 0 while it is not */
};

/* Draws nothing unless the stream is a capable terminal with us in its foreground. A long text is cut. */
void status_line_draw(struct status_line *line, const char *text);
/* Gives the row back. Safe when nothing is drawn. */
void status_line_remove(struct status_line *line);
