#include "userspace/process/files.h"

#include "base/text.h"
#include "userspace/process/file_opener.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <pthread.h>
#include <sys/stat.h>

/* A build runs the same compiler again and again, so a file's tables outlive its last process for a while. */
enum {
    MAX_UNUSED_FILES = 192,
    UNUSED_SECONDS = 60
};

/* The thread that copies also empties the ring of samples, which would overflow during a longer copy. */
enum {
    MAX_COPY_BYTES = 64 << 20
};

struct file_table {
    struct symbolizer *symbolizer;
    const struct warnings *warnings;
    pthread_mutex_t lock;
    VEC(struct mapped_file *) files;
    struct map by_inode; /* the newest file for each device and inode */
    struct file_opener opener;
    uint32_t last_serial, read_count;
    uint64_t room_for_copies_bytes;
};

static uint64_t inode_key(dev_t device, uint64_t inode)
{
    return inode ^ (device * 0x9e3779b97f4a7c15ULL);
}

struct file_table *file_table_create(struct symbolizer *symbolizer, const struct warnings *warnings)
{
    struct file_table *table = xcalloc(1, sizeof(*table));
    table->symbolizer = symbolizer;
    table->warnings = warnings;
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void file_table_allow_copies(struct file_table *table, uint64_t bytes)
{
    table->room_for_copies_bytes = bytes;
}

struct symbolizer *file_table_symbolizer(const struct file_table *table)
{
    return table->symbolizer;
}

static void close_file(struct file_table *table, struct mapped_file *file)
{
    if (file->info.segment_count)
        symbolizer_close(table->symbolizer, file->handle);
    close(file->fd);
    close_scoped(&file->copy_fd);
    close_scoped(&file->root_fd);
    map_deinit(&file->shapes);
    free(file->rules.items);
    free(file->path);
    free(file->root);
    free(file);
}

void file_table_destroy(struct file_table *table)
{
    if (!table)
        return;
    VEC_FOR_EACH (file, &table->files)
        close_file(table, *file);
    free(table->files.items);
    map_deinit(&table->by_inode);
    file_opener_deinit(&table->opener);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

/* An open file's inode cannot be reused, but its contents can be overwritten. */
static struct mapped_file *find_unchanged(const struct file_table *table, const struct mapping_report *report)
{
    const uint64_t *found = map_find(&table->by_inode, inode_key(report->device, report->inode));
    struct mapped_file *file = found ? (struct mapped_file *)*found : NULL;
    bool same = file && file->device == report->device && file->inode == report->inode &&
                !overwrite_happened(file->fd, &file->stamp);
    return same ? file : NULL;
}

static bool is_newer_than_mapping(const struct file_stamp *stamp, const struct mapping_report *report)
{
    return report->inode && report->time_ns && overwrite_came_before_stamp(stamp, report->time_ns, report->pid);
}

static void copy_if_worthwhile(struct file_table *table, struct mapped_file *file)
{
    if (!file->inode || file->stamp.bytes > MIN(table->room_for_copies_bytes, (uint64_t)MAX_COPY_BYTES) ||
        !overwrite_is_likely(file->path, &file->stamp))
        return;
    file->copy_fd = overwrite_make_copy(file->fd, &file->stamp);
    table->room_for_copies_bytes -= file->copy_fd >= 0 ? file->stamp.bytes : 0;
}

static struct mapped_file *open_file(struct file_table *table, const struct mapping_report *report)
{
    SCOPED_FD int root_fd = -1;
    SCOPED_FREE char *path = file_opener_plain_path(report->path);
    SCOPED_FD int fd = report->inode ? file_opener_open(&table->opener, report, &root_fd) : file_opener_open_vdso();
    struct file_stamp stamp;
    if (fd < 0 || !overwrite_take_stamp(fd, &stamp))
        return NULL;
    SCOPED_FREE char *root_link = xasprintf("fd/%d", root_fd);
    char *root = root_fd < 0 ? xstrdup("") : proc_read_link(getpid(), root_link);
    struct mapped_file *file = xmalloc(sizeof(*file));
    *file = (struct mapped_file){.serial = ++table->last_serial,
                                 .fd = take_fd(&fd),
                                 .copy_fd = -1,
                                 .root_fd = take_fd(&root_fd),
                                 .path = text_clean(TAKE_POINTER(path)),
                                 .root = root,
                                 .device = report->device,
                                 .inode = report->inode};
    VEC_PUSH(&table->files, file);
    /* It then only stands for what was lost, so that the samples in it can say which file that was. */
    if (is_newer_than_mapping(&stamp, report)) {
        file->overwritten_ns = monotonic_ns();
        return file;
    }
    file->stamp = stamp;
    copy_if_worthwhile(table, file);
    *map_upsert(&table->by_inode, inode_key(file->device, file->inode), NULL) = (uint64_t)file;
    return file;
}

struct mapped_file *file_table_acquire(struct file_table *table, const struct mapping_report *report)
{
    if (!report->inode && strcmp(report->path, "[vdso]") != 0)
        return NULL;
    pthread_mutex_lock(&table->lock);
    struct mapped_file *file = find_unchanged(table, report);
    if (!file || is_newer_than_mapping(&file->stamp, report))
        file = open_file(table, report);
    if (file)
        file->references++;
    pthread_mutex_unlock(&table->lock);
    return file;
}

struct mapped_file *file_table_share(struct file_table *table, struct mapped_file *file)
{
    pthread_mutex_lock(&table->lock);
    if (file)
        file->references++;
    pthread_mutex_unlock(&table->lock);
    return file;
}

void file_table_release(struct file_table *table, struct mapped_file *file)
{
    pthread_mutex_lock(&table->lock);
    if (file && !--file->references)
        file->unused_since_ns = monotonic_ns();
    pthread_mutex_unlock(&table->lock);
}

static int compare_by_recent_use(const void *a, const void *b)
{
    const struct mapped_file *left = *(struct mapped_file *const *)a, *right = *(struct mapped_file *const *)b;
    return COMPARE(right->references ? UINT64_MAX : right->unused_since_ns,
                   left->references ? UINT64_MAX : left->unused_since_ns);
}

static bool worth_keeping(const struct mapped_file *file, uint64_t now_ns)
{
    struct stat status;
    return now_ns < file->unused_since_ns + UNUSED_SECONDS * NS_PER_SECOND && !fstat(file->fd, &status) &&
           (status.st_nlink || !file->inode) && !overwrite_happened(file->fd, &file->stamp);
}

void file_table_sweep(struct file_table *table)
{
    SCOPED_VEC VEC(struct mapped_file *) closing = {0};
    uint64_t now_ns = monotonic_ns();
    size_t kept = 0, unused = 0;
    pthread_mutex_lock(&table->lock);
    VEC_SORT(&table->files, compare_by_recent_use);
    VEC_FOR_EACH (entry, &table->files) {
        struct mapped_file *file = *entry;
        if (file->references || (worth_keeping(file, now_ns) && unused++ < MAX_UNUSED_FILES)) {
            table->files.items[kept++] = file;
            continue;
        }
        const uint64_t *newest = map_find(&table->by_inode, inode_key(file->device, file->inode));
        if (newest && *newest == (uint64_t)file)
            map_remove(&table->by_inode, inode_key(file->device, file->inode));
        table->room_for_copies_bytes += file->copy_fd >= 0 ? file->stamp.bytes : 0;
        VEC_PUSH(&closing, file);
    }
    table->files.count = kept;
    file_opener_forget_old_roots(&table->opener, now_ns);
    pthread_mutex_unlock(&table->lock);
    VEC_FOR_EACH (file, &closing)
        close_file(table, *file);
}

bool file_table_read(struct file_table *table, struct mapped_file *file)
{
    if (file->state != FILE_UNREAD)
        return file->state == FILE_READY;
    if (!file_table_confirm(table, file))
        return false;
    struct file_info info;
    struct error *error =
        symbolizer_open(table->symbolizer, mapped_file_contents(file), file->path, file->root_fd, &file->handle, &info);
    if (error) {
        file_table_give_up(table, file, error);
    } else if (!file_table_confirm(table, file) || !info.segment_count) {
        /* Without segments, it is an object file that the runtime's linker mapped. */
        symbolizer_close(table->symbolizer, file->handle);
        file->state = FILE_UNUSABLE;
    } else {
        file->info = info;
        file->state = FILE_READY;
        table->read_count++;
    }
    return file->state == FILE_READY;
}

bool file_table_confirm(struct file_table *table, struct mapped_file *file)
{
    if (file->copy_fd < 0 && !file->overwritten_ns && overwrite_happened(file->fd, &file->stamp))
        file->overwritten_ns = monotonic_ns();
    if (file->overwritten_ns && file->state != FILE_UNUSABLE)
        file_table_give_up(table, file,
                           error_create(ERROR_FAILURE,
                                        "%s was overwritten before its samples were named "
                                        "(delete it first, or use mv)",
                                        file->path));
    return !file->overwritten_ns;
}

uint32_t file_table_read_count(const struct file_table *table)
{
    return table->read_count;
}

void file_table_give_up(struct file_table *table, struct mapped_file *file, struct error *error)
{
    if (file->state != FILE_UNUSABLE)
        warnings_add(table->warnings, "%s%s%s; its code will have no names",
                     strstr(error->message, file->path) ? "" : file->path,
                     strstr(error->message, file->path) ? "" : ": ", error->message);
    file->state = FILE_UNUSABLE;
    error_destroy(error);
}

bool mapped_file_read(const struct mapped_file *file, uint64_t address, size_t length, void *into)
{
    for (uint32_t i = 0; i < file->info.segment_count; i++) {
        const struct file_segment *segment = &file->info.segments[i];
        uint64_t offset = address - segment->address;
        if (offset < segment->file_bytes && length <= segment->file_bytes - offset)
            return pread(mapped_file_contents(file), into, length, (off_t)(segment->file_offset + offset)) ==
                   (ssize_t)length;
    }
    return false;
}
