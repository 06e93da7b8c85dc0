#include "userspace/tools/stat/progress.h"

#include "userspace/system/units.h"

enum {
    BAR_COLUMNS = 24,
    REDRAW_MS = 100,
};

void progress_init(struct progress *progress, FILE *out, size_t total)
{
    *progress = (struct progress){.status.terminal = total > 1 ? out : NULL, .total = total};
    progress->start_ns = monotonic_ns();
}

void progress_step(struct progress *progress, const char *what)
{
    size_t done = progress->done++;
    uint64_t now_ns = monotonic_ns();
    if (!progress->status.terminal || now_ns - progress->drawn_ns < REDRAW_MS * NS_PER_MS)
        return;
    progress->drawn_ns = now_ns;

    char bar[BAR_COLUMNS + 1] = "", left[48] = "", line[160];
    for (size_t i = 0; i < BAR_COLUMNS; i++)
        bar[i] = (i + 1) * progress->total <= done * BAR_COLUMNS ? '#' : '.';
    if (done)
        snprintf(left, sizeof(left), ", about %s left",
                 units_duration((now_ns - progress->start_ns) / done * (progress->total - done)).text);
    snprintf(line, sizeof(line), "[%s] %s, %zu of %zu%s", bar, what, done + 1, progress->total, left);
    status_line_draw(&progress->status, line);
}

void progress_deinit(struct progress *progress)
{
    status_line_remove(&progress->status);
}
