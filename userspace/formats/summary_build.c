#include "userspace/formats/summary_build.h"

#include "userspace/formats/text.h"
#include "userspace/terminal/width.h"

enum {
    FIGURE_COLUMNS = 18,   /* "100.0% 123.4 ms  " */
    INFERRED_COLUMNS = 18, /* "  (99.9% inferred)" */
};

/* In a large build, even the dearest declaration is a small part. */
#define LEAST_PERCENT 0.1

/* `rows` are nanoseconds if `busy_ns` is set, and then their shares are of that. */
static void print_rows(const struct summary_screen *screen, const char *title, const build_rows *rows, uint64_t busy_ns)
{
    const struct query *query = &screen->view->query;
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, {"", TABLE_FIGURES, 1, 9}, TEXT_NAME_COLUMN(title)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    uint64_t whole = busy_ns ?: screen->summary->all.weight;
    for (size_t i = 0; i < MIN(rows->count, summary_row_limit(screen, SUMMARY_OTHER_ROWS)); i++) {
        const struct build_row *row = &rows->items[i];
        if (!query->has_limit && text_percent(row->weight, whole) < LEAST_PERCENT)
            break;
        text_add_share(&table, row->weight, whole);
        table_add_text(&table,
                       busy_ns ? units_duration(row->weight).text : view_weight_text(screen->view, row->weight).text);
        SCOPED_FREE char *name = text_shorten(row->name, TEXT_COLUMNS - FIGURE_COLUMNS - INFERRED_COLUMNS);
        table_take(&table, row->inferred ? xasprintf("%s  (%.1f%% inferred)", name, text_percent(row->inferred, whole))
                                         : TAKE_POINTER(name));
    }
    if (table.cells.count == table.column_count)
        return;
    fputc('\n', screen->out);
    table_print(&table, screen->out);
}

static double busy_cores(const struct build_costs *costs)
{
    return (double)costs->weight / (double)build_costs_busy_ns(costs);
}

static void print_cores(const struct summary_screen *screen)
{
    const struct build_costs *costs = &screen->summary->build;
    uint64_t busy_ns = build_costs_busy_ns(costs);
    if (!busy_ns)
        return;
    bool overlapped = build_costs_overlapped(costs);
    fprintf(screen->out, "\nCompiling kept %.1f cores busy for %s%s.\n", busy_cores(costs),
            units_duration(busy_ns).text, overlapped ? "" : ", one module at a time");
    SCOPED_VEC build_rows alone = {0};
    if (overlapped)
        build_costs_list_alone(costs, &alone);
    print_rows(screen, "Modules that ran alone, as a share of that time", &alone, busy_ns);
}

void summary_build_print(const struct summary_screen *screen)
{
    const struct build_costs *costs = &screen->summary->build;
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++) {
        SCOPED_VEC build_rows rows = {0};
        build_costs_list(costs, table, &rows);
        /* Modules that are no part of a package are ghc's "main". */
        if (table != BUILD_PACKAGES || rows.count != 1 || strcmp(rows.items[0].name, "main") != 0)
            print_rows(screen, build_table_words[table].title, &rows, 0);
    }
    print_cores(screen);
}

static json_t *rows_json(const struct summary *summary, const build_rows *rows, bool are_times)
{
    const struct query *query = &summary->view->query;
    json_t *list = json_array();
    for (size_t i = 0; i < rows->count && (!query->has_limit || !query->limit || i < query->limit); i++) {
        const struct build_row *row = &rows->items[i];
        json_array_append_new(list, json_pack("{ss so so*}", "name", row->name, are_times ? "seconds" : "total",
                                              (are_times ? json_seconds : json_count)(row->weight), "inferred",
                                              row->inferred ? json_count(row->inferred) : NULL));
    }
    return list;
}

json_t *summary_build_json(const struct summary *summary)
{
    const struct build_costs *costs = &summary->build;
    json_t *build = json_pack("{so}", "total", json_count(costs->weight));
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++) {
        SCOPED_VEC build_rows rows = {0};
        build_costs_list(costs, table, &rows);
        json_object_set_new(build, build_table_words[table].key, rows_json(summary, &rows, false));
    }
    uint64_t busy_ns = build_costs_busy_ns(costs);
    SCOPED_VEC build_rows alone = {0};
    build_costs_list_alone(costs, &alone);
    json_object_set_new(build, "busy_seconds", busy_ns ? json_seconds(busy_ns) : json_null());
    json_object_set_new(build, "busy_cores", busy_ns ? json_real(busy_cores(costs)) : json_null());
    json_object_set_new(build, "alone", rows_json(summary, &alone, true));
    return build;
}
