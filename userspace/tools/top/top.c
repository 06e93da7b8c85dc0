#include "userspace/tools/top/top.h"

#include "base/buffer.h"
#include "userspace/recording/wire.h"
#include "userspace/session/session.h"
#include "userspace/system/output_file.h"
#include "userspace/tools/top/relay.h"
#include "userspace/tools/top/screen.h"
#include "userspace/tools/top/terminal.h"

#include <errno.h>
#include <poll.h>
#include <time.h>

enum {
    /* A saved recording is the previous segment and the current one. */
    SEGMENT_SECONDS = 60,
    /* A profile remembers every process and name. Past these, the window starts afresh with the next segment. */
    MAX_REMEMBERED_PROCESSES = 10 * 1000,
    MAX_REMEMBERED_FRAMES = 500 * 1000,
    MAX_HELD_WARNINGS = 100,
    IDLE_WAIT_MS = 200,
};

struct top {
    const struct top_options *options;
    struct session session;
    struct window window;
    bool fed, started_afresh; /* since the window last advanced */
    uint64_t advanced_ns;
    uint64_t ended_ns; /* 0 while sampling goes on */
    struct buffer previous_segment, segment;

    bool interactive;
    struct screen screen;
    struct relay relay;
    VEC(char *) warnings;
    size_t warnings_shown;
    bool quit;
    struct stat saved_version; /* of the file that the previous key press wrote */
};

static bool remembers_too_much(const struct window *window)
{
    return window->profile->processes.count > MAX_REMEMBERED_PROCESSES ||
           window->views[GROUP_FUNCTION]->frames.count > MAX_REMEMBERED_FRAMES;
}

static struct error *take_chunks(void *context, const uint8_t *bytes, size_t length, bool starts_segment)
{
    struct top *top = context;
    if (starts_segment) {
        buffer_deinit(&top->previous_segment);
        top->previous_segment = top->segment;
        top->segment = (struct buffer){0};
    }
    if (starts_segment && !top->screen.paused && remembers_too_much(&top->window)) {
        window_deinit(&top->window);
        window_init(&top->window, top->options->pipeline.sampling.first_event, top->options->window_ns);
        top->started_afresh = true;
    }
    if (top->interactive)
        buffer_append(&top->segment, bytes, length);
    top->fed = true;
    return profile_feed(top->window.profile, bytes, length);
}

static void hold_warning(void *context, const char *message)
{
    struct top *top = context;
    if (top->warnings.count < MAX_HELD_WARNINGS)
        VEC_PUSH(&top->warnings, xstrdup(message));
}

/* Taking probes out is slow, and that time must not thin out the last window's rates. */
static struct error *finish(struct top *top)
{
    top->ended_ns = monotonic_ns();
    return session_finish(&top->session);
}

/* Whether there was anything new. */
static bool advance(struct top *top)
{
    if (!top->fed)
        return false;
    uint64_t now_ns = top->ended_ns ?: monotonic_ns();
    if (top->screen.paused)
        profile_drop_samples(top->window.profile);
    else
        window_advance(&top->window, now_ns - top->advanced_ns);
    top->advanced_ns = now_ns;
    top->fed = false;
    return true;
}

static struct error *print_tables(const struct top *top)
{
    struct sheet_choice choice = top->options->choice;
    SCOPED(sheet_deinit) struct sheet sheet;
    sheet_init(&sheet, &top->window, &choice);
    char clock[16];
    time_t now = time(NULL);
    strftime(clock, sizeof(clock), "%T", localtime_r(&now, &(struct tm){0}));
    printf("%s  %s\n%s\n%s\n", clock, sheet.subject, sheet.load, sheet.split);
    const char *more[] = {sheet.memory, sheet.threads, sheet.owners};
    for (size_t i = 0; i < ARRAY_LENGTH(more); i++)
        if (*more[i])
            printf("%s\n", more[i]);
    sheet_print(&sheet, top->options->limit, stdout);
    if (choice.programs && sheet.rows.count) {
        choice.programs = false;
        sheet_deinit(&sheet);
        sheet_init(&sheet, &top->window, &choice);
        sheet_print(&sheet, top->options->limit, stdout);
    }
    putchar('\n');
    return fflush(stdout) ? error_from_errno(errno, "cannot write to standard output") : NULL;
}

static struct error *run_plain(struct top *top)
{
    while (!top->session.over) {
        TRY(session_step(&top->session, -1));
        if (top->session.over)
            TRY(finish(top));
        struct error *error = advance(top) ? print_tables(top) : NULL;
        if (error && error->errnum != EPIPE)
            return error;
        top->session.over |= error != NULL;
        error_destroy(error);
    }
    return NULL;
}

static struct error *write_recording(struct top *top, char **written_path)
{
    if (!top->segment.length)
        return error_create(ERROR_FAILURE, "nothing has been sampled yet");
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(top->options->recording_path, top->options->invoker, &file));
    if (top->previous_segment.length)
        fwrite(top->previous_segment.bytes, 1, top->previous_segment.length, file.stream);
    fwrite(top->segment.bytes, 1, top->segment.length, file.stream);
    struct chunk_header end = chunk_end_mark();
    fwrite(&end, sizeof(end), 1, file.stream);
    if (fflush(file.stream) || ferror(file.stream))
        return error_from_errno(errno, "cannot write %s", top->options->recording_path);
    /* What NAME.old keeps is the file from before this run, not the previous key press's. */
    bool own = output_file_same_version(&file.version, &top->saved_version);
    TRY(output_file_finish_as(&file, own ? OUTPUT_SPARE_OTHERS : OUTPUT_KEEP_OLD));
    top->saved_version = file.version;
    *written_path = xstrdup(file.number ? file.path : top->options->recording_path);
    return NULL;
}

static void read_keys(struct top *top)
{
    enum screen_request request;
    while ((request = screen_read_keys(&top->screen)) == SCREEN_SAVE) {
        SCOPED_FREE char *path = NULL;
        SCOPED_ERROR struct error *error = write_recording(top, &path);
        screen_show_message(&top->screen, error ? xasprintf("Not written: %s", error->message)
                                                : xasprintf("Wrote %s, for `ghcprof report`.", path));
        screen_update(&top->screen);
    }
    top->quit = request == SCREEN_QUIT || terminal_has_hung_up();
}

static void refresh_screen(struct top *top)
{
    if (top->started_afresh)
        screen_forget_rows(&top->screen);
    top->started_afresh = false;
    if (top->warnings_shown < top->warnings.count)
        screen_show_message(&top->screen, xasprintf("Warning: %s", top->warnings.items[top->warnings_shown++]));
    screen_update(&top->screen);
}

/* The last window stays up to be looked at. Any signal is left for session_end. */
static void show_until_quit(struct top *top)
{
    top->screen.ending = xstrdup("The target has ended. These are its last seconds; q quits.");
    free(TAKE_POINTER(top->screen.message));
    screen_update(&top->screen);
    while (!top->quit) {
        struct pollfd fds[] = {{top->session.signal_fd, POLLIN, 0}, {terminal_key_fd(), POLLIN, 0}};
        poll(fds, ARRAY_LENGTH(fds), IDLE_WAIT_MS);
        if (fds[0].revents)
            return;
        read_keys(top);
    }
}

static struct error *run_screen(struct top *top)
{
    struct session *session = &top->session;
    screen_update(&top->screen);
    while (!session->over && !session->interrupted && !top->quit) {
        TRY(session_step(session, terminal_key_fd()));
        if (advance(top))
            refresh_screen(top);
        relay_trim(&top->relay);
        read_keys(top);
    }
    /* With a time limit, top has to end by itself. */
    if (top->quit || session->interrupted || top->options->duration_ns)
        return NULL;
    TRY(finish(top));
    advance(top);
    refresh_screen(top);
    show_until_quit(top);
    return NULL;
}

static struct error *start(struct top *top)
{
    const struct top_options *options = top->options;
    struct pipeline_options pipeline = options->pipeline;
    pipeline.sink = (struct recording_sink){take_chunks, top};
    pipeline.segment_ns = SEGMENT_SECONDS * NS_PER_SECOND;
    if (top->interactive) {
        pipeline.warnings = (struct warnings){hold_warning, top};
        TRY(terminal_check());
        if (pipeline.target->command)
            TRY(relay_divert(&top->relay));
    }
    struct error *error = session_start(&top->session, &pipeline, options->invoker, options->duration_ns);
    top->session.attended = top->interactive;
    relay_restore(&top->relay);
    top->advanced_ns = monotonic_ns();
    /* Only now, as the command would inherit it. */
    signal(SIGPIPE, SIG_IGN);
    if (!error)
        pipeline_add_idle_programs(top->session.pipeline);
    return error;
}

static struct error *run(struct top *top)
{
    TRY(start(top));
    if (!top->interactive)
        return run_plain(top);
    TRY(terminal_open());
    screen_init(&top->screen, &top->window, &top->options->choice);
    struct error *error = run_screen(top);
    screen_deinit(&top->screen);
    terminal_close();
    return error;
}

static bool command_still_runs(const struct session *session)
{
    return session->child.pid && session->child.gate_fd < 0 && session->pid_fds.count &&
           !poll(&(struct pollfd){session->pid_fds.items[0], POLLIN, 0}, 1, IDLE_WAIT_MS);
}

struct error *top_run(const struct top_options *options, int *command_status)
{
    struct top top = {
        .options = options, .session.signal_fd = -1, .interactive = !options->plain && terminal_is_usable()};
    window_init(&top.window, options->pipeline.sampling.first_event, options->window_ns);
    struct error *error = run(&top);

    const struct warnings *warnings = &options->pipeline.warnings;
    VEC_FOR_EACH (warning, &top.warnings)
        warnings_add(warnings, "%s", *warning);
    if (command_still_runs(&top.session))
        warnings_add(warnings, "sampling has ended; waiting for %s, which Ctrl-C interrupts", top.session.child.name);
    relay_follow(&top.relay);
    *command_status = session_end(&top.session);
    relay_deinit(&top.relay);

    VEC_FOR_EACH (warning, &top.warnings)
        free(*warning);
    VEC_DEINIT(&top.warnings);
    buffer_deinit(&top.previous_segment);
    buffer_deinit(&top.segment);
    window_deinit(&top.window);
    return error;
}
