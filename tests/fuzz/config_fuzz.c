/* The daemon's settings, and the times in its requests. */
#include "userspace/profile/moment.h"
#include "userspace/tools/daemon/config_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED(config_deinit) struct config config;
    config_init(&config);
    error_destroy(config_file_parse(&config, "input", bytes, length) ?: config_check(&config));
    config_wants(&config, &(struct recording_process){.name = "server", .cgroup = "/system.slice/a.service"});
    SCOPED_FREE char *text = memcpy(xcalloc(1, length + 1), bytes, length);
    error_destroy(moment_parse("since", text, 1800000000 * NS_PER_SECOND, &(struct moment){0}));
    return 0;
}
