#include "userspace/tools/daemon/daemon.h"
#include "userspace/commands/command.h"
#include "userspace/commands/target_options.h"
#include "userspace/tools/daemon/config_file.h"

enum {
    OPTION_CHECK = 0x100,
    OPTION_FIRST_KEY
};

struct daemon_arguments {
    const char *config_path;
    bool check;
    VEC(struct recording_label) settings;
};

static int option_key(size_t index)
{
    return config_keys[index].letter ?: OPTION_FIRST_KEY + (int)index;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct daemon_arguments *arguments = state->input;
    if (key == 'c')
        arguments->config_path = argument;
    arguments->check |= key == OPTION_CHECK;
    for (size_t i = 0; i < config_key_count; i++) {
        if (key == option_key(i)) {
            VEC_PUSH(&arguments->settings, (struct recording_label){config_keys[i].name, argument ?: "yes"});
            return 0;
        }
    }
    return key == 'c' || key == OPTION_CHECK ? 0 : ARGP_ERR_UNKNOWN;
}

/* The command line comes last, and so wins. */
static struct error *configure(void *context, struct config *config)
{
    const struct daemon_arguments *arguments = context;
    if (arguments->config_path)
        TRY(config_file_read(config, arguments->config_path));
    VEC_FOR_EACH (setting, &arguments->settings)
        TRY(config_set(config, setting->key, setting->value));
    return NULL;
}

static struct error *check(struct daemon_arguments *arguments)
{
    SCOPED(config_deinit) struct config config;
    config_init(&config);
    return configure(arguments, &config) ?: config_check(&config);
}

static void log_line(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "ghcprof: %s\n", message);
}

static int run(int argc, char **argv)
{
    SCOPED_FREE struct argp_option *options = xcalloc(config_key_count + 3, sizeof(*options));
    options[0] = (struct argp_option){"config", 'c', "FILE", 0, "Read settings from this file, and again on SIGHUP", 0};
    options[1] = (struct argp_option){"check", OPTION_CHECK, NULL, 0, "Only check the settings", 0};
    for (size_t i = 0; i < config_key_count; i++)
        options[2 + i] =
            (struct argp_option){config_keys[i].name, option_key(i), config_keys[i].value, 0, config_keys[i].help, 0};
    const struct argp argp = {.options = options,
                              .parser = parse_option,
                              .args_doc = "--dir DIR",
                              .doc =
                                  "Record every GHC program on this machine, all the time.\v"
                                  "Examples:\n"
                                  "  sudo ghcprof daemon --dir /var/lib/ghcprof --listen 9464\n"
                                  "  sudo ghcprof report /var/lib/ghcprof --since 10m\n"
                                  "  sudo ghcprof daemon --dir /var/lib/ghcprof --push https://pyroscope.example.org"};
    SCOPED_FREE char *command_line = target_options_join(argc, argv);
    struct daemon_arguments arguments = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &arguments);
    struct error *error =
        arguments.check ? check(&arguments)
                        : daemon_run(&(struct daemon_options){configure, &arguments, command_line, {log_line, NULL}});
    VEC_DEINIT(&arguments.settings);
    return command_finish(error);
}

const struct command command_daemon = {"daemon", "Record the whole machine, all the time", run};
