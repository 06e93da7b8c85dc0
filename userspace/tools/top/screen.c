#include "userspace/tools/top/screen.h"

#include "base/text.h"
#include "userspace/terminal/width.h"
#include "userspace/tools/top/terminal.h"

#include <curses.h>

enum {
    /* A shorter window leaves out the vital signs, or it would have little room for the table. */
    LINES_FOR_VITAL_SIGNS = 12,
    ESCAPE = 27,
    RUB_OUT = 127,
};

enum pair {
    PAIR_TITLE = 1,
    PAIR_PLUGIN,
    PAIR_NOTICE,
};

static const char *const help[] = {
    "Up, Down, PgUp, PgDn, Home, End   move",
    "Enter, Right, c    the callers of this row; in the list of programs, this program's code",
    "Esc, Left          clear the filter, or go back",
    "s                  sort by self, total or name",
    "g                  group by function, module, package, thread label or owner",
    "/                  show only the names that hold some text",
    "a                  switch between the programs and the code of all of them",
    "p, Space           pause the display; sampling goes on",
    "w                  write the latest samples as a recording",
    "q                  quit",
    "",
    "SELF is the share of samples in the code itself; TOTAL includes what it calls.",
    "A name that starts with ~ is a guess. <0x...> is a procedure without a name.",
};

void screen_init(struct screen *screen, const struct window *window, const struct sheet_choice *choice)
{
    *screen = (struct screen){.window = window, .place = {.choice = *choice, .selected = RECORDING_NONE}};
    if (!getenv("NO_COLOR") && start_color() == OK && use_default_colors() == OK) {
        init_pair(PAIR_TITLE, COLOR_CYAN, -1);
        init_pair(PAIR_PLUGIN, COLOR_MAGENTA, -1);
        init_pair(PAIR_NOTICE, COLOR_YELLOW, -1);
    }
}

void screen_deinit(struct screen *screen)
{
    free(screen->ending);
    free(screen->message);
    VEC_DEINIT(&screen->history);
    sheet_deinit(&screen->sheet);
}

/* The last column stays empty, as writing there moves the cursor to the next line. */
static int columns_left(void)
{
    return COLS - 1 - getcurx(stdscr);
}

static void put(attr_t attributes, const char *text)
{
    attrset(attributes);
    terminal_put(text, columns_left());
}

static void put_line(int line, attr_t attributes, const char *text)
{
    if (move(line, 0) == OK)
        put(attributes, text);
}

static int table_top(void)
{
    return LINES >= LINES_FOR_VITAL_SIGNS ? 7 : 5;
}

static size_t table_rows(void)
{
    return (size_t)MAX(LINES - table_top() - 1, 1);
}

static void draw_header(const struct screen *screen)
{
    const struct sheet *sheet = &screen->sheet;
    put_line(0, A_BOLD | COLOR_PAIR(PAIR_TITLE), "ghcprof top  ");
    if (screen->paused)
        put(A_BOLD | COLOR_PAIR(PAIR_NOTICE), "PAUSED  ");
    put(A_BOLD, sheet->subject);
    put_line(1, A_NORMAL, sheet->load);
    put_line(2, A_NORMAL, sheet->split);
    if (LINES >= LINES_FOR_VITAL_SIGNS) {
        put_line(3, A_NORMAL, sheet->memory);
        put_line(4, A_NORMAL, sheet->threads);
    }
    const char *notice = screen->message ?: screen->ending;
    put_line(table_top() - 2, notice ? COLOR_PAIR(PAIR_NOTICE) : A_BOLD, notice ?: sheet->owners);
}

/* The end of a path says most, and so does a command from its program's name on. */
static const char *telling_part(const struct screen *screen, const struct sheet_row *row, const char *detail)
{
    if (text_width(detail) <= (size_t)columns_left())
        return detail;
    if (row->line)
        return text_tail(detail, (size_t)MAX(columns_left() - 1, 0));
    return (screen->place.choice.programs ? memrchr(detail, '/', strcspn(detail, " ")) : NULL) ?: detail;
}

static void draw_row(const struct screen *screen, size_t index, int line, int detail_column)
{
    const struct sheet_row *row = &screen->sheet.rows.items[index];
    put_line(line, A_NORMAL, row->figures);
    put(A_NORMAL, "  ");
    attrset((row->guess ? A_ITALIC : A_NORMAL) | COLOR_PAIR(row->plugin ? PAIR_PLUGIN : 0));
    terminal_put(row->name, MIN(columns_left(), detail_column - 2 - getcurx(stdscr)));
    if (detail_column < COLS - 4 && move(line, detail_column) == OK) {
        SCOPED_FREE char *detail = sheet_detail(row);
        const char *shown = telling_part(screen, row, detail);
        put(A_DIM, shown == detail ? "" : "<");
        put(A_DIM, shown);
    }
    if (index == screen->cursor)
        mvchgat(line, 0, -1, A_REVERSE, 0, NULL);
}

static void draw_table(struct screen *screen)
{
    const struct sheet *sheet = &screen->sheet;
    size_t rows = table_rows(), count = sheet->rows.count;
    screen->first_row = MIN(MIN(screen->first_row, screen->cursor), count - MIN(count, rows));
    if (screen->cursor >= screen->first_row + rows)
        screen->first_row = screen->cursor + 1 - rows;

    put_line(table_top() - 1, A_BOLD, sheet->heading);
    if (!count || !sheet->rows.items) {
        put_line(table_top(), A_DIM, sheet->when_empty);
        return;
    }
    int detail_column =
        (int)(strlen(sheet->rows.items[0].figures) + sheet_name_columns(sheet, screen->first_row, rows)) + 4;
    if (detail_column < COLS - 4 && move(table_top() - 1, detail_column) == OK)
        put(A_BOLD, sheet->detail_heading);
    for (size_t i = 0; i < rows && screen->first_row + i < count && table_top() + (int)i < LINES - 1; i++)
        draw_row(screen, screen->first_row + i, table_top() + (int)i, detail_column);
}

static void draw_footer(const struct screen *screen)
{
    static const char *const keys[][2] = {{"q", "quit"},   {"?", "help"},  {"s", "sort"},  {"g", "group"},
                                          {"/", "filter"}, {"p", "pause"}, {"w", "write"}, {"Enter", "callers"}};
    const struct sheet_choice *choice = &screen->place.choice;
    move(LINES - 1, 0);
    clrtoeol();
    if (screen->typing_filter || *choice->filter) {
        put(A_BOLD | COLOR_PAIR(PAIR_NOTICE), "Filter: ");
        put(A_NORMAL, choice->filter);
        put(screen->typing_filter ? A_REVERSE : A_NORMAL, " ");
        put(A_DIM, screen->typing_filter ? "  Enter keeps it, Esc clears it" : "  Esc clears it");
        return;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        put(A_BOLD | COLOR_PAIR(PAIR_TITLE), keys[i][0]);
        put(A_NORMAL, " ");
        put(A_NORMAL, choice->programs && i + 1 == ARRAY_LENGTH(keys) ? "open" : keys[i][1]);
        put(A_NORMAL, "  ");
    }
    if (screen->history.count) {
        put(A_BOLD | COLOR_PAIR(PAIR_TITLE), "Esc");
        put(A_NORMAL, " back");
    }
}

static void draw(struct screen *screen)
{
    erase();
    draw_header(screen);
    for (size_t i = 0; screen->showing_help && i < ARRAY_LENGTH(help); i++)
        put_line(table_top() - 1 + (int)i, A_NORMAL, help[i]);
    if (!screen->showing_help)
        draw_table(screen);
    draw_footer(screen);
    refresh();
}

void screen_update(struct screen *screen)
{
    sheet_deinit(&screen->sheet);
    sheet_init(&screen->sheet, screen->window, &screen->place.choice);
    screen->cursor = 0;
    VEC_FOR_EACH (row, &screen->sheet.rows)
        if (row->id == screen->place.selected)
            screen->cursor = (size_t)(row - screen->sheet.rows.items);
    draw(screen);
}

void screen_forget_rows(struct screen *screen)
{
    struct screen_place *place = &screen->place;
    place->choice.programs |= place->choice.process != RECORDING_NONE;
    place->selected = place->choice.process = place->choice.callee = RECORDING_NONE;
    screen->history.count = 0;
}

void screen_show_message(struct screen *screen, char *message)
{
    free(screen->message);
    screen->message = text_clean(message);
}

static void move_cursor(struct screen *screen, long rows)
{
    long last = (long)screen->sheet.rows.count - 1;
    screen->cursor = (size_t)MAX(0, MIN((long)screen->cursor + rows, last));
    screen->place.selected = screen->cursor ? screen->sheet.rows.items[screen->cursor].id : RECORDING_NONE;
}

static bool handle_movement(struct screen *screen, int key)
{
    long page = (long)table_rows(), all = (long)screen->sheet.rows.count;
    const struct {
        int key;
        long rows;
    } moves[] = {{KEY_UP, -1},       {'k', -1},         {KEY_DOWN, 1},    {'j', 1},
                 {KEY_PPAGE, -page}, {KEY_NPAGE, page}, {KEY_HOME, -all}, {KEY_END, all}};
    for (size_t i = 0; i < ARRAY_LENGTH(moves); i++) {
        if (moves[i].key == key) {
            move_cursor(screen, moves[i].rows);
            return true;
        }
    }
    return false;
}

static void open_row(struct screen *screen)
{
    struct sheet_choice *choice = &screen->place.choice;
    if (!screen->sheet.rows.count || (!choice->programs && choice->grouping >= GROUP_LABEL))
        return;
    uint32_t id = screen->sheet.rows.items[screen->cursor].id;
    screen->place.selected = id;
    VEC_PUSH(&screen->history, screen->place);
    if (choice->programs)
        choice->process = id;
    else
        choice->callee = id;
    choice->programs = false;
    choice->filter[0] = '\0';
    screen->place.selected = RECORDING_NONE;
}

static void go_back(struct screen *screen)
{
    if (*screen->place.choice.filter)
        screen->place.choice.filter[0] = '\0';
    else if (screen->history.count)
        screen->place = screen->history.items[--screen->history.count];
}

/* Frames belong to one grouping, and callers have one order. */
static void leave_callers(struct screen *screen)
{
    while (screen->place.choice.callee != RECORDING_NONE && screen->history.count)
        screen->place = screen->history.items[--screen->history.count];
    screen->place.selected = RECORDING_NONE;
}

static bool is_enter(int key)
{
    return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static void type_filter(struct screen *screen, int key)
{
    char *filter = screen->place.choice.filter;
    size_t length = strlen(filter);
    if (is_enter(key) || key == ESCAPE) {
        screen->typing_filter = false;
        length = key == ESCAPE ? 0 : length;
    } else if (key == KEY_BACKSPACE || key == RUB_OUT || key == '\b') {
        while (length && ((unsigned char)filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key <= UINT8_MAX && length + 1 < SHEET_MAX_FILTER_BYTES) {
        filter[length++] = (char)key;
    }
    filter[length] = '\0';
}

static enum screen_request handle_command(struct screen *screen, int key)
{
    struct sheet_choice *choice = &screen->place.choice;
    switch (is_enter(key) ? 'c' : key) {
    case 'q':
        return SCREEN_QUIT;
    case 'w':
        return SCREEN_SAVE;
    case 'c':
    case KEY_RIGHT:
        open_row(screen);
        break;
    case ESCAPE:
    case KEY_LEFT:
        go_back(screen);
        break;
    case 's':
        leave_callers(screen);
        if (!choice->programs)
            choice->order = (choice->order + 1) % (FUNCTION_ORDER_NAME + 1);
        break;
    case 'g':
        leave_callers(screen);
        if (!choice->programs)
            choice->grouping = (choice->grouping + 1) % GROUP_COUNT;
        choice->programs = false;
        break;
    case 'a':
        leave_callers(screen);
        screen->history.count = 0;
        choice->programs = !choice->programs;
        choice->process = RECORDING_NONE;
        break;
    case 'p':
    case ' ':
        screen->paused = !screen->paused && !screen->ending;
        break;
    case '/':
        screen->typing_filter = true;
        break;
    case '?':
    case 'h':
        screen->showing_help = true;
        break;
    default:
        break;
    }
    return SCREEN_NOTHING;
}

enum screen_request screen_read_keys(struct screen *screen)
{
    for (int key; (key = getch()) != ERR;) {
        if (key == KEY_RESIZE) {
            draw(screen);
            continue;
        }
        free(TAKE_POINTER(screen->message));
        enum screen_request request = SCREEN_NOTHING;
        if (screen->showing_help) {
            screen->showing_help = false;
        } else if (handle_movement(screen, screen->typing_filter && key <= UINT8_MAX ? ERR : key)) {
            draw(screen);
            continue;
        } else if (screen->typing_filter) {
            type_filter(screen, key);
        } else {
            request = handle_command(screen, key);
        }
        if (request != SCREEN_NOTHING)
            return request;
        screen_update(screen);
    }
    return SCREEN_NOTHING;
}
