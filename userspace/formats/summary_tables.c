#include "userspace/formats/summary_tables.h"

#include "userspace/formats/summary_build.h"
#include "userspace/formats/text.h"
#include "userspace/model/words.h"
#include "userspace/terminal/width.h"

#include <inttypes.h>

enum {
    SHARES_COLUMNS = 15,  /* "100.0% 100.0%  " */
    PROCESS_COLUMNS = 27, /* what stands before a command line */
    NAME_COLUMNS = 56,
    OWNER_COLUMNS = 17,
    FUNCTION_ROWS = 12,
    OWNER_ROWS = 8,
    BRIEF_LEAST_PERCENT = 1,
    LABELS_LEAST_PERCENT = 3,
    PROCESS_LEAST_PERCENT = 5,
    PROCESS_LEAST_SAMPLES = 20,
};

#define PID_COLUMN ((struct table_column){"pid", TABLE_FIGURES, 1, 8})

double summary_percent(const struct summary_screen *screen, uint64_t weight)
{
    return text_percent(weight, screen->summary->all.weight);
}

size_t summary_row_limit(const struct summary_screen *screen, size_t usual)
{
    return screen->view->query.has_limit ? screen->view->query.limit ?: SIZE_MAX
           : screen->brief               ? MIN(usual, screen->brief_rows)
                                         : usual;
}

const char *summary_weight_word(const struct summary_screen *screen)
{
    return event_kinds[screen->view->event].unit == IN_BYTES ? "bytes"
           : screen->view->event == EVENT_CALLS              ? "calls"
                                                             : "time";
}

static bool is_worth_a_row(const struct summary_screen *screen, uint64_t weight)
{
    return screen->view->query.has_limit ||
           summary_percent(screen, weight) >= (screen->brief ? BRIEF_LEAST_PERCENT : 0.05);
}

static void print_table(const struct summary_screen *screen, struct table *table)
{
    fputc('\n', screen->out);
    table_print(table, screen->out);
}

static void add_share(const struct summary_screen *screen, struct table *table, uint64_t weight)
{
    text_add_share(table, weight, screen->summary->all.weight);
}

static void print_functions(const struct summary_screen *screen, const char *title, const function_rows *rows)
{
    if (!rows->count)
        return;
    size_t count = MIN(rows->count, summary_row_limit(screen, FUNCTION_ROWS));
    size_t name_width = text_name_width(screen->view, rows->items, count, NAME_COLUMNS);
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_SELF_COLUMN, TEXT_NAME_COLUMN(title)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < count; i++) {
        add_share(screen, &table, rows->items[i].total);
        add_share(screen, &table, rows->items[i].self);
        table_take(&table, text_of_frame(&screen->view->frames.items[rows->items[i].frame], name_width,
                                         TEXT_COLUMNS - SHARES_COLUMNS));
    }
    print_table(screen, &table);
}

static void print_owners(const struct summary_screen *screen)
{
    struct view *view = screen->summary->owners_view;
    SCOPED_VEC function_rows rows = {0};
    function_table_list(&screen->summary->owners, view, FUNCTION_ORDER_SELF, &rows);
    size_t count = MIN(rows.count, summary_row_limit(screen, OWNER_ROWS));
    while (count > 1 && !is_worth_a_row(screen, rows.items[count - 1].self))
        count--;
    size_t name_width = text_name_width(view, rows.items, count, NAME_COLUMNS);
    SCOPED_FREE char *title =
        xasprintf("Whose %s: your functions, with the library code that works for them", summary_weight_word(screen));
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_INFERRED_COLUMN, TEXT_NAME_COLUMN(title)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < count; i++) {
        add_share(screen, &table, rows.items[i].self);
        text_add_inferred(&table, &rows.items[i], screen->summary->all.weight);
        table_take(&table, text_of_row(view, &rows.items[i], name_width, TEXT_COLUMNS - OWNER_COLUMNS));
    }
    print_table(screen, &table);
}

static void print_by_self(const struct summary_screen *screen)
{
    SCOPED_VEC function_rows rows = {0};
    function_table_list(&screen->summary->functions, screen->view, FUNCTION_ORDER_SELF, &rows);
    while (rows.count > 1 && !is_worth_a_row(screen, rows.items[rows.count - 1].self))
        rows.count--;
    SCOPED_FREE char *title =
        xasprintf("Top %ss by own %s", query_unit_name(&screen->view->query), summary_weight_word(screen));
    bool objects = screen->view->event == EVENT_LIVE && screen->view->query.by == UNIT_FUNCTION;
    print_functions(screen, objects ? "What is live, by own bytes" : title, &rows);
}

static bool is_plugin_code(const struct view_frame *frame)
{
    return frame->flags & NAME_PLUGIN;
}

/* Libraries are installed without source locations, so code that has them is most likely the user's. */
static bool is_own_code(const struct view_frame *frame)
{
    return frame->kind == NAME_HASKELL && (*frame->file || !strcmp(frame->package, "main"));
}

static bool is_named_code(const struct view_frame *frame)
{
    return frame->kind != NAME_MARKER && !(frame->flags & NAME_UNNAMED);
}

/* By total, the top of a big program is a long chain of root frames: the user's own code comes first, if it shows. */
static void print_by_total(const struct summary_screen *screen)
{
    static const struct {
        const char *title, *heap_title;
        bool (*wanted)(const struct view_frame *frame);
        double least_step; /* a row within this fraction of the one above is taken as a link of the same chain */
    } lists[] = {
        {"Plugin code, with all that it calls", "Plugins, with all that they hold", is_plugin_code, 0},
        {"Your code, with all that it calls", "Your types and code, with all that they hold", is_own_code, 0},
        {"Where the total divides", "Who holds it", is_named_code, 0.1},
    };
    SCOPED_VEC function_rows all = {0};
    SCOPED_VEC function_rows rows = {0};
    function_table_list(&screen->summary->functions, screen->view, FUNCTION_ORDER_TOTAL, &all);
    for (size_t i = 0; i < ARRAY_LENGTH(lists) && !rows.count; i++) {
        double ceiling = 100;
        VEC_FOR_EACH (row, &all) {
            double total = summary_percent(screen, row->total);
            if (total >= SUMMARY_LEAST_PERCENT && total <= ceiling &&
                lists[i].wanted(&screen->view->frames.items[row->frame])) {
                VEC_PUSH(&rows, *row);
                ceiling = total * (1 - lists[i].least_step);
            }
        }
        print_functions(screen, screen->view->event == EVENT_LIVE ? lists[i].heap_title : lists[i].title, &rows);
    }
}

static int compare_totals(const void *a, const void *b)
{
    return COMPARE(((const struct summary_group *)b)->total, ((const struct summary_group *)a)->total);
}

static void add_group(const struct summary_screen *screen, struct table *table, const struct summary_group *group,
                      const char *mark)
{
    SCOPED_FREE char *name = text_shorten(group->name, TEXT_COLUMNS - SHARES_COLUMNS - strlen(mark));
    add_share(screen, table, group->total);
    add_share(screen, table, group->self);
    table_add(table, "%s%s", name, mark);
}

static void print_plugins(const struct summary_screen *screen)
{
    SCOPED_VEC summary_groups plugins = {0};
    summary_list_groups(&screen->summary->plugins, &plugins);
    VEC_SORT(&plugins, compare_totals);
    bool gc_apart = !screen->view->query.gc_caller && screen->summary->by_activity[ACTIVITY_GC].samples;
    const char *title = gc_apart ? "Plugins (without their GC; report --gc caller adds it)" : "Plugins";
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_SELF_COLUMN, TEXT_NAME_COLUMN(title)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < MIN(plugins.count, summary_row_limit(screen, FUNCTION_ROWS)); i++) {
        SCOPED_FREE char *amount = xasprintf(", %s", view_weight_text(screen->view, plugins.items[i].total).text);
        add_group(screen, &table, &plugins.items[i], amount);
    }
    if (plugins.count)
        print_table(screen, &table);
}

static void print_packages(const struct summary_screen *screen)
{
    SCOPED_VEC summary_groups packages = {0};
    summary_list_groups(&screen->summary->packages, &packages);
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_SELF_COLUMN,
                                           TEXT_NAME_COLUMN("Packages and libraries")};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < MIN(packages.count, summary_row_limit(screen, SUMMARY_OTHER_ROWS)); i++)
        add_group(screen, &table, &packages.items[i], packages.items[i].plugin ? " [plugin]" : "");
    print_table(screen, &table);
}

static void print_remainder(const struct summary_screen *screen, size_t shown, size_t count)
{
    if (shown < count)
        fprintf(screen->out, "%*sand %s more\n", SHARES_COLUMNS, "", units_count(count - shown).text);
}

/* A script that only starts the program does not count. */
static bool has_second_process(const struct summary_screen *screen)
{
    struct summary_amount second = screen->summary->processes.items[screen->processes.items[1]].amount;
    return second.samples >= PROCESS_LEAST_SAMPLES && summary_percent(screen, second.weight) >= PROCESS_LEAST_PERCENT;
}

static void print_processes(const struct summary_screen *screen)
{
    size_t count = MIN(screen->processes.count, summary_row_limit(screen, SUMMARY_OTHER_ROWS));
    while (count &&
           !is_worth_a_row(screen, screen->summary->processes.items[screen->processes.items[count - 1]].amount.weight))
        count--;
    if (screen->processes.count < 2 || (screen->brief && !has_second_process(screen)))
        return;
    const struct table_column columns[] = {
        TEXT_TOTAL_COLUMN, {"", TABLE_FIGURES, 1, 9}, PID_COLUMN, TEXT_NAME_COLUMN("Processes")};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = screen->processes.items[i];
        const struct recording_process *process = &screen->profile->processes.items[id];
        uint64_t weight = screen->summary->processes.items[id].amount.weight;
        add_share(screen, &table, weight);
        table_add_text(&table, view_weight_text(screen->view, weight).text);
        table_add(&table, "%u", process->pid);
        /* The program's folder would fill the line. */
        const char *command = *process->command_line ? process->command_line : process->name;
        const char *slash = memrchr(command, '/', strcspn(command, " "));
        table_take(&table, text_shorten(slash ? slash + 1 : command, TEXT_COLUMNS - PROCESS_COLUMNS));
    }
    print_table(screen, &table);
    print_remainder(screen, count, screen->processes.count);
}

/* Labels such as "worker 1" and "worker 2", or those that Warp gives to connections, say nothing about the work. */
static bool differ_in_words(const char *first, const char *second)
{
    for (;; first++, second++) {
        first += strspn(first, "0123456789");
        second += strspn(second, "0123456789");
        if (!*first || *first != *second)
            return *first != *second;
    }
}

bool summary_has_labels(const struct summary_screen *screen)
{
    SCOPED_VEC summary_threads threads = {0};
    summary_list_threads(screen->summary, &threads);
    const char *first = NULL;
    uint64_t first_weight = 0, other_weight = 0;
    VEC_FOR_EACH (thread, &threads) {
        if (!*thread->label || strstr(thread->label, "IOManager") || !strcmp(thread->label, "TimerManager"))
            continue;
        first = first ?: thread->label;
        *(differ_in_words(thread->label, first) ? &other_weight : &first_weight) += thread->amount.weight;
    }
    return summary_percent(screen, MIN(first_weight, other_weight)) >= LABELS_LEAST_PERCENT;
}

static void print_threads(const struct summary_screen *screen)
{
    SCOPED_VEC summary_threads threads = {0};
    summary_list_threads(screen->summary, &threads);
    /* In a build, the threads would only repeat the processes. */
    bool worthwhile = threads.count > 1 && screen->processes.count == 1;
    VEC_FOR_EACH (thread, &threads)
        worthwhile |= *thread->label && threads.count > 1;
    if (!worthwhile || (screen->brief && screen->view->event != EVENT_ALLOC && !summary_has_labels(screen)))
        return;
    size_t count = MIN(threads.count, summary_row_limit(screen, SUMMARY_OTHER_ROWS));
    while (screen->brief && count > 1 && !is_worth_a_row(screen, threads.items[count - 1].amount.weight))
        count--;
    const struct table_column columns[] = {
        TEXT_TOTAL_COLUMN, {"allocated", TABLE_FIGURES, 1, 9}, PID_COLUMN, TEXT_NAME_COLUMN("Haskell threads")};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < count; i++) {
        const struct summary_thread *thread = &threads.items[i];
        add_share(screen, &table, thread->amount.weight);
        table_add_text(&table, thread->allocated_bytes ? units_bytes(thread->allocated_bytes).text : "-");
        table_add(&table, "%u", screen->profile->processes.items[thread->process].pid);
        table_add(&table, "%" PRIu64 "%s%s", thread->thread, *thread->label ? " " : "", thread->label);
    }
    print_table(screen, &table);
    print_remainder(screen, count, threads.count);
}

static void print_calls(const struct summary_screen *screen)
{
    const struct view *view = screen->summary->calls_view;
    SCOPED_VEC function_rows rows = {0};
    function_table_list(&screen->summary->calls, view, FUNCTION_ORDER_SELF, &rows);
    const struct table_column columns[] = {{"calls", TABLE_FIGURES, 0, SHARES_COLUMNS - 2},
                                           TEXT_NAME_COLUMN("Counted functions")};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    VEC_FOR_EACH (row, &rows) {
        if (row->self_samples) {
            table_add_text(&table, units_count(row->self).text);
            table_take(&table, text_of_frame(&view->frames.items[row->frame], 0, TEXT_COLUMNS - SHARES_COLUMNS));
        }
    }
    if (rows.count)
        print_table(screen, &table);
}

static bool is_build(const struct summary_screen *screen)
{
    return build_leads(screen->summary->build.weight, screen->summary->all.weight);
}

/* In a build, the executables' own modules are cabal's and ghc's, and not the user's. */
static bool knows_own_code(const struct summary_screen *screen)
{
    bool is_named = screen->view->query.own.count || screen->profile->own_names.count;
    return (is_named || !is_build(screen)) && view_has_own_code(screen->summary->owners_view);
}

bool summary_omits_build(const struct summary_screen *screen)
{
    return screen->brief && is_build(screen) && screen->summary->build.weight < screen->summary->all.weight / 2;
}

bool summary_shows_build(const struct summary_screen *screen)
{
    return is_build(screen) && !summary_omits_build(screen) && screen->view->query.by == UNIT_FUNCTION;
}

bool summary_omits_compiler(const struct summary_screen *screen)
{
    return screen->brief && summary_shows_build(screen) && !query_filters_stacks(&screen->view->query) &&
           !screen->summary->plugins.count;
}

void summary_tables_print(const struct summary_screen *screen)
{
    if (screen->profile->folded || (screen->view->event == EVENT_LIVE && screen->view->query.by != UNIT_KEY)) {
        print_by_self(screen);
        print_by_total(screen);
        return;
    }
    if (screen->summary->all.samples) {
        const struct query *query = &screen->view->query;
        if (summary_shows_build(screen))
            summary_build_print(screen);
        bool has_owners = query->by != UNIT_KEY && knows_own_code(screen);
        if (query_is_by_owner(query) || has_owners)
            print_owners(screen);
        bool has_functions = !summary_omits_compiler(screen);
        if (has_functions && !query_is_by_owner(query))
            print_by_self(screen);
        if (has_functions && query->by != UNIT_CLOSURE && query->by != UNIT_KEY && !(screen->brief && has_owners))
            print_by_total(screen);
        print_plugins(screen);
        if (query->by != UNIT_KEY && !screen->brief)
            print_packages(screen);
        print_processes(screen);
        print_threads(screen);
    }
    print_calls(screen);
}
