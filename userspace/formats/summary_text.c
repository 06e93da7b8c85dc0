/* The summary as a screen. */
#include "base/buffer.h"
#include "userspace/formats/text.h"
#include "userspace/model/words.h"
#include "userspace/profile/moment.h"
#include "userspace/profile/naming_advice.h"
#include "userspace/profile/summary.h"
#include "userspace/terminal/width.h"

#include <inttypes.h>

enum {
    LABEL_COLUMNS = 12,
    SHARES_COLUMNS = 15,  /* "100.0% 100.0%  " */
    PROCESS_COLUMNS = 27, /* what stands before a command line */
    NAME_COLUMNS = 56,
    FUNCTION_ROWS = 12,
    OTHER_ROWS = 8,
    VERSIONS_SHOWN = 4,
};

#define LEAST_PERCENT_SHOWN 0.5
#define PID_COLUMN ((struct table_column){"pid", TABLE_FIGURES, 1, 8})

struct screen {
    FILE *out;
    const struct summary *summary;
    const struct view *view;
    const struct profile *profile;
    summary_process_ids processes;
    struct buffer line;
};

static double share(const struct screen *screen, uint64_t weight)
{
    return text_percent(weight, screen->summary->all.weight);
}

static size_t row_limit(const struct screen *screen, size_t usual)
{
    return screen->view->query.has_limit ? screen->view->query.limit ?: SIZE_MAX : usual;
}

/* Adds to the line, after `separator` unless it is empty. */
#define ADD_PART(screen, separator, ...)                                                                               \
    do {                                                                                                               \
        buffer_printf(&(screen)->line, "%s", (screen)->line.length ? (separator) : "");                                \
        buffer_printf(&(screen)->line, __VA_ARGS__);                                                                   \
    } while (0)

static void end_line(struct screen *screen, const char *label)
{
    if (!screen->line.length)
        return;
    fprintf(screen->out, "%-*s", LABEL_COLUMNS, label);
    text_print_wrapped(screen->out, (const char *)screen->line.bytes, LABEL_COLUMNS, TEXT_COLUMNS);
    screen->line.length = 0;
}

static uint64_t span_ns(const struct screen *screen)
{
    struct time_range span = query_span(&screen->view->query, screen->profile);
    return span.until_ns - span.since_ns;
}

static void print_program(struct screen *screen)
{
    const struct recording_process *processes = screen->profile->processes.items;
    if (!screen->processes.count)
        return;
    const struct recording_process *first = &processes[screen->processes.items[0]];
    ADD_PART(screen, "", "%s (pid %u)", first->name, first->pid);
    if (screen->processes.count > 1)
        ADD_PART(screen, " ", "and %s more process%s", units_count(screen->processes.count - 1).text,
                 screen->processes.count > 2 ? "es" : "");
    const char *versions[VERSIONS_SHOWN];
    size_t count = 0;
    VEC_FOR_EACH (id, &screen->processes) {
        const char *version = processes[*id].ghc_version;
        bool skip = !*version || count == VERSIONS_SHOWN;
        for (size_t i = 0; i < count; i++)
            skip |= versions[i] == version;
        if (!skip) {
            versions[count++] = version;
            ADD_PART(screen, ", ", "GHC %s", version);
        }
    }
    if (!count && first->haskell)
        ADD_PART(screen, ", ", "GHC of unknown version");
    if (count == 1 && *first->rts_way)
        ADD_PART(screen, " ", "(%s)", first->rts_way);
    end_line(screen, "Program");
}

static void print_times(struct screen *screen)
{
    const struct summary *summary = screen->summary;
    ADD_PART(screen, "", "%s from %s", units_duration(span_ns(screen)).text,
             moment_text(query_span(&screen->view->query, screen->profile).since_ns).text);
    if (*screen->profile->host)
        ADD_PART(screen, " ", "on %s", screen->profile->host);
    VEC_FOR_EACH (label, &screen->profile->labels)
        ADD_PART(screen, ", ", "%s=%s", label->key, label->value);
    end_line(screen, "Recorded");

    uint64_t kernel_ns;
    if (screen->profile->period[EVENT_CPU])
        ADD_PART(screen, "", "%s sampled", units_duration(summary->by_event[EVENT_CPU].weight).text);
    if (summary_kernel_cpu_ns(summary, &kernel_ns))
        ADD_PART(screen, ", ", "%s by the kernel's clock", units_duration(kernel_ns).text);
    end_line(screen, "CPU time");
    if (screen->profile->period[EVENT_WALL])
        ADD_PART(screen, "", "%s, summed over threads", units_duration(summary->by_event[EVENT_WALL].weight).text);
    end_line(screen, "Wall time");
}

static void print_samples(struct screen *screen)
{
    const struct summary *summary = screen->summary;
    for (enum event event = 0; event < EVENT_CALLS; event++) {
        uint64_t period = screen->profile->period[event];
        if (!period)
            continue;
        ADD_PART(screen, ", ", "%s %s", units_count(summary->by_event[event].samples).text, event_kinds[event].key);
        if (event != EVENT_ALLOC && !screen->profile->mixed_periods)
            ADD_PART(screen, " ", "at %.0f Hz", 1e9 / (double)period);
    }
    uint64_t lost = summary_lost(summary);
    ADD_PART(screen, "; ", "%s lost", lost ? units_count(lost).text : "none");
    const char *separator = ": ";
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        if (summary->counters.lost[loss]) {
            ADD_PART(screen, separator, "%s %s", units_count(summary->counters.lost[loss]).text,
                     loss_words[loss].phrase);
            separator = ", ";
        }
    }
    if (summary->counters.other_ticks)
        ADD_PART(screen, "; ", "%s ticks in other programs", units_count(summary->counters.other_ticks).text);
    end_line(screen, "Samples");
}

static const char *weight_word(const struct screen *screen)
{
    return screen->view->event == EVENT_ALLOC ? "bytes" : screen->view->event == EVENT_CALLS ? "calls" : "time";
}

static void print_quality(struct screen *screen)
{
    const struct summary *summary = screen->summary;
    if (summary->walked.samples)
        ADD_PART(screen, "", "%s complete, %s named",
                 units_share(summary->by_walk_end[WALK_COMPLETE].samples, summary->walked.samples).text,
                 units_share(summary->named.samples, summary->walked.samples).text);
    const char *separator = "; incomplete: ";
    for (enum walk_end end = WALK_COMPLETE + 1; end < WALK_END_COUNT; end++) {
        if (summary->by_walk_end[end].samples) {
            ADD_PART(screen, separator, "%s %s", units_count(summary->by_walk_end[end].samples).text,
                     walk_end_words[end].phrase);
            separator = ", ";
        }
    }
    end_line(screen, "Stacks");
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (summary_shows_activity(summary, activity))
            ADD_PART(screen, ", ", "%s %.1f%%", activity_words[activity].phrase,
                     100 * summary_activity_share(summary, activity));
    if (!event_measures_time(screen->view->event))
        ADD_PART(screen, " ", "(of %s)", weight_word(screen));
    end_line(screen, "Split");
}

static void print_memory(struct screen *screen)
{
    const struct recording_runtime *runtime = &screen->summary->runtime;
    uint64_t bytes;
    if (summary_allocated_bytes(screen->summary, &bytes)) {
        ADD_PART(screen, "", "%s", units_bytes(bytes).text);
        if (span_ns(screen) >= NS_PER_MS)
            ADD_PART(screen, ", ", "%s/s",
                     units_bytes((uint64_t)MIN((double)bytes * 1e9 / (double)span_ns(screen), 1e19)).text);
    }
    end_line(screen, "Allocated");
    if (summary_runtime_applies(screen->summary) && runtime->has_collections) {
        ADD_PART(screen, "", "%s collection%s", units_count(runtime->collections).text,
                 runtime->collections == 1 ? "" : "s");
        uint64_t untimed = screen->summary->untimed_collections, timed = runtime->collections - untimed;
        if (untimed)
            ADD_PART(screen, " ", "(%s not timed)", units_count(untimed).text);
        if (timed)
            ADD_PART(screen, ", ", "paused %s in all, %s on average, %s at most",
                     units_duration(runtime->pause_ns).text, units_duration(runtime->pause_ns / timed).text,
                     units_duration(runtime->longest_pause_ns).text);
    }
    end_line(screen, "GC");
}

static void print_table(const struct screen *screen, struct table *table)
{
    fputc('\n', screen->out);
    table_print(table, screen->out);
}

static void add_share(const struct screen *screen, struct table *table, uint64_t weight)
{
    text_add_share(table, weight, screen->summary->all.weight);
}

static void print_functions(const struct screen *screen, const char *title, const function_rows *rows)
{
    size_t count = MIN(rows->count, row_limit(screen, FUNCTION_ROWS));
    size_t name_width = text_name_width(screen->view, rows->items, count, NAME_COLUMNS);
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_SELF_COLUMN, TEXT_NAME_COLUMN(title)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < count; i++) {
        add_share(screen, &table, rows->items[i].total);
        add_share(screen, &table, rows->items[i].self);
        table_take(&table, text_of_frame(&screen->view->frames.items[rows->items[i].frame], name_width,
                                         TEXT_COLUMNS - SHARES_COLUMNS));
    }
    if (count)
        print_table(screen, &table);
}

static void print_by_self(const struct screen *screen)
{
    SCOPED_VEC function_rows rows = {0};
    function_table_list(&screen->summary->functions, screen->view, FUNCTION_ORDER_SELF, &rows);
    while (rows.count > 1 && !screen->view->query.has_limit && share(screen, rows.items[rows.count - 1].self) < 0.05)
        rows.count--;
    SCOPED_FREE char *title =
        xasprintf("Top %ss by own %s", query_unit_name(screen->view->query.by), weight_word(screen));
    print_functions(screen, title, &rows);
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
static void print_by_total(const struct screen *screen)
{
    static const struct {
        const char *title;
        bool (*wanted)(const struct view_frame *frame);
        double least_step; /* a row within this fraction of the one above is taken as a link of the same chain */
    } lists[] = {
        {"Plugin code, with all that it calls", is_plugin_code, 0},
        {"Your code, with all that it calls", is_own_code, 0},
        {"Where the total divides", is_named_code, 0.1},
    };
    SCOPED_VEC function_rows all = {0};
    SCOPED_VEC function_rows rows = {0};
    function_table_list(&screen->summary->functions, screen->view, FUNCTION_ORDER_TOTAL, &all);
    for (size_t i = 0; i < ARRAY_LENGTH(lists) && !rows.count; i++) {
        double ceiling = 100;
        VEC_FOR_EACH (row, &all) {
            double total = share(screen, row->total);
            if (total >= LEAST_PERCENT_SHOWN && total <= ceiling &&
                lists[i].wanted(&screen->view->frames.items[row->frame])) {
                VEC_PUSH(&rows, *row);
                ceiling = total * (1 - lists[i].least_step);
            }
        }
        print_functions(screen, lists[i].title, &rows);
    }
}

static int compare_totals(const void *a, const void *b)
{
    return COMPARE(((const struct summary_group *)b)->total, ((const struct summary_group *)a)->total);
}

static void add_group(const struct screen *screen, struct table *table, const struct summary_group *group,
                      const char *mark)
{
    SCOPED_FREE char *name = text_shorten(group->name, TEXT_COLUMNS - SHARES_COLUMNS - strlen(mark));
    add_share(screen, table, group->total);
    add_share(screen, table, group->self);
    table_add(table, "%s%s", name, mark);
}

static void print_plugins(const struct screen *screen)
{
    SCOPED_VEC summary_groups plugins = {0};
    summary_list_groups(&screen->summary->plugins, &plugins);
    VEC_SORT(&plugins, compare_totals);
    bool gc_apart = !screen->view->query.gc_caller && screen->summary->by_activity[ACTIVITY_GC].samples;
    const char *title = gc_apart ? "Plugins (without their GC; report --gc caller adds it)" : "Plugins";
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_SELF_COLUMN, TEXT_NAME_COLUMN(title)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < MIN(plugins.count, row_limit(screen, FUNCTION_ROWS)); i++) {
        SCOPED_FREE char *amount = xasprintf(", %s", view_weight_text(screen->view, plugins.items[i].total).text);
        add_group(screen, &table, &plugins.items[i], amount);
    }
    if (plugins.count)
        print_table(screen, &table);
}

static void print_packages(const struct screen *screen)
{
    SCOPED_VEC summary_groups packages = {0};
    summary_list_groups(&screen->summary->packages, &packages);
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_SELF_COLUMN,
                                           TEXT_NAME_COLUMN("Packages and libraries")};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < MIN(packages.count, row_limit(screen, OTHER_ROWS)); i++)
        add_group(screen, &table, &packages.items[i], packages.items[i].plugin ? " [plugin]" : "");
    print_table(screen, &table);
}

static void print_remainder(const struct screen *screen, size_t shown, size_t count)
{
    if (shown < count)
        fprintf(screen->out, "%*sand %s more\n", SHARES_COLUMNS, "", units_count(count - shown).text);
}

static void print_processes(const struct screen *screen)
{
    if (screen->processes.count < 2)
        return;
    size_t count = MIN(screen->processes.count, row_limit(screen, OTHER_ROWS));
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

static void print_threads(const struct screen *screen)
{
    SCOPED_VEC summary_threads threads = {0};
    summary_list_threads(screen->summary, &threads);
    /* In a build, the threads would only repeat the processes. */
    bool worthwhile = threads.count > 1 && screen->processes.count == 1;
    VEC_FOR_EACH (thread, &threads)
        worthwhile |= *thread->label && threads.count > 1;
    if (!worthwhile)
        return;
    size_t count = MIN(threads.count, row_limit(screen, OTHER_ROWS));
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

static void print_calls(const struct screen *screen)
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

/* Packages that have the same remedy share a paragraph. */
static void print_unnamed(struct screen *screen)
{
    SCOPED_VEC summary_groups packages = {0};
    summary_list_unnamed(screen->summary, &packages);
    const char *label = "Unnamed";
    VEC_FOR_EACH (first, &packages) {
        if (share(screen, first->unnamed) < LEAST_PERCENT_SHOWN)
            continue;
        const char *advice = naming_advice(screen->profile, first);
        size_t listed = 0;
        VEC_FOR_EACH (package, &packages) {
            if (naming_advice(screen->profile, package) != advice)
                continue;
            if (share(screen, package->unnamed) >= LEAST_PERCENT_SHOWN && listed++ < OTHER_ROWS)
                ADD_PART(screen, ", ", "%.1f%% in %s", share(screen, package->unnamed), package->name);
            package->unnamed = 0;
        }
        ADD_PART(screen, ": ", "%s", advice);
        fputs(*label ? "\n" : "", screen->out);
        end_line(screen, label);
        label = "";
    }
}

static void print_notes(struct screen *screen)
{
    const struct summary *summary = screen->summary;
    if (text_percent(summary->by_walk_end[WALK_TOO_DEEP].samples, summary->all.samples) >= LEAST_PERCENT_SHOWN)
        ADD_PART(screen, "",
                 "some stacks were too deep to follow to their root; a larger --stack-bytes follows Haskell recursion "
                 "further");
    end_line(screen, "Note");
    for (enum event event = 0; event < EVENT_COUNT && !screen->profile->folded; event++) {
        SCOPED_FREE char *warning = summary_sparse_warning(event, summary->by_event[event].samples);
        if (warning && (event == screen->view->event || event == EVENT_ALLOC))
            ADD_PART(screen, "", "%s", warning);
        end_line(screen, "Warning");
    }
    VEC_FOR_EACH (note, &screen->profile->notes) {
        ADD_PART(screen, "", "%s", *note);
        end_line(screen, "Note");
    }
}

static void print_folded(struct screen *screen)
{
    ADD_PART(screen, "", "%s %s in folded stacks", units_count(screen->summary->all.weight).text,
             view_unit(screen->view));
    end_line(screen, "Total");
    print_by_self(screen);
    print_by_total(screen);
}

static void print_recording(struct screen *screen)
{
    print_program(screen);
    if (screen->profile->start_ns)
        print_times(screen);
    print_samples(screen);
    if (screen->summary->all.samples)
        print_quality(screen);
    print_memory(screen);
    if (screen->summary->all.samples) {
        print_by_self(screen);
        if (screen->view->query.by != UNIT_CLOSURE)
            print_by_total(screen);
        print_plugins(screen);
        print_packages(screen);
        print_processes(screen);
        print_threads(screen);
    }
    print_calls(screen);
    print_unnamed(screen);
    print_notes(screen);
}

void summary_print(const struct summary *summary, FILE *out)
{
    struct screen screen = {.out = out, .summary = summary, .view = summary->view, .profile = summary->view->profile};
    summary_list_processes(summary, &screen.processes);
    if (screen.profile->folded)
        print_folded(&screen);
    else
        print_recording(&screen);
    VEC_DEINIT(&screen.processes);
    buffer_deinit(&screen.line);
}
