#include "userspace/process/change.h"

#include "base/text.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/proc.h"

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

struct process_details *process_details_read(pid_t pid)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status) || status.ended)
        return NULL;
    pid_t thread = status.state == 'Z' ? proc_live_thread(pid) : pid;
    SCOPED_FREE char *root = proc_read_link(thread, "root");
    SCOPED_FREE char *directory = proc_read_link(thread, "cwd");
    struct process_details *details = xmalloc(sizeof(*details));
    *details = (struct process_details){.command_line = read_command_line(thread),
                                        .directory = xstrdup(proc_path_in_root(directory, root)),
                                        .cgroup = cgroups_of_process(thread),
                                        .uid = status.uid};
    return details;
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
