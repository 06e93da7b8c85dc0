#include "userspace/tools/daemon/store.h"

#include "userspace/recording/wire.h"
#include "userspace/system/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

enum {
    DIRECTORY_MODE = 0750,
    FILE_MODE = 0640,
    FILES_IN_FULL_STORE = 8,
    NUMBER_DIGITS = 10,
};

static int by_number(const void *left, const void *right)
{
    return COMPARE(((const struct stored_file *)left)->number, ((const struct stored_file *)right)->number);
}

/* Other files in the folder are not the daemon's to delete. */
void store_list(const struct store *store, stored_files *files)
{
    int fd = openat(store->directory_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        struct stored_file file = {.number = strtoull(name, NULL, 10)};
        int length = 0;
        (void)sscanf(name, "%*10[0-9]-%*8[0-9]T%*6[0-9]Z.data%n", &length);
        if (length && !name[length] && name[NUMBER_DIGITS] == '-') {
            memcpy(file.name, name, (size_t)length);
            VEC_PUSH(files, file);
        }
    }
    if (directory)
        closedir(directory);
    VEC_SORT(files, by_number);
}

static uint64_t room_beside(const struct store *store, uint64_t newest_bytes)
{
    uint64_t kept = MAX(newest_bytes + sizeof(struct chunk_header), store->max_bytes / FILES_IN_FULL_STORE);
    return store->max_bytes - MIN(store->max_bytes, kept);
}

/* Leaves room for the file that is being written, or the next one, to reach its usual size and `newest_bytes`. */
static void delete_old_files(struct store *store, uint64_t newest_bytes)
{
    SCOPED_VEC stored_files files = {0};
    store_list(store, &files);
    uint64_t now_ns = realtime_ns(), room = room_beside(store, newest_bytes), total = 0;
    store->other_bytes = 0;
    for (size_t i = files.count; i--;) {
        struct stat status;
        if (store->file_fd < 0)
            store->number = MAX(store->number, files.items[i].number);
        else if (files.items[i].number == store->number)
            continue;
        if (fstatat(store->directory_fd, files.items[i].name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        total += (uint64_t)status.st_size;
        if (total > room || (uint64_t)(status.st_mtime + 1) * NS_PER_SECOND + store->keep_ns < now_ns)
            unlinkat(store->directory_fd, files.items[i].name, 0);
        else
            store->other_bytes += (uint64_t)status.st_size;
    }
}

struct error *store_open(struct store *store, const char *directory, uint64_t keep_ns, uint64_t max_bytes)
{
    *store = (struct store){-1, -1, -1, .directory = directory, .keep_ns = keep_ns, .max_bytes = max_bytes};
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
    delete_old_files(store, 0);
    return NULL;
}

static bool append(struct store *store, const uint8_t *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(store->file_fd, bytes + done, length - done, (off_t)(store->file_bytes + done));
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    store->file_bytes += length;
    return true;
}

static void end_file(struct store *store)
{
    struct chunk_header end = chunk_end_mark();
    if (store->file_fd >= 0 && store->file_bytes)
        append(store, (const uint8_t *)&end, sizeof(end));
    close_scoped(&store->file_fd);
    store->file_fd = -1;
}

void store_close(struct store *store)
{
    end_file(store);
    close_scoped(&store->lock_fd);
    close_scoped(&store->directory_fd);
    store->lock_fd = store->directory_fd = -1;
}

/* A file takes its name only once it has its first chunks. */
static bool begin_file(struct store *store, const uint8_t *bytes, size_t length)
{
    static const char temporary[] = "new";
    char stamp[24], name[sizeof(((struct stored_file *)0)->name)];
    time_t now = (time_t)(realtime_ns() / NS_PER_SECOND);
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    end_file(store);
    delete_old_files(store, length);
    snprintf(name, sizeof(name), "%0*" PRIu64 "-%.16s.data", NUMBER_DIGITS, store->number + 1, stamp);
    store->file_bytes = 0;
    unlinkat(store->directory_fd, temporary, 0);
    store->file_fd = openat(store->directory_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (store->file_fd < 0 || !append(store, bytes, length) ||
        renameat(store->directory_fd, temporary, store->directory_fd, name))
        return false;
    store->number++;
    return true;
}

struct error *store_write(struct store *store, const uint8_t *bytes, size_t length, bool starts_segment)
{
    struct stat status;
    if (!starts_segment && store->file_fd >= 0 && !fstat(store->file_fd, &status) && !status.st_nlink)
        return error_create(ERROR_FAILURE, "the newest recording in %s was deleted; starting another",
                            store->directory);
    if (!starts_segment && store->other_bytes > room_beside(store, store->file_bytes + length))
        delete_old_files(store, store->file_bytes + length);
    if (starts_segment ? begin_file(store, bytes, length) : append(store, bytes, length))
        return NULL;
    struct error *error = error_from_errno(errno, "cannot write in %s, so samples are being lost", store->directory);
    if (store->file_fd >= 0 && ftruncate(store->file_fd, (off_t)store->file_bytes))
        error = error_prefix(error, "the newest recording ends inside a chunk");
    return error;
}

bool store_wants_new_file(const struct store *store)
{
    return store->file_bytes >= store->max_bytes / FILES_IN_FULL_STORE;
}
