#include "userspace/tools/top/terminal.h"

#include "base/memory.h"
#include "base/scope.h"
#include "userspace/terminal/width.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <term.h>
#include <termios.h>
#include <wchar.h>
#include <wctype.h>

enum {
    ESCAPE_DELAY_MS = 25
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

/* Static, because a signal handler needs it. */
static struct {
    SCREEN *screen;
    FILE *keys;
    struct termios modes;
    char leave[256]; /* the sequences that undo a full screen */
    struct sigaction previous[ARRAY_LENGTH(fatal_signals)];
} terminal;

bool terminal_is_usable(void)
{
    const char *name = getenv("TERM");
    return isatty(STDOUT_FILENO) && name && *name && strcmp(name, "dumb") != 0 && tcgetpgrp(STDOUT_FILENO) == getpgrp();
}

struct error *terminal_check(void)
{
    int status;
    bool known = setupterm(NULL, STDOUT_FILENO, &status) == OK;
    if (known)
        del_curterm(cur_term);
    return known ? NULL : error_create(ERROR_FAILURE, "this kind of terminal is not known; try TERM=xterm, or --plain");
}

static void restore_handlers(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(fatal_signals); i++)
        sigaction(fatal_signals[i], &terminal.previous[i], NULL);
}

/* endwin is not safe in a handler. */
static void on_fatal_signal(int number)
{
    tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
    ssize_t written = write(STDOUT_FILENO, terminal.leave, strlen(terminal.leave));
    (void)written;
    restore_handlers();
    raise(number);
}

static void prepare_for_crashes(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    terminal.leave[0] = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(capabilities); i++) {
        const char *sequence = tigetstr(capabilities[i]);
        size_t used = strlen(terminal.leave);
        if (sequence)
            snprintf(terminal.leave + used, sizeof(terminal.leave) - used, "%s", sequence);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = on_fatal_signal}, &terminal.previous[i]);
    atexit(terminal_close);
}

struct error *terminal_open(void)
{
    /* Standard input may be a command's. */
    SCOPED_FILE FILE *keys = fopen("/dev/tty", "re");
    if (!keys || tcgetattr(STDOUT_FILENO, &terminal.modes))
        return error_from_errno(errno, "cannot use the terminal (--plain needs none)");
    if (!setlocale(LC_CTYPE, ""))
        setlocale(LC_CTYPE, "C.UTF-8");
    terminal.screen = newterm(NULL, stdout, keys);
    if (!terminal.screen)
        return error_create(ERROR_FAILURE, "cannot set up the terminal; try --plain");
    terminal.keys = TAKE_POINTER(keys);
    prepare_for_crashes();
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    return NULL;
}

void terminal_close(void)
{
    if (!terminal.screen)
        return;
    endwin();
    restore_handlers();
    delscreen(TAKE_POINTER(terminal.screen));
    fclose(TAKE_POINTER(terminal.keys));
}

int terminal_key_fd(void)
{
    return fileno(terminal.keys);
}

bool terminal_has_hung_up(void)
{
    return poll(&(struct pollfd){.fd = terminal_key_fd()}, 1, 0) > 0;
}

void terminal_put(const char *text, int room)
{
    if (room <= 0)
        return;
    bool cut = text_width(text) > (size_t)room;
    for (const char *end = text_head_end(text, (size_t)room - cut); text < end;) {
        const char *start = text;
        int width = (int)text_step(&text);
        size_t bytes = (size_t)(text - start);
        wchar_t character;
        /* What the locale cannot show keeps its width, or the rest of the line would move. */
        if (mbrtowc(&character, start, bytes, &(mbstate_t){0}) == bytes && iswprint((wint_t)character))
            addnwstr(&character, 1);
        else if (width)
            addnstr("??", width);
    }
    if (cut)
        addch('>');
}
