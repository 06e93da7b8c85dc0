#include "userspace/process/change.h"

#include "base/text.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/proc.h"

#include <errno.h>
#include <signal.h>

enum {
    MAX_COMMAND_LINE_BYTES = 4096
};

static char *read_command_line(pid_t pid)
{
    SCOPED_BUFFER struct buffer text = {0};
    proc_read(pid, "cmdline", MAX_COMMAND_LINE_BYTES, &text);
    for (size_t i = 0; i + 1 < text.length; i++)
        if (!text.bytes[i])
            text.bytes[i] = ' ';
    return xstrdup(text_clean((char *)text.bytes));
}

static struct process_details *read_through(pid_t thread)
{
    SCOPED_FREE char *root = proc_read_link(thread, "root");
    SCOPED_FREE char *directory = proc_read_link(thread, "cwd");
    struct process_details *details = xmalloc(sizeof(*details));
    *details = (struct process_details){.command_line = read_command_line(thread),
                                        .directory = xstrdup(proc_path_in_root(directory, root)),
                                        .cgroup = cgroups_of_process(thread)};
    return details;
}

/* The status comes last, so that it vouches for what was read before. */
struct process_details *process_details_read_named(pid_t pid, const char *name)
{
    if (kill(pid, 0) && errno == ESRCH)
        return NULL;
    struct process_details *details = read_through(pid);
    struct proc_status status;
    bool is_same = proc_read_status(pid, &status) && !status.ended && (!name || !strcmp(status.name, name));
    if (!is_same || status.state == 'Z') {
        process_details_destroy(details);
        details = is_same ? read_through(proc_live_thread(pid)) : NULL;
    }
    if (details)
        details->uid = status.uid;
    return details;
}

struct process_details *process_details_read(pid_t pid)
{
    return process_details_read_named(pid, NULL);
}

struct process_details *process_details_copy(const struct process_details *details)
{
    if (!details)
        return NULL;
    struct process_details *copy = xmalloc(sizeof(*copy));
    *copy = (struct process_details){xstrdup(details->command_line), xstrdup(details->directory),
                                     xstrdup(details->cgroup), details->uid};
    return copy;
}

void process_details_destroy(struct process_details *details)
{
    if (!details)
        return;
    free(details->command_line);
    free(details->directory);
    free(details->cgroup);
    free(details);
}

void change_discard(struct change *change, struct file_table *files)
{
    file_table_release(files, change->mapping.file);
    process_details_destroy(change->details);
    *change = (struct change){0};
}
