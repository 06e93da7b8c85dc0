#include "userspace/tools/top/sheet.h"

#include "base/buffer.h"
#include "userspace/formats/text.h"
#include "userspace/formats/vitals_output.h"
#include "userspace/system/proc.h"
#include "userspace/terminal/width.h"

enum {
    MAX_NAME_COLUMNS = 80
};

static struct units_text allocation_rate(const struct window_totals *totals, uint64_t duration_ns)
{
    if (!totals->has_allocation || !duration_ns)
        return (struct units_text){"-"};
    struct units_text rate = units_bytes((uint64_t)((double)totals->allocated_bytes * 1e9 / (double)duration_ns));
    size_t length = strlen(rate.text);
    snprintf(rate.text + length, sizeof(rate.text) - length, "/s");
    return rate;
}

static char *describe_subject(const struct profile *profile, const window_process_totals *totals, uint32_t chosen)
{
    size_t busy = 0;
    uint32_t busiest = chosen == RECORDING_NONE && totals->count == 1 ? 0 : chosen;
    for (uint32_t id = 0; chosen == RECORDING_NONE && id < totals->count; id++) {
        if (!totals->items[id].samples)
            continue;
        busy++;
        if (busiest == RECORDING_NONE || totals->items[id].weight > totals->items[busiest].weight)
            busiest = id;
    }
    if (busiest == RECORDING_NONE)
        return xstrdup("nothing is running on a CPU");
    const struct recording_process *process = &profile->processes.items[busiest];
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s (pid %u%s%s)", process->name, process->pid, *process->ghc_version ? ", GHC " : "",
                  process->ghc_version);
    if (busy > 1)
        buffer_printf(&text, " and %zu more", busy - 1);
    return (char *)TAKE_POINTER(text.bytes);
}

static void describe_load(struct sheet *sheet, const struct window *window, const struct window_totals *totals)
{
    uint64_t duration_ns = window_duration_ns(window), weight = totals->weight;
    sheet->load = xasprintf("Last %.0f s: CPU %.0f%%, allocation %s, %s samples, %s incomplete, %s lost",
                            (double)duration_ns / 1e9, text_percent(weight, duration_ns),
                            allocation_rate(totals, duration_ns).text, units_count(totals->samples).text,
                            units_count(totals->incomplete).text, units_count(window_lost(window)).text);
    const uint64_t *by = totals->by_activity;
    sheet->split = xasprintf("Haskell %.1f%%   GC %.1f%%   runtime %.1f%%   C %.1f%%   kernel %.1f%%",
                             text_percent(by[ACTIVITY_HASKELL], weight), text_percent(by[ACTIVITY_GC], weight),
                             text_percent(by[ACTIVITY_RTS], weight), text_percent(by[ACTIVITY_C], weight),
                             text_percent(by[ACTIVITY_KERNEL], weight));
}

static char *take_line(struct buffer *line)
{
    char *text = xstrdup(line->length ? (const char *)line->bytes : "");
    line->length = 0;
    return text;
}

/* Sizes and capabilities are those of the busiest program, which the first line names. */
static void describe_vitals(struct sheet *sheet, const struct vital_signs *signs)
{
    const struct process_vitals *main = vital_signs_main(signs);
    SCOPED_BUFFER struct buffer line = {0};
    if (main && main->resident.last_bytes) {
        buffer_printf(&line, "Resident %s", units_bytes(main->resident.last_bytes).text);
        if (main->heap.last_bytes)
            buffer_printf(&line, ", heap %s", units_bytes(main->heap.last_bytes).text);
        if (main->major_live.last_bytes)
            buffer_printf(&line, ", live %s", units_bytes(main->major_live.last_bytes).text);
        buffer_printf(&line, "%s", main->generation_count ? "; " : "");
    }
    vitals_describe_collections(signs, &line);
    sheet->memory = take_line(&line);
    if (main)
        vitals_describe_capabilities(main, &line);
    if (signs->pauses.count)
        buffer_printf(&line, "%spauses: 99%% within %s, longest %s", line.length ? "; " : "",
                      units_duration(pause_totals_percentile_ns(&signs->pauses, 0.99)).text,
                      units_duration(signs->pauses.worst[0].pause_ns).text);
    sheet->threads = take_line(&line);
}

static struct units_text heap_of(const struct vital_signs *signs, uint32_t process)
{
    const struct process_vitals *vitals = vital_signs_of(signs, process);
    return vitals && vitals->heap.last_bytes ? units_bytes(vitals->heap.last_bytes) : (struct units_text){"-"};
}

/* Whether this is still the program that its pid runs. `seen` has the pids of the later processes. */
static bool still_runs(const struct recording_process *process, struct map *seen)
{
    bool latest;
    map_upsert(seen, process->pid, &latest);
    return latest && proc_is_running((pid_t)process->pid);
}

static int compare_programs(const void *left, const void *right, void *totals)
{
    const struct sheet_row *a = left, *b = right;
    const struct window_totals *items = totals;
    return items[a->id].weight != items[b->id].weight ? COMPARE(items[b->id].weight, items[a->id].weight)
                                                      : COMPARE(a->id, b->id);
}

static void list_programs(struct sheet *sheet, const struct window *window, const window_process_totals *all,
                          const struct vital_signs *signs, const char *filter)
{
    uint64_t duration_ns = window_duration_ns(window);
    SCOPED_MAP struct map seen = {0};
    for (size_t id = all->count; id--;) {
        const struct recording_process *process = &window->profile->processes.items[id];
        const struct window_totals *totals = &all->items[id];
        /* A build leaves thousands of ended processes behind, which are not worth a look in /proc. */
        bool runs = all->count - id <= SHEET_MAX_IDLE_PROGRAMS && still_runs(process, &seen);
        if (!process->haskell || !(runs || totals->samples) ||
            !(strcasestr(process->name, filter) || strcasestr(process->command_line, filter)))
            continue;
        struct sheet_row row = {.id = (uint32_t)id, .name = process->name, .detail = process->command_line};
        snprintf(row.figures, sizeof(row.figures), "%7u %5.0f%% %4.0f%% %11.11s %9.9s %-7.7s", process->pid,
                 text_percent(totals->weight, duration_ns),
                 text_percent(totals->by_activity[ACTIVITY_GC], totals->weight),
                 allocation_rate(totals, duration_ns).text, heap_of(signs, (uint32_t)id).text,
                 *process->ghc_version ? process->ghc_version : "?");
        VEC_PUSH(&sheet->rows, row);
    }
    if (sheet->rows.count)
        qsort_r(sheet->rows.items, sheet->rows.count, sizeof(*sheet->rows.items), compare_programs, all->items);
    sheet->heading = xasprintf("%7s %6s %5s %11s %9s %-7s  PROGRAM", "PID", "CPU", "GC", "ALLOCATION", "HEAP", "GHC");
    sheet->detail_heading = "COMMAND";
    sheet->when_empty = "No GHC program has been seen yet.";
}

static struct sheet_row row_of(const struct view *view, enum grouping grouping, uint32_t id)
{
    const struct view_frame *frame = &view->frames.items[id];
    struct sheet_row row = {.id = id,
                            .name = frame->name,
                            .detail = "",
                            .guess = frame->name[0] == '~',
                            .plugin = frame->flags & NAME_PLUGIN};
    if ((grouping == GROUP_FUNCTION || grouping == GROUP_OWNER) && *frame->file) {
        row.detail = frame->file;
        row.line = frame->line;
    } else if (grouping <= GROUP_MODULE) {
        row.detail = frame->package;
    }
    return row;
}

static int compare_labels(const void *left, const void *right, void *by_name_in)
{
    const struct function_row *a = left, *b = right;
    const struct view *view = by_name_in;
    if (view)
        return strcmp(view->frames.items[a->frame].name, view->frames.items[b->frame].name);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->frame, b->frame);
}

static void find_rows(const struct function_table *table, struct view *view, const struct sheet_choice *choice,
                      function_rows *rows)
{
    if (choice->callee != RECORDING_NONE) {
        function_table_callers(table, choice->callee, rows);
    } else if (choice->grouping != GROUP_LABEL) {
        function_table_list(table, view, choice->order, rows);
    } else {
        VEC_FOR_EACH (row, &table->rows)
            if (row->total_samples)
                VEC_PUSH(rows, *row);
        if (rows->count)
            qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_labels,
                    choice->order == FUNCTION_ORDER_NAME ? view : NULL);
    }
}

static char *code_heading(const struct view *view, const struct sheet_choice *choice)
{
    static const char *const titles[GROUP_COUNT] = {"FUNCTION", "MODULE", "PACKAGE", "THREAD LABEL", "OWNER"};
    if (choice->grouping == GROUP_OWNER)
        return xasprintf("%7s %7s  %s", "TOTAL", "INFERRED", titles[choice->grouping]);
    if (choice->callee != RECORDING_NONE)
        return xasprintf("%7s %7s  CALLERS OF %s", "OF IT", "OF ALL", view->frames.items[choice->callee].name);
    return xasprintf("%7s %7s  %s%s", choice->order == FUNCTION_ORDER_SELF ? "*SELF" : "SELF",
                     choice->order == FUNCTION_ORDER_TOTAL ? "*TOTAL" : "TOTAL",
                     choice->order == FUNCTION_ORDER_NAME ? "*" : "", titles[choice->grouping]);
}

static void list_code(struct sheet *sheet, const struct window *window, const struct sheet_choice *choice,
                      uint64_t weight)
{
    struct view *view = window->views[choice->grouping];
    bool callers = choice->callee != RECORDING_NONE;
    SCOPED(function_table_deinit) struct function_table table = {.with_calls = callers};
    window_add_to_table(window, choice->grouping, choice->process, &table);
    SCOPED_VEC function_rows rows = {0};
    find_rows(&table, view, choice, &rows);
    uint64_t callee_weight = choice->callee < table.rows.count ? table.rows.items[choice->callee].total : 0;
    VEC_FOR_EACH (found, &rows) {
        struct sheet_row row = row_of(view, choice->grouping, found->frame);
        if (!strcasestr(row.name, choice->filter))
            continue;
        if (choice->grouping == GROUP_OWNER)
            snprintf(row.figures, sizeof(row.figures), "%6.1f%% %7.1f%%", text_percent(found->self, weight),
                     text_percent(found->inferred, weight));
        else
            snprintf(row.figures, sizeof(row.figures), "%6.1f%% %6.1f%%",
                     callers ? text_percent(found->total, callee_weight) : text_percent(found->self, weight),
                     text_percent(found->total, weight));
        VEC_PUSH(&sheet->rows, row);
    }
    sheet->heading = code_heading(view, choice);
    sheet->detail_heading = callers                              ? ""
                            : choice->grouping == GROUP_FUNCTION ? "SOURCE OR PACKAGE"
                            : choice->grouping == GROUP_OWNER    ? "SOURCE"
                            : choice->grouping == GROUP_MODULE   ? "PACKAGE"
                                                                 : "";
    sheet->when_empty = !weight   ? "No samples: the target is idle or waiting. `ghcprof dump` shows what for."
                        : callers ? "It has no callers in this window."
                                  : "No sampled thread has a label.";
}

static char *owners_line(const struct window *window, uint32_t process)
{
    const size_t most = 3;
    const struct view *view = window->views[GROUP_OWNER];
    SCOPED(function_table_deinit) struct function_table table = {0};
    SCOPED_VEC function_rows rows = {0};
    window_add_to_table(window, GROUP_OWNER, process, &table);
    function_table_list(&table, view, FUNCTION_ORDER_SELF, &rows);
    SCOPED_BUFFER struct buffer line = {0};
    for (size_t i = 0, shown = 0; i < rows.count && shown < most; i++) {
        const struct function_row *row = &rows.items[i];
        const struct view_frame *frame = &view->frames.items[row->frame];
        if (frame->kind == NAME_MARKER)
            continue;
        buffer_printf(&line, "%s%s %.1f%%", shown++ ? "   " : "Owners: ", frame->name,
                      text_percent(row->self, table.weight));
        if (row->inferred)
            buffer_printf(&line, " (%.1f%% inferred)", text_percent(row->inferred, table.weight));
    }
    return xstrdup(line.length ? (const char *)line.bytes : "");
}

void sheet_init(struct sheet *sheet, const struct window *window, const struct sheet_choice *choice)
{
    uint32_t process = choice->programs ? RECORDING_NONE : choice->process;
    SCOPED_VEC window_process_totals by_process = {0};
    window_totals_by_process(window, &by_process);
    struct window_totals totals = window_totals(window, process);
    *sheet = (struct sheet){.subject = describe_subject(window->profile, &by_process, process),
                            .owners = owners_line(window, process)};
    describe_load(sheet, window, &totals);
    SCOPED(vital_signs_deinit) struct vital_signs signs = {0};
    window_vital_signs(window, process, &signs);
    describe_vitals(sheet, &signs);
    if (choice->programs)
        list_programs(sheet, window, &by_process, &signs, choice->filter);
    else
        list_code(sheet, window, choice, totals.shown_weight);
    if (window->event != EVENT_CPU && !choice->programs) {
        SCOPED_FREE char *subject = sheet->subject;
        sheet->subject = xasprintf("%s, by %s", subject, event_kinds[window->event].phrase);
    }
    if (*choice->filter)
        sheet->when_empty = "Nothing matches the filter.";
    if (!window->steps.count)
        sheet->when_empty = "Waiting for the first samples.";
}

void sheet_deinit(struct sheet *sheet)
{
    free(sheet->subject);
    free(sheet->load);
    free(sheet->split);
    free(sheet->memory);
    free(sheet->threads);
    free(sheet->owners);
    free(sheet->heading);
    VEC_DEINIT(&sheet->rows);
    *sheet = (struct sheet){0};
}

size_t sheet_name_columns(const struct sheet *sheet, size_t first, size_t count)
{
    size_t columns = sizeof("THREAD LABEL");
    for (size_t i = first; i < sheet->rows.count && i - first < count; i++)
        columns = MAX(columns, text_width(sheet->rows.items[i].name));
    return MIN(columns, MAX_NAME_COLUMNS);
}

char *sheet_detail(const struct sheet_row *row)
{
    const char *mark = row->plugin ? " (plugin)" : "";
    return row->line ? xasprintf("%s:%u%s", row->detail, row->line, mark) : xasprintf("%s%s", row->detail, mark);
}

void sheet_print(const struct sheet *sheet, size_t limit, FILE *out)
{
    size_t count = limit ? MIN(limit, sheet->rows.count) : sheet->rows.count;
    if (!count) {
        fprintf(out, "%s\n", sheet->when_empty);
        return;
    }
    size_t width = strlen(sheet->rows.items[0].figures) + 2 + sheet_name_columns(sheet, 0, count);
    const struct table_column columns[] = {{sheet->heading, TABLE_CODE, 0, width},
                                           TEXT_NAME_COLUMN(sheet->detail_heading)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < count; i++) {
        const struct sheet_row *row = &sheet->rows.items[i];
        table_add(&table, "%s  %s", row->figures, row->name);
        table_take(&table, sheet_detail(row));
    }
    table_print(&table, out);
}
