#include "userspace/tools/daemon/daemon.h"

#include "userspace/tools/daemon/http_server.h"
#include "userspace/tools/daemon/loss_file.h"
#include "userspace/tools/daemon/pusher.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

enum {
    LONGEST_WAIT_MS = 250,
    REPEAT_COMPLAINT_SECONDS = 60
};

struct daemon {
    const struct daemon_options *options;
    struct metrics metrics;
    struct target target;
    struct loss_file losses;
    struct scrapes scrapes;
    uint64_t complained_ns;

    /* What a reload replaces. */
    struct config config;
    struct store store;
    struct pipeline *pipeline;
    struct routes routes;
    struct http_server *server;
    struct pusher *pusher;
};

static struct error *take_chunks(void *context, const uint8_t *bytes, size_t length, bool starts_segment)
{
    struct daemon *daemon = context;
    if (starts_segment)
        loss_file_prepare(&daemon->losses, daemon->metrics.profile);
    struct error *error = store_write(&daemon->store, bytes, length, starts_segment);
    if (!error && daemon->metrics.store_failing)
        warnings_add(&daemon->options->log, "recordings are being written again");
    metrics_count(&daemon->metrics, bytes, length, starts_segment, !error);
    if (error)
        loss_file_add(&daemon->losses, daemon->metrics.profile);
    else
        loss_file_finish(&daemon->losses, daemon->metrics.profile);
    daemon->metrics.store_bytes = daemon->store.other_bytes + daemon->store.file_bytes;
    if (starts_segment)
        malloc_trim(0);
    return error;
}

static bool wants(void *config, const struct recording_process *process)
{
    return config_wants(config, process);
}

static void complain(struct daemon *daemon, struct error *error)
{
    uint64_t now_ns = monotonic_ns();
    if (error &&
        (!daemon->complained_ns || now_ns - daemon->complained_ns >= REPEAT_COMPLAINT_SECONDS * NS_PER_SECOND)) {
        warnings_add(&daemon->options->log, "%s", error->message);
        daemon->complained_ns = now_ns;
    }
    error_destroy(error);
}

static void stop(struct daemon *daemon, bool for_good)
{
    http_server_destroy(TAKE_POINTER(daemon->server));
    /* For a reload it goes first, so that sampling carries on while it waits for the server. */
    if (!for_good)
        pusher_destroy(TAKE_POINTER(daemon->pusher), false);
    if (daemon->pipeline)
        complain(daemon, pipeline_finish(daemon->pipeline));
    pipeline_destroy(TAKE_POINTER(daemon->pipeline));
    pusher_destroy(TAKE_POINTER(daemon->pusher), true);
    loss_file_close(&daemon->losses, daemon->metrics.profile);
    store_close(&daemon->store);
}

/* The pipeline comes before any thread, as it gives up capabilities for those that follow. */
static struct error *start(struct daemon *daemon)
{
    struct config *config = &daemon->config;
    const struct warnings *log = &daemon->options->log;
    TRY(pipeline_check(&daemon->target, &config->sampling));
    TRY(store_open(&daemon->store, config->directory, config->keep_ns, config->max_bytes, log));
    bool chooses = config->names.count || config->cgroups.count;
    TRY(pipeline_create(&(struct pipeline_options){.target = &daemon->target,
                                                   .sampling = config->sampling,
                                                   .selector = {chooses ? wants : NULL, config},
                                                   .symbolizer = {.debug_dirs = config->debug_dirs.items,
                                                                  .debug_dir_count = config->debug_dirs.count},
                                                   .sink = {take_chunks, daemon},
                                                   .warnings = *log,
                                                   .command_line = daemon->options->command_line,
                                                   .labels = config->labels.items,
                                                   .label_count = config->labels.count,
                                                   .segment_ns = config->rotate_ns,
                                                   .unattended = true},
                        &daemon->pipeline));
    daemon->metrics.pushing = config->push_url;
    if (config->push_url)
        TRY(pusher_start(config, &daemon->store, &daemon->metrics, log, &daemon->pusher));
    daemon->routes = (struct routes){.directory = config->directory,
                                     .metrics = &daemon->metrics,
                                     .scrapes = &daemon->scrapes,
                                     .has_allocation = config->sampling.alloc.bytes};
    if (config->listen)
        TRY(http_server_start(config, &daemon->store, &daemon->routes, &daemon->server));
    complain(daemon, pipeline_flush(daemon->pipeline));
    if (daemon->server)
        warnings_add(log, "listening on port %u", http_server_port(daemon->server));
    warnings_add(log, "recording into %s at %u Hz", config->directory, config->sampling.frequency_hz);
    return NULL;
}

static struct error *configure(const struct daemon *daemon, struct config *config)
{
    config_init(config);
    return daemon->options->configure(daemon->options->context, config) ?: config_check(config);
}

static void swap_configs(struct config *left, struct config *right)
{
    struct config kept = *left;
    *left = *right;
    *right = kept;
}

/* Fails only if the old settings no longer work either. */
static struct error *reload(struct daemon *daemon)
{
    SCOPED(config_deinit) struct config other;
    SCOPED_ERROR struct error *error = configure(daemon, &other);
    bool tried = !error;
    if (tried) {
        stop(daemon, false);
        swap_configs(&daemon->config, &other);
        error = start(daemon);
    }
    daemon->metrics.reloads += !error;
    daemon->metrics.failed_reloads += error != NULL;
    if (error)
        warnings_add(&daemon->options->log, "the old settings stay: %s", error->message);
    if (!error || !tried)
        return NULL;
    stop(daemon, false);
    swap_configs(&daemon->config, &other);
    return start(daemon);
}

static void step(struct daemon *daemon)
{
    complain(daemon, pipeline_step(daemon->pipeline));
    uint64_t wanted_ns = daemon->routes.wanted_ns, processed_ns = pipeline_progress(daemon->pipeline).processed_ns;
    if (wanted_ns > daemon->routes.stored_ns && processed_ns >= wanted_ns) {
        complain(daemon, pipeline_flush(daemon->pipeline));
        daemon->routes.stored_ns = processed_ns;
    }
    if (store_wants_new_file(&daemon->store) && !daemon->metrics.store_failing)
        complain(daemon, pipeline_end_segment(daemon->pipeline));
}

static struct error *serve(struct daemon *daemon, int signal_fd)
{
    TRY(configure(daemon, &daemon->config));
    TRY(start(daemon));
    for (;;) {
        struct pollfd fds[] = {{signal_fd, POLLIN, 0}, {pipeline_fd(daemon->pipeline), POLLIN, 0}};
        struct signalfd_siginfo signal;
        poll(fds, ARRAY_LENGTH(fds), LONGEST_WAIT_MS);
        if (!fds[0].revents || read(signal_fd, &signal, sizeof(signal)) != sizeof(signal))
            step(daemon);
        else if (signal.ssi_signo == SIGHUP)
            TRY(reload(daemon));
        else
            return NULL;
    }
}

struct error *daemon_run(const struct daemon_options *options)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGHUP);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    SCOPED_FD int signal_fd = signalfd(-1, &caught, SFD_CLOEXEC);
    if (signal_fd < 0)
        return error_from_errno(errno, "cannot catch signals");
    struct daemon daemon = {.options = options,
                            .target = {.everything = true},
                            .losses = {.store = &daemon.store, .fd = -1},
                            .store = {.directory_fd = -1, .lock_fd = -1, .file_fd = -1}};
    struct error *error = serve(&daemon, signal_fd);
    stop(&daemon, true);
    config_deinit(&daemon.config);
    metrics_deinit(&daemon.metrics);
    return error;
}
