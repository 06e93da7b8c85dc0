#include "userspace/sources/ptrace/thread_stat.h"

#include "base/scope.h"
#include "userspace/system/proc.h"

#include <fcntl.h>
#include <string.h>

static bool read_file(int *fd, pid_t pid, pid_t tid, const char *name, char *text, size_t room)
{
    if (*fd < 0) {
        snprintf(text, room, "/proc/%d/task/%d/%s", pid, tid, name);
        *fd = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t length = *fd < 0 ? -1 : pread(*fd, text, room - 1, 0);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

bool thread_clock_read(struct thread_files *files, pid_t pid, pid_t tid, struct thread_clock *clock)
{
    char text[80], *at;
    if (!read_file(&files->clock_fd, pid, tid, "schedstat", text, sizeof(text)))
        return false;
    clock->cpu_ns = strtoull(text, &at, 10);
    clock->waited_ns = strtoull(at, &at, 10);
    clock->runs = strtoull(at, NULL, 10);
    return true;
}

bool thread_stat_parse(const char *text, struct thread_stat *state)
{
    enum {
        FIELD_STATE = 3,
        FIELD_FLAGS = 9,
        FIELD_SYSTEM_TIME = 15,
        FIELD_MAPPED_BYTES = 23,
        FIELD_CODE_START = 26,
        FIELD_STACK_START = 28,
        FIELD_CPU = 39,
        FIELD_DATA_START = 45,
        FIELD_DATA_END = 46,
        FLAG_EXITING = 0x4,
        FLAG_FORKED_WITHOUT_EXEC = 0x40,
        HIDDEN_CODE_START = 1,
    };
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')'), *fields[FIELD_DATA_END + 1], *at = name_end;
    for (int i = FIELD_STATE; i <= FIELD_DATA_END && at; i++)
        fields[i] = at = strchr(at + 1, ' ');
    if (!name || !at || name_end < name)
        return false;
#define NUMBER(field) strtoull(fields[field], NULL, 10)
    *state = (struct thread_stat){.letter = fields[FIELD_STATE][1],
                                  .exiting = NUMBER(FIELD_FLAGS) & FLAG_EXITING,
                                  .before_exec = NUMBER(FIELD_FLAGS) & FLAG_FORKED_WITHOUT_EXEC,
                                  .hidden = NUMBER(FIELD_CODE_START) == HIDDEN_CODE_START,
                                  .cpu = (int)NUMBER(FIELD_CPU),
                                  .system_ns = NUMBER(FIELD_SYSTEM_TIME) * proc_tick_ns(),
                                  .mapped_bytes = NUMBER(FIELD_MAPPED_BYTES),
                                  .code_start = NUMBER(FIELD_CODE_START),
                                  .stack_start = NUMBER(FIELD_STACK_START),
                                  .data_start = NUMBER(FIELD_DATA_START),
                                  .data_end = NUMBER(FIELD_DATA_END)};
#undef NUMBER
    snprintf(state->name, sizeof(state->name), "%.*s", (int)(name_end - name - 1), name + 1);
    return true;
}

bool thread_stat_read(struct thread_files *files, pid_t pid, pid_t tid, struct thread_stat *state)
{
    char text[1280];
    return read_file(&files->state_fd, pid, tid, "stat", text, sizeof(text)) && thread_stat_parse(text, state);
}

void thread_files_close(struct thread_files *files)
{
    close_scoped(&files->clock_fd);
    close_scoped(&files->state_fd);
    *files = (struct thread_files){-1, -1};
}
