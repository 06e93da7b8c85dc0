#include "userspace/terminal/status_line.h"

#include "userspace/terminal/width.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define INDEX_DOWN "\033D" /* like a line feed, but it keeps the column */
#define CURSOR_UP "\033[A"
#define SCROLL_ROWS "\033[1;%ur"
#define SCROLL_ALL "\033[r"
#define CLEAR_ROW "\033[%u;1H\033[2K"
#define REVERSED "\033[7m"
#define PLAIN "\033[m"

enum {
    MIN_ROWS = 4,
    MIN_COLUMNS = 20
};

/* A command that reads keys one at a time, such as ghci or an editor, has the whole screen to itself. */
static bool may_draw(int fd, struct winsize *size)
{
    const char *kind = getenv("TERM");
    struct termios modes;
    return kind && strcmp(kind, "dumb") != 0 && !tcgetattr(fd, &modes) && (modes.c_lflag & ICANON) &&
           tcgetpgrp(fd) == getpgrp() && !ioctl(fd, TIOCGWINSZ, size) && size->ws_row >= MIN_ROWS &&
           size->ws_col >= MIN_COLUMNS;
}

void status_line_draw(struct status_line *line, const char *text)
{
    struct winsize size;
    bool drawable = may_draw(fileno(line->terminal), &size);
    if (!drawable || size.ws_row != line->rows)
        status_line_remove(line);
    if (!drawable)
        return;
    if (!line->rows)
        fprintf(line->terminal, INDEX_DOWN CURSOR_UP SAVE_CURSOR SCROLL_ROWS RESTORE_CURSOR, size.ws_row - 1U);
    line->rows = size.ws_row;
    fprintf(line->terminal, SAVE_CURSOR CLEAR_ROW "%s%.*s%s" RESTORE_CURSOR, line->rows, line->reversed ? REVERSED : "",
            (int)(text_head_end(text, size.ws_col - 1U) - text), text, line->reversed ? PLAIN : "");
    fflush(line->terminal);
}

void status_line_remove(struct status_line *line)
{
    if (!line->rows)
        return;
    fprintf(line->terminal, SAVE_CURSOR SCROLL_ALL CLEAR_ROW RESTORE_CURSOR, line->rows);
    fflush(line->terminal);
    line->rows = 0;
}
