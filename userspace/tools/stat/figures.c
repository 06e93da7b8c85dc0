#include "userspace/tools/stat/figures.h"

#include "userspace/tools/stat/numbers.h"

#include <math.h>

/* The command line comes before it, and may itself hold line breaks. */
#define RTS_LIST_START "\n [(\"bytes allocated\""

enum {
    MAX_LINE_BYTES = 4096
};

/* NULL if the list is full. */
static struct figure *figure_named(figure_list *figures, const char *name)
{
    struct figure added = {0};
    snprintf(added.name, sizeof(added.name), "%s", name);
    VEC_FOR_EACH (figure, figures)
        if (!strcmp(figure->name, added.name))
            return figure;
    if (figures->count == FIGURES_MAX)
        return NULL;
    VEC_PUSH(figures, added);
    return &figures->items[figures->count - 1];
}

struct error *figures_parse_rts(const char *text, figure_list *figures)
{
    const char *start = strstr(text, RTS_LIST_START);
    if (!start)
        return error_create(ERROR_DAMAGED, "it ended without shutting its runtime down, so it wrote none");
    if (strstr(start + 1, RTS_LIST_START))
        return error_create(ERROR_DAMAGED, "it forked, and several processes wrote theirs to one file");
    SCOPED_FREE char *copy = xstrdup(start + 1);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        char name[64], number[64];
        double value;
        if (!strcmp(line, " ]"))
            return NULL;
        if (sscanf(line, " %*1[[,](\"%63[^\"]\", \"%63[^\"]\")", name, number) != 2)
            break;
        if (!(number_parse(number, '.', &value) || number_parse(number, ',', &value)) || !isfinite(value))
            continue;
        struct figure *figure = figure_named(figures, name);
        if (!figure)
            break;
        figure->value = value;
    }
    figures->count = 0;
    return error_create(ERROR_DAMAGED, "the file that its runtime wrote is cut short or in an unknown form");
}

static const char *spell_out(const char *event)
{
    static const char *const names[][2] = {
        {"Ir", "instructions"}, {"I1mr", "L1-instruction-misses"}, {"ILmr", "LL-instruction-misses"},
        {"Dr", "reads"},        {"D1mr", "L1-read-misses"},        {"DLmr", "LL-read-misses"},
        {"Dw", "writes"},       {"D1mw", "L1-write-misses"},       {"DLmw", "LL-write-misses"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (!strcmp(event, names[i][0]))
            return names[i][1];
    return event;
}

static bool add_totals(char *events, char *totals, figure_list *figures)
{
    char *events_left, *totals_left;
    const char *event = strtok_r(events, " \n", &events_left), *total = strtok_r(totals, " \n", &totals_left);
    if (!event)
        return false;
    for (; event && total; event = strtok_r(NULL, " \n", &events_left), total = strtok_r(NULL, " \n", &totals_left)) {
        struct figure *figure = figure_named(figures, spell_out(event));
        double value;
        if (!figure || !number_parse(total, '.', &value))
            return false;
        figure->value += value;
    }
    return !event && !total;
}

struct error *figures_add_cachegrind(FILE *file, figure_list *figures)
{
    char line[MAX_LINE_BYTES], events[MAX_LINE_BYTES] = "", totals[MAX_LINE_BYTES] = "";
    for (bool at_start = true; fgets(line, sizeof(line), file); at_start = strchr(line, '\n')) {
        if (at_start && !strncmp(line, "events:", 7))
            snprintf(events, sizeof(events), "%s", line + 7);
        if (at_start && !strncmp(line, "summary:", 8) && strchr(line, '\n'))
            snprintf(totals, sizeof(totals), "%s", line + 8);
    }
    if (!add_totals(events, totals, figures))
        return error_create(ERROR_DAMAGED, "cachegrind's output has no complete summary; check for a full disk");
    return NULL;
}
