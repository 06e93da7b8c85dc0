#include "userspace/tools/daemon/loss_file.h"

#include "userspace/recording/wire.h"
#include "userspace/recording/writer.h"
#include "userspace/system/units.h"
#include "userspace/tools/daemon/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    RESERVED_BYTES = 64 << 10,
    /* A write waits for this part of the trouble's length so far, so that a year of it needs under 600 writes. */
    WAIT_DIVISOR = 32,
};

static const char spare_name[] = "spare";

static void let_go(struct loss_file *file)
{
    close_scoped(&file->fd);
    file->fd = -1;
    file->size = file->number = 0;
}

static void reserve(struct loss_file *file)
{
    struct stat status;
    if (file->fd >= 0 && !fstat(file->fd, &status) && status.st_nlink)
        return;
    let_go(file);
    file->fd =
        openat(file->store->directory_fd, spare_name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, STORE_FILE_MODE);
    if (file->fd < 0 || fstat(file->fd, &status))
        return;
    file->size = (uint64_t)status.st_size;
    fallocate(file->fd, FALLOC_FL_KEEP_SIZE, 0, RESERVED_BYTES);
}

/* The writer starts afresh each time, but only the file's first write needs the header and the segment's record. */
static struct error *append(void *context, const uint8_t *bytes, size_t length, bool starts_segment)
{
    struct loss_file *file = context;
    if ((starts_segment && file->size) || folder_append(file->fd, &file->size, bytes, length))
        return NULL;
    return error_from_errno(errno, "cannot count the loss");
}

static void write_pending(struct loss_file *file, const struct profile *latest)
{
    reserve(file);
    if (!latest || !file->pending.time_ns)
        return;
    struct recording_segment segment = {.monotonic_ns = monotonic_ns(),
                                        .realtime_ns = realtime_ns(),
                                        .command = latest->command,
                                        .host = latest->host,
                                        .kernel = latest->kernel,
                                        .labels = latest->labels.items,
                                        .label_count = latest->labels.count};
    memcpy(segment.period, latest->period, sizeof(segment.period));
    struct recording_writer *writer = recording_writer_create((struct recording_sink){append, file});
    recording_begin_segment(writer, &segment);
    SCOPED_ERROR struct error *error = recording_flush(writer);
    recording_add_counters(writer, &file->pending);
    error = error ?: recording_flush(writer);
    recording_writer_destroy(writer);
    if (error)
        return;
    file->pending = (struct recording_counters){0};
    file->written_ns = segment.monotonic_ns;
    if (file->number)
        store_notice_growth(file->store, file->number);
}

static void publish(struct loss_file *file, const struct profile *latest)
{
    write_pending(file, latest);
    if (file->size && !file->number)
        file->number = store_adopt(file->store, spare_name);
}

void loss_file_prepare(struct loss_file *file, const struct profile *latest)
{
    if (!file->number)
        publish(file, latest);
}

void loss_file_add(struct loss_file *file, const struct profile *latest)
{
    uint64_t now_ns = monotonic_ns();
    file->pending.lost[LOSS_NOT_STORED] += latest->samples.count;
    VEC_FOR_EACH (counters, &latest->counters)
        for (int cause = 0; cause < LOSS_COUNT; cause++)
            file->pending.lost[cause] += counters->lost[cause];
    for (int cause = 0; cause < LOSS_COUNT; cause++)
        if (file->pending.lost[cause])
            file->pending.time_ns = now_ns;
    file->first_ns = file->first_ns ?: now_ns;
    if (now_ns - file->written_ns >= (now_ns - file->first_ns) / WAIT_DIVISOR)
        publish(file, latest);
}

void loss_file_finish(struct loss_file *file, const struct profile *latest)
{
    file->first_ns = 0;
    if (!file->number)
        return;
    write_pending(file, latest);
    struct chunk_header end = chunk_end_mark();
    if (!file->number || file->pending.time_ns)
        return;
    /* The second call gives back the room that was not needed. */
    if (folder_append(file->fd, &file->size, &end, sizeof(end)) && !ftruncate(file->fd, (off_t)file->size))
        store_notice_growth(file->store, file->number);
    let_go(file);
    reserve(file);
}

void loss_file_close(struct loss_file *file, const struct profile *latest)
{
    if (file->fd >= 0) {
        publish(file, latest);
        loss_file_finish(file, latest);
    }
    let_go(file);
}
