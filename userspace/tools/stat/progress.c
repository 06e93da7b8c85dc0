#include "userspace/tools/stat/progress.h"

#include "base/memory.h"
#include "userspace/system/units.h"

#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Each saves the cursor and restores it. */
#define SCROLL_ROWS_UP_TO "\0337\033[1;%dr\0338"
#define WRITE_ON_ROW "\0337\033[%d;1H\033[2K%.*s\0338"
#define SCROLL_ALL_ROWS "\0337\033[r\0338"
/* Moves down, scrolling if need be, and up again. */
#define FREE_A_ROW "\033D\033[A"

enum {
    BAR_COLUMNS = 24,
    REDRAW_MS = 100,
};

void progress_init(struct progress *progress, FILE *out, size_t total)
{
    const char *kind = getenv("TERM");
    bool capable = out && kind && strcmp(kind, "dumb") != 0 && tcgetpgrp(fileno(out)) == getpgrp();
    *progress = (struct progress){.terminal = capable && total > 1 ? out : NULL, .total = total};
    progress->start_ns = monotonic_ns();
}

void progress_step(struct progress *progress, const char *what)
{
    size_t done = progress->done++;
    uint64_t now_ns = monotonic_ns();
    struct winsize size;
    if (!progress->terminal || now_ns - progress->drawn_ns < REDRAW_MS * NS_PER_MS ||
        ioctl(fileno(progress->terminal), TIOCGWINSZ, &size) || size.ws_row < 3)
        return;
    progress->drawn_ns = now_ns;
    if (progress->rows != size.ws_row)
        fprintf(progress->terminal, FREE_A_ROW SCROLL_ROWS_UP_TO, size.ws_row - 1);
    progress->rows = size.ws_row;

    char bar[BAR_COLUMNS + 1] = "", left[48] = "", line[160];
    for (size_t i = 0; i < BAR_COLUMNS; i++)
        bar[i] = (i + 1) * progress->total <= done * BAR_COLUMNS ? '#' : '.';
    if (done)
        snprintf(left, sizeof(left), ", about %s left",
                 units_duration((now_ns - progress->start_ns) / done * (progress->total - done)).text);
    snprintf(line, sizeof(line), "[%s] %s, %zu of %zu%s", bar, what, done + 1, progress->total, left);
    fprintf(progress->terminal, WRITE_ON_ROW, progress->rows, MAX(size.ws_col - 1, 0), line);
    fflush(progress->terminal);
}

void progress_deinit(struct progress *progress)
{
    if (!progress->rows)
        return;
    fprintf(progress->terminal, WRITE_ON_ROW SCROLL_ALL_ROWS, progress->rows, 0, "");
    fflush(progress->terminal);
    progress->rows = 0;
}
