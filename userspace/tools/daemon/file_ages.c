#include "userspace/tools/daemon/file_ages.h"

#include "base/memory.h"
#include "base/strings.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"
#include "userspace/tools/daemon/folder.h"

#include <inttypes.h>

/* Pairs of numbers: the boot and the time since it, and then each file's number and its age at that time. */
static const char file_name[] = "ages";

/* 0 if it cannot be told. */
static uint64_t this_boot(void)
{
    SCOPED_BUFFER struct buffer id = {0};
    return proc_read_path("/proc/sys/kernel/random/boot_id", 64, &id) ? strings_hash(id.bytes, id.length) : 0;
}

static bool read_pair(char **text, uint64_t *first, uint64_t *second)
{
    *first = strtoull(*text, text, 10);
    *second = strtoull(*text, text, 10);
    return **text == '\n' && *(*text)++;
}

bool file_ages_load(struct file_ages *ages, int folder_fd)
{
    SCOPED_BUFFER struct buffer contents = {0};
    if (!folder_read_file(folder_fd, file_name, &contents))
        return false;
    char *text = (char *)contents.bytes;
    uint64_t boot, saved_ns, number, age_ns, now_ns = boottime_ns();
    if (!read_pair(&text, &boot, &saved_ns))
        return true;
    uint64_t passed_ns = !boot || !this_boot() ? 0 : boot != this_boot() ? now_ns : now_ns - MIN(saved_ns, now_ns);
    while (read_pair(&text, &number, &age_ns))
        file_ages_set(ages, number, age_ns + passed_ns);
    return true;
}

void file_ages_save(const struct file_ages *ages, int folder_fd)
{
    SCOPED_BUFFER struct buffer text = {0};
    uint64_t now_ns = boottime_ns();
    buffer_printf(&text, "%" PRIu64 " %" PRIu64 "\n", this_boot(), now_ns);
    MAP_FOR_EACH (slot, &ages->written_ns)
        buffer_printf(&text, "%" PRIu64 " %" PRIu64 "\n", slot->key, now_ns - slot->value);
    folder_write_file(folder_fd, file_name, text.bytes, text.length);
}

void file_ages_deinit(struct file_ages *ages)
{
    map_deinit(&ages->written_ns);
    *ages = (struct file_ages){0};
}

uint64_t file_ages_get_ns(const struct file_ages *ages, uint64_t number)
{
    const uint64_t *written_ns = map_find(&ages->written_ns, number);
    return written_ns ? boottime_ns() - *written_ns : 0;
}

void file_ages_set(struct file_ages *ages, uint64_t number, uint64_t age_ns)
{
    *map_upsert(&ages->written_ns, number, NULL) = boottime_ns() - age_ns;
}
