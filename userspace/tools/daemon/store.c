#include "userspace/tools/daemon/store.h"

#include "userspace/recording/wire.h"
#include "userspace/system/units.h"
#include "userspace/tools/daemon/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

enum {
    DIRECTORY_MODE = 0750,
    FILES_IN_FULL_STORE = 8,
    NUMBER_DIGITS = 10,
};

static int by_number(const void *left, const void *right)
{
    return COMPARE(((const struct stored_file *)left)->number, ((const struct stored_file *)right)->number);
}

/* Other files in the folder are not the daemon's to delete. */
static void add_if_recording(void *context, const char *name)
{
    struct stored_file file = {.number = strtoull(name, NULL, 10)};
    int length = 0;
    (void)sscanf(name, "%*10[0-9]-%*8[0-9]T%*6[0-9]Z.data%n", &length);
    if (length && !name[length] && name[NUMBER_DIGITS] == '-') {
        memcpy(file.name, name, (size_t)length);
        VEC_PUSH((stored_files *)context, file);
    }
}

void store_list(const struct store *store, stored_files *files)
{
    folder_list(store->directory_fd, add_if_recording, files);
    VEC_SORT(files, by_number);
}

static bool look_at(const struct store *store, const struct stored_file *file, struct stat *status)
{
    return !fstatat(store->directory_fd, file->name, status, AT_SYMLINK_NOFOLLOW);
}

/* With no ages saved, the files' own times tell how much older each is than the latest, whatever the clock says now. */
static void estimate_ages(struct store *store)
{
    SCOPED_VEC stored_files files = {0};
    store_list(store, &files);
    struct stat status;
    time_t latest = 0;
    VEC_FOR_EACH (file, &files)
        if (look_at(store, file, &status))
            latest = MAX(latest, status.st_mtime);
    latest = MIN(latest, (time_t)(realtime_ns() / NS_PER_SECOND));
    VEC_FOR_EACH (file, &files)
        if (look_at(store, file, &status) && status.st_mtime < latest)
            file_ages_set(&store->ages, file->number, (uint64_t)(latest - status.st_mtime - 1) * NS_PER_SECOND);
}

static uint64_t room_beside(const struct store *store, uint64_t newest_bytes)
{
    uint64_t kept = MAX(newest_bytes + sizeof(struct chunk_header), store->max_bytes / FILES_IN_FULL_STORE);
    return store->max_bytes - MIN(store->max_bytes, kept);
}

static bool delete_file(const struct store *store, const struct stored_file *file, bool too_old)
{
    if (unlinkat(store->directory_fd, file->name, 0))
        return false;
    warnings_add(store->log, "deleted %s/%s, %s", store->directory, file->name,
                 too_old ? "which is older than the setting keep" : "to stay within the setting max-size");
    return true;
}

/* Leaves room for the file that is being written, or the next one, to reach its usual size and `newest_bytes`. */
static void delete_old_files(struct store *store, uint64_t newest_bytes)
{
    SCOPED_VEC stored_files files = {0};
    store_list(store, &files);
    uint64_t room = room_beside(store, newest_bytes), total = 0;
    struct file_ages kept = {0};
    store->other_bytes = 0;
    for (size_t i = files.count; i--;) {
        const struct stored_file *file = &files.items[i];
        struct stat status;
        if (store->file_fd < 0)
            store->number = MAX(store->number, file->number);
        else if (file->number == store->number)
            continue;
        if (!look_at(store, file, &status))
            continue;
        total += (uint64_t)status.st_size;
        uint64_t age_ns = file_ages_get_ns(&store->ages, file->number);
        if ((age_ns > store->keep_ns || total > room) && delete_file(store, file, age_ns > store->keep_ns))
            continue;
        store->other_bytes += (uint64_t)status.st_size;
        file_ages_set(&kept, file->number, age_ns);
    }
    file_ages_deinit(&store->ages);
    store->ages = kept;
    file_ages_save(&store->ages, store->directory_fd);
}

struct error *store_open(struct store *store, const char *directory, uint64_t keep_ns, uint64_t max_bytes,
                         const struct warnings *log)
{
    *store = (struct store){-1, -1, -1, .directory = directory, .keep_ns = keep_ns, .max_bytes = max_bytes, .log = log};
    struct stat status;
    if ((mkdir(directory, DIRECTORY_MODE) && errno != EEXIST) ||
        (store->directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(store->directory_fd, &status))
        return error_from_errno(errno, "cannot use the folder %s", directory);
    if (status.st_uid != geteuid() || (status.st_mode & S_IWOTH))
        return error_create(ERROR_FAILURE, "another user can change the folder %s; give the daemon one of its own",
                            directory);
    store->lock_fd = openat(store->directory_fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (store->lock_fd < 0)
        return error_from_errno(errno, "cannot write in the folder %s", directory);
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB))
        return error_create(ERROR_FAILURE, "another ghcprof daemon is using %s; stop it, or give another --dir",
                            directory);
    if (!file_ages_load(&store->ages, store->directory_fd))
        estimate_ages(store);
    delete_old_files(store, 0);
    return NULL;
}

static bool append(struct store *store, const void *bytes, size_t length)
{
    store->latest_ns = MAX(store->latest_ns, realtime_ns());
    return folder_append(store->file_fd, &store->file_bytes, bytes, length);
}

static void end_file(struct store *store)
{
    struct chunk_header end = chunk_end_mark();
    if (store->file_fd >= 0 && store->file_bytes) {
        append(store, &end, sizeof(end));
        file_ages_set(&store->ages, store->number, 0);
        /* Readers pass over a file that is older than the time they want, as it would seem after a step back. */
        struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = (time_t)(store->latest_ns / NS_PER_SECOND)}};
        if (store->latest_ns > realtime_ns())
            futimens(store->file_fd, times);
    }
    close_scoped(&store->file_fd);
    store->file_fd = -1;
    store->other_bytes += store->file_bytes;
    store->file_bytes = store->latest_ns = 0;
}

void store_close(struct store *store)
{
    if (store->file_fd >= 0) {
        end_file(store);
        file_ages_save(&store->ages, store->directory_fd);
    }
    file_ages_deinit(&store->ages);
    close_scoped(&store->lock_fd);
    close_scoped(&store->directory_fd);
    store->lock_fd = store->directory_fd = -1;
}

static bool give_next_name(struct store *store, const char *old_name)
{
    char stamp[24], name[sizeof(((struct stored_file *)0)->name)];
    time_t now = (time_t)(realtime_ns() / NS_PER_SECOND);
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    snprintf(name, sizeof(name), "%0*" PRIu64 "-%.16s.data", NUMBER_DIGITS, store->number + 1, stamp);
    if (renameat(store->directory_fd, old_name, store->directory_fd, name))
        return false;
    store->number++;
    return true;
}

/* A file takes its name only once it has its first chunks. */
static bool begin_file(struct store *store, const uint8_t *bytes, size_t length)
{
    static const char temporary[] = "new";
    end_file(store);
    delete_old_files(store, length);
    unlinkat(store->directory_fd, temporary, 0);
    store->file_fd = openat(store->directory_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_FILE_MODE);
    if (store->file_fd >= 0 && append(store, bytes, length) && give_next_name(store, temporary))
        return true;
    store->file_bytes = 0;
    return false;
}

static struct error *write_chunks(struct store *store, const uint8_t *bytes, size_t length, bool starts_segment)
{
    struct stat status;
    uint64_t file_bytes = (starts_segment ? 0 : store->file_bytes) + length;
    if (file_bytes + sizeof(struct chunk_header) > store->max_bytes)
        return error_create(ERROR_LIMIT,
                            "%s of samples came at once, too much for a max-size of %s, so they are lost; raise "
                            "max-size, or lower the frequency",
                            units_bytes(length).text, units_bytes(store->max_bytes).text);
    if (!starts_segment && store->file_fd >= 0 && !fstat(store->file_fd, &status) && !status.st_nlink)
        return error_create(ERROR_FAILURE, "the newest recording in %s was deleted; starting another",
                            store->directory);
    if (!starts_segment && store->other_bytes > room_beside(store, file_bytes))
        delete_old_files(store, file_bytes);
    if (starts_segment ? begin_file(store, bytes, length) : append(store, bytes, length))
        return NULL;
    return error_from_errno(errno, "cannot write in %s, so samples are being lost", store->directory);
}

struct error *store_write(struct store *store, const uint8_t *bytes, size_t length, bool starts_segment)
{
    struct error *error = write_chunks(store, bytes, length, starts_segment);
    if (error)
        end_file(store);
    return error;
}

uint64_t store_adopt(struct store *store, const char *name)
{
    end_file(store);
    if (!give_next_name(store, name))
        return 0;
    store_notice_growth(store, store->number);
    return store->number;
}

void store_notice_growth(struct store *store, uint64_t number)
{
    file_ages_set(&store->ages, number, 0);
    delete_old_files(store, store->file_bytes);
}

bool store_wants_new_file(const struct store *store)
{
    return store->file_bytes >= store->max_bytes / FILES_IN_FULL_STORE;
}
