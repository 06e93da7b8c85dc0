#include "userspace/commands/event_options.h"

#include "base/buffer.h"
#include "base/vec.h"
#include "userspace/commands/command.h"
#include "userspace/system/units.h"

enum {
    OPTION_ALLOC_EVERY = 0x1180,
    OPTION_NO_WATCHPOINTS,
    OPTION_COUNT,
    OPTION_WALL_FREQUENCY,
    OPTION_ALLOC_BUDGET,
};

/* What has been said so far. */
struct choices {
    struct buffer events; /* -e may repeat */
    uint64_t wall_hz;
};

static void add_counted(struct argp_state *state, struct alloc_options *options, const char *function)
{
    for (size_t i = 0; i < options->counted_count; i++)
        if (!strcmp(options->counted[i], function))
            return;
    if (!*function)
        argp_error(state, "--count takes the name of a function, such as Main.loop");
    else if (options->counted_count == ALLOC_MAX_COUNTED)
        argp_error(state, "--count takes at most %d functions; count the rest in another run", ALLOC_MAX_COUNTED);
    else
        options->counted[options->counted_count++] = function;
}

static void settle(struct argp_state *state, struct sampling *sampling, const struct choices *choices)
{
    const struct alloc_options *alloc = &sampling->alloc;
    if (choices->events.bytes)
        command_check_option(state, sampling_set_events(sampling, "-e", (const char *)choices->events.bytes));
    if (!alloc->bytes && (alloc->every_bytes || alloc->budget_percent || alloc->no_watchpoints))
        argp_error(state, "%s is about allocation; add -e alloc, or -e cpu,alloc",
                   alloc->every_bytes      ? "--alloc-every"
                   : alloc->no_watchpoints ? "--no-watchpoints"
                                           : "--alloc-budget");
    if (alloc->budget_percent && alloc->no_watchpoints)
        argp_error(state, "only watchpoints can keep to --alloc-budget; leave out --no-watchpoints");
    if (choices->wall_hz && !sampling->wall_hz)
        argp_error(state, "--wall-frequency is about wall-clock time; add -e wall, or -e cpu,wall");
    bool uses_ticks = sampling_wants(sampling, EVENT_CPU) || sampling_wants(sampling, EVENT_PAUSE);
    if (!uses_ticks && sampling->frequency_hz && !sampling->wall_hz)
        argp_error(state, "-F is about time; for allocation use --alloc-every, or add -e cpu,alloc");
    uint64_t wall_hz = choices->wall_hz;
    if (!uses_ticks && !wall_hz) {
        wall_hz = sampling->frequency_hz;
        sampling->frequency_hz = 0;
    }
    if (wall_hz > PIPELINE_MAX_WALL_HZ)
        argp_error(state, "wall-clock time is sampled at most %d times a second", PIPELINE_MAX_WALL_HZ);
    if (wall_hz)
        sampling->wall_hz = (uint32_t)wall_hz;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct sampling *sampling = state->input;
    struct alloc_options *alloc = &sampling->alloc;
    struct choices *choices = state->hook;
    switch (key) {
    case ARGP_KEY_INIT:
        state->hook = xcalloc(1, sizeof(*choices));
        return 0;
    case 'e':
        buffer_printf(&choices->events, "%s%s", choices->events.bytes ? "," : "", argument);
        return 0;
    case OPTION_WALL_FREQUENCY:
        command_check_option(state, units_parse_count("--wall-frequency", argument, 1, UINT32_MAX, &choices->wall_hz));
        return 0;
    case OPTION_ALLOC_EVERY:
        command_check_option(state, units_parse_bytes("--alloc-every", argument, &alloc->every_bytes));
        if (alloc->every_bytes < ALLOC_MIN_INTERVAL_BYTES || alloc->every_bytes > ALLOC_MAX_INTERVAL_BYTES)
            argp_error(state, "--alloc-every takes from %dk to %dG", ALLOC_MIN_INTERVAL_BYTES >> 10,
                       ALLOC_MAX_INTERVAL_BYTES >> 30);
        return 0;
    case OPTION_ALLOC_BUDGET:
        command_check_option(state, units_parse_percent("--alloc-budget", argument, 100, &alloc->budget_percent));
        if (alloc->budget_percent < 1)
            argp_error(state, "--alloc-budget takes from 1 to 100");
        return 0;
    case OPTION_NO_WATCHPOINTS:
        alloc->no_watchpoints = true;
        return 0;
    case OPTION_COUNT:
        add_counted(state, alloc, argument);
        return 0;
    case ARGP_KEY_END:
        settle(state, sampling, choices);
        return 0;
    case ARGP_KEY_FINI:
        buffer_deinit(&choices->events);
        free(choices);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp event_options_argp = {
    .options =
        (const struct argp_option[]){
            {"event", 'e', "EVENTS", 0, "cpu (default), alloc, wall, pause, or a list such as cpu,alloc", 0},
            {"wall-frequency", OPTION_WALL_FREQUENCY, "HZ", 0,
             "With -e wall: how often each thread is looked at (default 49). Without cpu or pause, -F sets it too", 0},
            {"alloc-every", OPTION_ALLOC_EVERY, "SIZE", 0,
             "With -e alloc: the mean distance between samples, if the budget allows (default: about 300 samples a "
             "second)",
             0},
            {"alloc-budget", OPTION_ALLOC_BUDGET, "PERCENT", 0,
             "With -e alloc: the most that it may slow the program (default 10; 100 sets no limit)", 0},
            {"no-watchpoints", OPTION_NO_WATCHPOINTS, NULL, 0,
             "With -e alloc: leave the debug registers alone, and sample with probes", 0},
            {"count", OPTION_COUNT, "FUNCTION", 0,
             "Count every entry of this Haskell function, which slows it greatly; may repeat", 0},
            {0},
        },
    .parser = parse_option,
};
