#include "userspace/tools/daemon/config.h"

#include "base/text.h"
#include "userspace/profile/origin.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/units.h"
#include "userspace/tools/daemon/address.h"

#include <ctype.h>
#include <fnmatch.h>

enum key {
    KEY_DIR,
    KEY_KEEP,
    KEY_MAX_SIZE,
    KEY_ROTATE,
    KEY_NAME,
    KEY_CGROUP,
    KEY_FREQUENCY,
    KEY_EVENT,
    KEY_ALLOC_EVERY,
    KEY_LABEL,
    KEY_DEBUG_DIR,
    KEY_ALLOW_UNSAFE_KERNEL,
    KEY_LISTEN,
    KEY_TOKEN_FILE,
    KEY_PUSH,
    KEY_PUSH_CREDENTIALS,
    KEY_PUSH_TENANT,
    KEY_PUSH_CA,
    KEY_PUSH_INTERVAL,
    KEY_PUSH_TIMEOUT,
    KEY_PUSH_MAX_AGE,
};

enum {
    DEFAULT_HZ = 97,
    DEFAULT_ALLOC_EVERY_BYTES = 16 << 20,
    MIN_STORE_BYTES = 1 << 20,
    MAX_LABEL_NAME_CHARS = 128,
};

const struct config_key config_keys[] = {
    [KEY_DIR] = {"dir", "DIR", "Where recordings are kept", 0},
    [KEY_KEEP] = {"keep", "DURATION", "Delete recordings older than this (default 7d)", 0},
    [KEY_MAX_SIZE] = {"max-size", "SIZE", "Delete the oldest recordings beyond this total (default 1G)", 0},
    [KEY_ROTATE] = {"rotate", "DURATION", "Start a new file this often (default 10m)", 0},
    [KEY_NAME] = {"name", "PATTERN", "Only GHC programs or services of this name; * is a wildcard; may repeat", 0},
    [KEY_CGROUP] = {"cgroup", "PATH", "Only GHC programs in or below this cgroup; may repeat", 0},
    [KEY_FREQUENCY] = {"frequency", "HZ", "Samples for each second of CPU time (default 97)", 'F'},
    [KEY_EVENT] = {"event", "EVENTS", "cpu (default), or a list such as cpu,alloc,pause", 'e'},
    [KEY_ALLOC_EVERY] = {"alloc-every", "SIZE", "The mean distance between allocation samples (default 16M)", 0},
    [KEY_LABEL] = {"label", "KEY=VALUE", "Add this label to every sample; may repeat", 0},
    [KEY_DEBUG_DIR] = {"debug-dir", "DIR", "Look for separate debug data here too; may repeat", 0},
    [KEY_ALLOW_UNSAFE_KERNEL] = {"allow-unsafe-kernel", NULL, "Sample even on a kernel version that can freeze", 0},
    [KEY_LISTEN] = {"listen", "[ADDRESS:]PORT", "Serve profiles and metrics; on loopback unless ADDRESS is given", 0},
    [KEY_TOKEN_FILE] = {"token-file", "FILE", "Require this token of every request; needed beyond loopback", 0},
    [KEY_PUSH] = {"push", "URL", "Send profiles to this Pyroscope server", 0},
    [KEY_PUSH_CREDENTIALS] = {"push-credentials", "FILE", "Holds USER:PASSWORD, or a bearer token", 0},
    [KEY_PUSH_TENANT] = {"push-tenant", "ID", "The tenant, sent as X-Scope-OrgID", 0},
    [KEY_PUSH_CA] = {"push-ca", "FILE", "Trust these certificates, and not the system's", 0},
    [KEY_PUSH_INTERVAL] = {"push-interval", "DURATION", "How much time one push covers (default 15s)", 0},
    [KEY_PUSH_TIMEOUT] = {"push-timeout", "DURATION",
                          "Try a push again after this long without an answer (default 30s)", 0},
    [KEY_PUSH_MAX_AGE] = {"push-max-age", "DURATION", "The server's age limit; older samples are not sent (default 1h)",
                          0},
};
const size_t config_key_count = ARRAY_LENGTH(config_keys);

void config_init(struct config *config)
{
    *config = (struct config){.keep_ns = 7ULL * 24 * 3600 * NS_PER_SECOND,
                              .max_bytes = 1 << 30,
                              .rotate_ns = 600 * NS_PER_SECOND,
                              .sampling = {.sampler = SAMPLER_BPF,
                                           .frequency_hz = DEFAULT_HZ,
                                           .alloc.every_bytes = DEFAULT_ALLOC_EVERY_BYTES},
                              .push_interval_ns = 15 * NS_PER_SECOND,
                              .push_timeout_ns = 30 * NS_PER_SECOND,
                              .push_max_age_ns = 3600 * NS_PER_SECOND};
}

void config_deinit(struct config *config)
{
    VEC_DEINIT(&config->names);
    VEC_DEINIT(&config->cgroups);
    VEC_DEINIT(&config->debug_dirs);
    VEC_DEINIT(&config->labels);
    strings_deinit(&config->strings);
}

static struct error *parse_span(const char *key, const char *value, uint64_t most_seconds, uint64_t *ns)
{
    TRY(units_parse_duration(key, value, ns));
    if (*ns >= NS_PER_SECOND && *ns <= most_seconds * NS_PER_SECOND)
        return NULL;
    return error_create(ERROR_USAGE, "%s takes from 1 to %s seconds", key, units_count(most_seconds).text);
}

static struct error *parse_size(const char *key, const char *value, uint64_t least, uint64_t most, uint64_t *bytes)
{
    TRY(units_parse_bytes(key, value, bytes));
    if (*bytes >= least && *bytes <= most)
        return NULL;
    return error_create(ERROR_USAGE, "%s takes from %s to %s bytes", key, units_count(least).text,
                        units_count(most).text);
}

static struct error *add_choice(text_list *list, const char *key, const char *value)
{
    if (list->count == CONFIG_MAX_CHOICES)
        return error_create(ERROR_USAGE, "%s may be given at most %d times", key, CONFIG_MAX_CHOICES);
    VEC_PUSH(list, value);
    return NULL;
}

/* As /proc/PID/cgroup gives it, without a slash at either end. */
static const char *plain_cgroup(struct config *config, const char *path)
{
    SCOPED_FREE char *plain = cgroups_path_of(path);
    return strings_keep(&config->strings, plain + 1);
}

static struct error *add_label(struct config *config, const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    struct recording_label label = {
        strings_text(&config->strings, strings_intern_length(&config->strings, text, length)),
        text + length + (text[length] == '=')};
    if (!length || length > MAX_LABEL_NAME_CHARS || isdigit((unsigned char)*text) || !strncmp(text, "__", 2) ||
        text[length] != '=' || !*label.value || strlen(label.value) > ORIGIN_MAX_VALUE_BYTES)
        return error_create(ERROR_USAGE, "label takes KEY=VALUE, with a KEY of letters, digits and _, as in region=eu");
    if (origin_is_own_key(label.key))
        return error_create(ERROR_USAGE, "ghcprof sets the label %s itself; choose another key", label.key);
    VEC_FOR_EACH (known, &config->labels) {
        if (!strcmp(known->key, label.key)) {
            *known = label;
            return NULL;
        }
    }
    if (config->labels.count == CONFIG_MAX_LABELS)
        return error_create(ERROR_USAGE, "there may be at most %d labels", CONFIG_MAX_LABELS);
    VEC_PUSH(&config->labels, label);
    return NULL;
}

static struct error *set_push_url(struct config *config, const char *url)
{
    const char *host = !strncmp(url, "https://", 8) ? url + 8 : !strncmp(url, "http://", 7) ? url + 7 : "";
    if (!*host || *host == '/' || strpbrk(host, " ?#"))
        return error_create(ERROR_USAGE, "push takes a server's address, as in https://pyroscope.example.org");
    if (memchr(host, '@', strcspn(host, "/")))
        return error_create(ERROR_USAGE,
                            "a password in the address of push would reach the logs; use push-credentials");
    config->push_url = url;
    return NULL;
}

static struct error *set_value(struct config *config, enum key key, const char *value)
{
    const uint64_t year_seconds = 366ULL * 24 * 3600;
    const char *name = config_keys[key].name;
    const char **const texts[] = {[KEY_DIR] = &config->directory,
                                  [KEY_TOKEN_FILE] = &config->token_path,
                                  [KEY_PUSH_CREDENTIALS] = &config->push_credentials_path,
                                  [KEY_PUSH_TENANT] = &config->push_tenant,
                                  [KEY_PUSH_CA] = &config->push_ca_path};
    uint64_t number;
    switch (key) {
    case KEY_KEEP:
        return parse_span(name, value, 10 * year_seconds, &config->keep_ns);
    case KEY_MAX_SIZE:
        return parse_size(name, value, MIN_STORE_BYTES, 1ULL << 44, &config->max_bytes);
    case KEY_ROTATE:
        return parse_span(name, value, 3600, &config->rotate_ns);
    case KEY_NAME:
        return add_choice(&config->names, name, value);
    case KEY_CGROUP:
        return add_choice(&config->cgroups, name, plain_cgroup(config, value));
    case KEY_DEBUG_DIR:
        return add_choice(&config->debug_dirs, name, value);
    case KEY_FREQUENCY:
        TRY(units_parse_count(name, value, 1, PIPELINE_MAX_HZ, &number));
        config->sampling.frequency_hz = (uint32_t)number;
        return NULL;
    case KEY_EVENT:
        return sampling_set_events(&config->sampling, name, value);
    case KEY_ALLOC_EVERY:
        return parse_size(name, value, ALLOC_MIN_INTERVAL_BYTES, ALLOC_MAX_INTERVAL_BYTES,
                          &config->sampling.alloc.every_bytes);
    case KEY_LABEL:
        return add_label(config, value);
    case KEY_ALLOW_UNSAFE_KERNEL:
        config->sampling.allow_unsafe_kernel = !strcmp(value, "yes");
        return strcmp(value, "yes") != 0 && strcmp(value, "no") != 0
                   ? error_create(ERROR_USAGE, "%s takes yes or no", name)
                   : NULL;
    case KEY_LISTEN:
        config->listen = value;
        return address_parse(value, &(struct address){0});
    case KEY_PUSH:
        return set_push_url(config, value);
    case KEY_PUSH_INTERVAL:
        return parse_span(name, value, 600, &config->push_interval_ns);
    case KEY_PUSH_TIMEOUT:
        return parse_span(name, value, 600, &config->push_timeout_ns);
    case KEY_PUSH_MAX_AGE:
        return parse_span(name, value, year_seconds, &config->push_max_age_ns);
    default:
        *texts[key] = value;
        return NULL;
    }
}

struct error *config_set(struct config *config, const char *key, const char *value)
{
    SCOPED_FREE char *clean = text_clean(xstrdup(value));
    for (size_t i = 0; i < config_key_count; i++) {
        if (strcmp(key, config_keys[i].name) != 0)
            continue;
        if (!*value || strcmp(clean, value) != 0)
            return error_create(ERROR_USAGE, "%s needs a value, in UTF-8 and without control characters", key);
        return set_value(config, i, strings_keep(&config->strings, value));
    }
    return error_create(ERROR_USAGE, "there is no setting '%s'; they are the long options of 'ghcprof daemon --help'",
                        key);
}

struct error *config_check(const struct config *config)
{
    struct address address;
    if (!config->directory)
        return error_create(ERROR_USAGE, "give the folder for recordings, as in --dir /var/lib/ghcprof");
    if (config->keep_ns < config->rotate_ns)
        return error_create(ERROR_USAGE,
                            "keep (%s) is shorter than rotate (%s), so no finished recording would stay; a bare "
                            "number is seconds, and 7d is seven days",
                            units_duration(config->keep_ns).text, units_duration(config->rotate_ns).text);
    if (config->listen) {
        TRY(address_parse(config->listen, &address));
        if (!address_is_loopback(&address) && !config->token_path)
            return error_create(ERROR_USAGE,
                                "%s is not a loopback address, so it needs a bearer token; add --token-file",
                                config->listen);
    }
    if (!config->push_url && (config->push_credentials_path || config->push_tenant || config->push_ca_path))
        return error_create(ERROR_USAGE, "the credentials, tenant or certificates are for a server; add --push URL");
    return NULL;
}

bool config_wants(const struct config *config, const struct recording_process *process)
{
    const char *start, *cgroup = process->cgroup + (*process->cgroup == '/');
    size_t length = origin_service(process->cgroup, &start);
    SCOPED_FREE char *service = xstrndup(start, length);
    VEC_FOR_EACH (pattern, &config->names)
        if (!fnmatch(*pattern, process->name, 0) || (length && !fnmatch(*pattern, service, 0)))
            return true;
    VEC_FOR_EACH (path, &config->cgroups) {
        length = strlen(*path);
        if (!strncmp(cgroup, *path, length) && (!length || !cgroup[length] || cgroup[length] == '/'))
            return true;
    }
    return !config->names.count && !config->cgroups.count;
}
