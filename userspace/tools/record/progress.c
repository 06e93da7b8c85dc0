#include "userspace/tools/record/progress.h"

#include "userspace/system/units.h"

#include <sys/ioctl.h>
#include <termios.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define INDEX_DOWN "\033D" /* like a line feed, but it keeps the column */
#define CURSOR_UP "\033[A"
#define SCROLL_ROWS "\033[1;%ur"
#define SCROLL_ALL "\033[r"
#define CLEAR_ROW "\033[%u;1H\033[2K"
#define REVERSED(text) "\033[7m" text "\033[m"

enum {
    REDRAW_MS = 250,
    MIN_ROWS = 4,
    MIN_COLUMNS = 20
};

/* A command that reads keys one at a time, such as ghci or an editor, has the whole screen to itself. */
static bool may_draw(struct winsize *size)
{
    const char *terminal = getenv("TERM");
    struct termios modes;
    return terminal && strcmp(terminal, "dumb") != 0 && !tcgetattr(STDERR_FILENO, &modes) && (modes.c_lflag & ICANON) &&
           tcgetpgrp(STDERR_FILENO) == getpgrp() && !ioctl(STDERR_FILENO, TIOCGWINSZ, size) &&
           size->ws_row >= MIN_ROWS && size->ws_col >= MIN_COLUMNS;
}

void progress_line_draw(struct progress_line *line, struct pipeline_progress progress)
{
    if (progress.elapsed_ns < line->drawn_ns + REDRAW_MS * NS_PER_MS)
        return;
    line->drawn_ns = progress.elapsed_ns;
    struct winsize size;
    bool drawable = may_draw(&size);
    if (!drawable || size.ws_row != line->rows)
        progress_line_remove(line);
    if (!drawable)
        return;
    if (!line->rows)
        fprintf(stderr, INDEX_DOWN CURSOR_UP SAVE_CURSOR SCROLL_ROWS RESTORE_CURSOR, size.ws_row - 1U);
    line->rows = size.ws_row;
    SCOPED_FREE char *text = xasprintf(" ghcprof: recording  %.1f s  %s samples  %s lost  (Ctrl-C to finish) ",
                                       (double)progress.elapsed_ns / 1e9, units_count(progress.samples).text,
                                       units_count(progress.lost).text);
    fprintf(stderr, SAVE_CURSOR CLEAR_ROW REVERSED("%.*s") RESTORE_CURSOR, line->rows, size.ws_col - 1, text);
}

void progress_line_remove(struct progress_line *line)
{
    if (line->rows)
        fprintf(stderr, SAVE_CURSOR SCROLL_ALL CLEAR_ROW RESTORE_CURSOR, line->rows);
    line->rows = 0;
}
