#include "userspace/tools/record/progress.h"

#include "userspace/system/units.h"

enum {
    REDRAW_MS = 250
};

void progress_line_draw(struct progress_line *line, struct pipeline_progress progress)
{
    if (progress.elapsed_ns < line->drawn_ns + REDRAW_MS * NS_PER_MS)
        return;
    line->drawn_ns = progress.elapsed_ns;
    SCOPED_FREE char *text = xasprintf(" ghcprof: recording  %.1f s  %s samples  %s lost  (Ctrl-C to finish) ",
                                       (double)progress.elapsed_ns / 1e9, units_count(progress.samples).text,
                                       units_count(progress.lost).text);
    line->status.terminal = stderr;
    line->status.reversed = true;
    status_line_draw(&line->status, text);
}

void progress_line_remove(struct progress_line *line)
{
    status_line_remove(&line->status);
}
