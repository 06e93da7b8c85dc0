#include "userspace/tools/top/relay.h"

#include "base/memory.h"
#include "base/scope.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    FOLLOW_INTERVAL_MS = 50
};

struct error *relay_divert(struct relay *relay)
{
    SCOPED_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    SCOPED_FD int fd = memfd_create("command output", MFD_CLOEXEC);
    if (nothing < 0 || fd < 0 || fcntl(fd, F_SETFL, O_APPEND))
        return error_from_errno(errno, "cannot keep the command's output");
    *relay = (struct relay){.used = true, .fd = take_fd(&fd)};
    for (int stream = 0; stream < (int)ARRAY_LENGTH(relay->saved_fds); stream++) {
        relay->saved_fds[stream] = isatty(stream) ? fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
        if (relay->saved_fds[stream] >= 0)
            dup2(stream == STDIN_FILENO ? nothing : relay->fd, stream);
    }
    return NULL;
}

void relay_restore(struct relay *relay)
{
    for (int stream = 0; relay->used && stream < (int)ARRAY_LENGTH(relay->saved_fds); stream++) {
        SCOPED_FD int saved = take_fd(&relay->saved_fds[stream]);
        if (saved >= 0)
            dup2(saved, stream);
    }
}

/* Also notices that the command truncated its output. */
static off_t end_of(struct relay *relay)
{
    struct stat status;
    if (fstat(relay->fd, &status))
        return relay->position;
    if (status.st_size < relay->position)
        relay->position = 0;
    return status.st_size;
}

static void advance_to(struct relay *relay, off_t position)
{
    if (position > relay->position)
        fallocate(relay->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, position);
    relay->position = position;
}

void relay_trim(struct relay *relay)
{
    if (!relay->used)
        return;
    off_t start = end_of(relay) - RELAY_KEPT_BYTES;
    if (start > relay->position) {
        relay->dropped_bytes += start - relay->position;
        advance_to(relay, start);
    }
}

static void show(struct relay *relay)
{
    relay_trim(relay);
    if (relay->dropped_bytes)
        printf("[%s of the command's output were dropped here]\n", units_bytes((uint64_t)relay->dropped_bytes).text);
    relay->dropped_bytes = 0;
    char bytes[1 << 16];
    ssize_t length;
    for (off_t end = end_of(relay);
         relay->position < end && (length = pread(relay->fd, bytes, sizeof(bytes), relay->position)) > 0;) {
        fwrite(bytes, 1, (size_t)length, stdout);
        advance_to(relay, relay->position + length);
    }
    fflush(stdout);
}

static void *follow(void *context)
{
    struct relay *relay = context;
    while (!relay->stopping) {
        show(relay);
        poll(NULL, 0, FOLLOW_INTERVAL_MS);
    }
    return NULL;
}

void relay_follow(struct relay *relay)
{
    relay->following = relay->used && !pthread_create(&relay->thread, NULL, follow, relay);
}

void relay_deinit(struct relay *relay)
{
    if (!relay->used)
        return;
    relay->stopping = true;
    if (relay->following)
        pthread_join(relay->thread, NULL);
    show(relay);
    close(relay->fd);
    relay->used = false;
}
