#include "userspace/profile/origin.h"

#include "base/text.h"

enum {
    CONTAINER_ID_CHARS = 64,
    SHORT_ID_CHARS = 12
};

static const char *const own_keys[] = {"service_name", "host", "cgroup", "container"};

bool origin_is_own_key(const char *key)
{
    for (size_t i = 0; i < ARRAY_LENGTH(own_keys); i++)
        if (!strcmp(key, own_keys[i]))
            return true;
    return false;
}

size_t origin_service(const char *cgroup, const char **start)
{
    *start = basename(cgroup);
    const char *suffix = strrchr(*start, '.');
    return suffix && !strcmp(suffix, ".service") ? (size_t)(suffix - *start) : 0;
}

/* Docker, containerd, CRI-O and Podman all put the container's id in the path. */
static const char *container_id(const char *cgroup)
{
    const char *found = NULL;
    for (size_t length; *cgroup; cgroup += MAX(length, 1))
        if ((length = strspn(cgroup, "0123456789abcdef")) == CONTAINER_ID_CHARS)
            found = cgroup;
    return found;
}

static void add(struct origin *origin, struct strings *strings, const char *key, const char *value, size_t length)
{
    for (size_t i = 0; i < origin->count; i++)
        if (!strcmp(origin->labels[i].key, key))
            return;
    if (!value || !*value || origin->count == ORIGIN_MAX_LABELS)
        return;
    SCOPED_FREE char *cut = text_clean(xstrndup(value, MIN(length, ORIGIN_MAX_VALUE_BYTES)));
    origin->labels[origin->count++] = (struct recording_label){key, strings_keep(strings, cut)};
    uint64_t parts[] = {origin->hash, strings_hash(key, strlen(key)), strings_hash(cut, strlen(cut))};
    origin->hash = strings_hash(parts, sizeof(parts));
}

void origin_of(const struct profile *profile, const struct recording_process *process, struct strings *strings,
               struct origin *origin)
{
    origin->count = origin->hash = 0;
    const char *service;
    size_t length = origin_service(process->cgroup, &service);
    add(origin, strings, own_keys[0],
        length           ? service
        : *process->name ? process->name
                         : "unknown",
        length ?: SIZE_MAX);
    add(origin, strings, own_keys[1], profile->host, SIZE_MAX);
    add(origin, strings, own_keys[2], process->cgroup, SIZE_MAX);
    add(origin, strings, own_keys[3], container_id(process->cgroup), SHORT_ID_CHARS);
    VEC_FOR_EACH (label, &profile->labels)
        add(origin, strings, label->key, label->value, SIZE_MAX);
}
