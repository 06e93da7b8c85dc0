#include "userspace/tools/daemon/backlog.h"

#include "base/buffer.h"
#include "userspace/recording/wire.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    MAX_WINDOW_BYTES = 4 << 20,
    POSITION_BYTES = 63,
};

/* Always the same length, and written in place, so that it works on a full disk and is never half there. */
static bool save_position(const struct backlog *backlog)
{
    char text[POSITION_BYTES + 1];
    snprintf(text, sizeof(text), "%020" PRIu64 " %020" PRIu64 " %020" PRIu64 "\n", backlog->number, backlog->start,
             backlog->end);
    return pwrite(backlog->position_fd, text, POSITION_BYTES, 0) == POSITION_BYTES;
}

struct error *backlog_init(struct backlog *backlog, const struct store *store)
{
    *backlog = (struct backlog){.store = store, .file_fd = -1};
    backlog->position_fd = openat(store->directory_fd, "pushed", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (backlog->position_fd < 0)
        return error_from_errno(errno, "cannot write in the folder %s", store->directory);
    char text[POSITION_BYTES + 1] = "", *next = text;
    bool whole = read(backlog->position_fd, text, POSITION_BYTES) == POSITION_BYTES;
    backlog->number = strtoull(next, &next, 10);
    backlog->start = strtoull(next, &next, 10);
    backlog->end = strtoull(next, &next, 10);
    if (!whole || *next != '\n' || backlog->start > backlog->end || backlog->number > store->number) {
        backlog->number = store->number + 1;
        backlog->start = backlog->end = 0;
        save_position(backlog);
    }
    return NULL;
}

static void close_file(struct backlog *backlog)
{
    close_scoped(&backlog->file_fd);
    backlog->file_fd = -1;
    backlog->fed = 0;
    if (backlog->profile)
        profile_destroy(TAKE_POINTER(backlog->profile));
}

void backlog_deinit(struct backlog *backlog)
{
    close_file(backlog);
    close_scoped(&backlog->position_fd);
}

static bool read_header(int fd, uint64_t offset, struct chunk_header *header)
{
    return pread(fd, header, sizeof(*header), (off_t)offset) == sizeof(*header) &&
           chunk_header_crc(header) == header->header_crc && header->stored_bytes <= RECORDING_MAX_CHUNK_BYTES;
}

/* The end of the whole chunks from `start` on, as far as they cover `span_ns`; `full` says whether they do. */
static uint64_t window_end(int fd, uint64_t start, uint64_t limit, uint64_t span_ns, bool *full)
{
    uint64_t end = start, first_ns = 0;
    struct chunk_header header;
    *full = false;
    for (uint64_t at = start ?: sizeof(struct file_header);
         !*full && read_header(fd, at, &header) && (at += sizeof(header) + header.stored_bytes) <= limit;) {
        end = at;
        if (header.kind == CHUNK_EVENTS)
            first_ns = first_ns ?: header.first_ns;
        *full =
            end - start >= MAX_WINDOW_BYTES || (header.kind == CHUNK_EVENTS && header.last_ns - first_ns >= span_ns);
    }
    return end;
}

static bool feed(struct backlog *backlog, uint64_t end)
{
    SCOPED_BUFFER struct buffer bytes = {0};
    size_t length = end - backlog->fed;
    profile_drop_samples(backlog->profile);
    if (end <= backlog->fed || length > MAX_WINDOW_BYTES + 2 * RECORDING_MAX_CHUNK_BYTES ||
        pread(backlog->file_fd, buffer_reserve(&bytes, length), length, (off_t)backlog->fed) != (ssize_t)length)
        return false;
    backlog->fed = end;
    SCOPED_ERROR struct error *error = profile_feed(backlog->profile, bytes.bytes, length);
    return !error;
}

/* When the first events from `start` on were taken, or 0 if there are none. */
static uint64_t first_event_ns(int fd, uint64_t start)
{
    struct chunk_header header;
    for (uint64_t at = start ?: sizeof(struct file_header); read_header(fd, at, &header);
         at += sizeof(header) + header.stored_bytes)
        if (header.kind == CHUNK_EVENTS)
            return header.first_ns;
    return 0;
}

/* After a restart, the chunks before the window are read again for the names that they define. */
static bool load_window(struct backlog *backlog)
{
    bool full;
    while (backlog->fed < backlog->start)
        if (!feed(backlog, window_end(backlog->file_fd, backlog->fed, backlog->start, 60 * NS_PER_SECOND, &full)))
            return false;
    return feed(backlog, backlog->end);
}

bool backlog_next(struct backlog *backlog, uint64_t span_ns, struct age_limit limit, bool drain)
{
    /* Listed first: a file that has a successor by now is complete. */
    SCOPED_VEC stored_files files = {0};
    store_list(backlog->store, &files);
    VEC_FOR_EACH (file, &files) {
        if (file->number < backlog->number)
            continue;
        if (file->number > backlog->number) {
            close_file(backlog);
            backlog->number = file->number;
            backlog->start = backlog->end = 0;
        }
        if (backlog->file_fd < 0)
            backlog->file_fd = openat(backlog->store->directory_fd, file->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        bool newest = file + 1 == files.items + files.count, full = true;
        if (fstat(backlog->file_fd, &status))
            continue;
        backlog->sampled_ns = first_event_ns(backlog->file_fd, backlog->start);
        if (!newest && backlog->sampled_ns &&
            age_limit_excludes(limit, (uint64_t)(status.st_mtime + 1) * NS_PER_SECOND, backlog->sampled_ns)) {
            warnings_add(backlog->store->log, "the rest of %s is older than push-max-age, and stays only here",
                         file->name);
            continue;
        }
        uint64_t end = backlog->end > backlog->start
                           ? backlog->end
                           : window_end(backlog->file_fd, backlog->start, (uint64_t)status.st_size, span_ns, &full);
        if (end == backlog->start || (!full && newest && !drain))
            continue;
        backlog->end = end;
        save_position(backlog);
        backlog->profile = backlog->profile ?: profile_create();
        if (load_window(backlog))
            return true;
        warnings_add(backlog->store->log, "the rest of %s is damaged, and cannot be pushed", file->name);
        close_file(backlog);
        backlog->number++;
        backlog->start = backlog->end = 0;
    }
    return false;
}

void backlog_done(struct backlog *backlog)
{
    backlog->start = backlog->end;
    save_position(backlog);
}
