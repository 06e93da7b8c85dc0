/*
 * The files that processes have mapped, each held open once, so that it can still be read after it is deleted or
 * replaced, or after its process has gone. Any thread may acquire and release; one thread does all the rest.
 */
#pragma once

#include "symbolize/symbolizer.h"
#include "userspace/process/overwrite.h"

#include <sys/types.h>

struct file_table;

/* A mapping, as the kernel reports it. */
struct mapping_report {
    pid_t pid;
    uint64_t start, end, file_offset;
    dev_t device;
    uint64_t inode; /* 0 for anonymous memory */
    const char *path;
    uint64_t time_ns; /* when it was made, or 0 for one that /proc lists now */
};

enum file_state {
    FILE_UNREAD,
    FILE_READY,
    FILE_UNUSABLE
};

struct mapped_file {
    uint32_t serial; /* never reused */
    int fd;
    int copy_fd;             /* its contents as they were mapped, or -1 */
    int root_fd;             /* the root directory of the process that mapped it, or -1 if that is ours */
    char *path;              /* as that process saw it, cleaned */
    char *root;              /* where we see that root, or "" */
    struct file_stamp stamp; /* zero if it was overwritten before it could be opened */
    uint64_t overwritten_ns; /* when that was noticed, if there is no copy; or 0 */

    enum file_state state;
    uint32_t handle; /* the symbolizer's, once the file is ready */
    struct file_info info;
    struct map shapes;             /* frame shapes, by the file's own address */
    VEC(struct unwind_rule) rules; /* sorted */

    struct code_range own_range; /* see own_code.h */
    bool own_range_read, own_range_mixed;

    /* The table's own. */
    dev_t device;
    uint64_t inode, unused_since_ns;
    unsigned references;
};

/* `symbolizer` and `warnings` must outlive the table. */
struct file_table *file_table_create(struct symbolizer *symbolizer, const struct warnings *warnings);
void file_table_destroy(struct file_table *table);
DEFINE_SCOPED(struct file_table, file_table_destroy)
/* From now on, files that are likely to be overwritten are copied as they are opened, up to this much at a time. */
void file_table_allow_copies(struct file_table *table, uint64_t bytes);
struct symbolizer *file_table_symbolizer(const struct file_table *table);

/* A reference to the very file behind the mapping, or NULL for anonymous memory and for a file that cannot be opened.
 */
struct mapped_file *file_table_acquire(struct file_table *table, const struct mapping_report *report);
/* Both accept NULL. */
struct mapped_file *file_table_share(struct file_table *table, struct mapped_file *file);
void file_table_release(struct file_table *table, struct mapped_file *file);
/* Closes files that nothing refers to: deleted ones at once, others when they are old or many. */
void file_table_sweep(struct file_table *table);

/* Has the symbolizer look at the file, if it has not yet. False if it is no usable ELF file. */
bool file_table_read(struct file_table *table, struct mapped_file *file);
/* Where to read its contents. */
static inline int mapped_file_contents(const struct mapped_file *file)
{
    return file->copy_fd >= 0 ? file->copy_fd : file->fd;
}
/* Bytes of a file that is ready, by its own address: all of them, or false. */
bool mapped_file_read(const struct mapped_file *file, uint64_t address, size_t length, void *into);
/* Call it after each read or answer from the symbolizer. False if that may be of another file, which is given up. */
bool file_table_confirm(struct file_table *table, struct mapped_file *file);
/* Rises whenever a file becomes ready. */
uint32_t file_table_read_count(const struct file_table *table);
/* Warns, once, that the file's names and rules are lost. Destroys `error`. */
void file_table_give_up(struct file_table *table, struct mapped_file *file, struct error *error);
