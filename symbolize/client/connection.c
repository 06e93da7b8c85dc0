#include "symbolize/client/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

enum {
    /* Time is counted in waits of this length, so that what passes while ghcprof itself is stopped costs only one. */
    WAIT_SLICE_MS = 100,
    READ_BYTES = 64 << 10,
};

static int spawn(int socket_fd, int lifeline_fd, pid_t *pid)
{
    /* Above the numbers that they are moved to, even if ghcprof was started with those closed. */
    SCOPED_FD int high_socket = fcntl(socket_fd, F_DUPFD_CLOEXEC, WIRE_SOCKET_FD + 1);
    SCOPED_FD int high_lifeline = fcntl(lifeline_fd, F_DUPFD_CLOEXEC, WIRE_SOCKET_FD + 1);
    if (high_socket < 0 || high_lifeline < 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, high_lifeline, WIRE_LIFELINE_FD);
    posix_spawn_file_actions_adddup2(&actions, high_lifeline, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, high_socket, WIRE_SOCKET_FD);

    /* In a session of its own, the terminal's signals do not reach it. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    const char *libraries = secure_getenv("LD_LIBRARY_PATH");
    SCOPED_FREE char *setting = libraries ? xasprintf("LD_LIBRARY_PATH=%s", libraries) : NULL;
    char *arguments[] = {"ghcprof", WIRE_CHILD_ARGUMENT, NULL}, *environment[] = {setting, NULL};
    int status = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

struct error *connection_start(struct connection *connection)
{
    int sockets[2], lifeline[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return error_from_errno(errno, "cannot start the symbolizer");
    SCOPED_FD int our_socket = sockets[0];
    SCOPED_FD int its_socket = sockets[1];
    if (pipe2(lifeline, O_CLOEXEC))
        return error_from_errno(errno, "cannot start the symbolizer");
    SCOPED_FD int its_lifeline = lifeline[0];
    SCOPED_FD int our_lifeline = lifeline[1];
    struct timeval slice = {.tv_usec = WAIT_SLICE_MS * 1000};
    setsockopt(our_socket, SOL_SOCKET, SO_RCVTIMEO, &slice, sizeof(slice));
    setsockopt(our_socket, SOL_SOCKET, SO_SNDTIMEO, &slice, sizeof(slice));

    pid_t pid = 0;
    int status = spawn(its_socket, its_lifeline, &pid);
    if (status)
        return error_from_errno(status, "cannot start the symbolizer from /proc/self/exe (is /proc mounted?)");
    connection->pid = pid;
    connection->socket_fd = take_fd(&our_socket);
    connection->lifeline_fd = take_fd(&our_lifeline);
    return NULL;
}

void connection_stop(struct connection *connection)
{
    if (!connection->pid)
        return;
    close(connection->socket_fd);
    close(connection->lifeline_fd);
    /* Until it is reaped, the number can be no other process's. Without CAP_KILL the lifeline has done the killing. */
    if (waitpid(connection->pid, NULL, WNOHANG) == 0) {
        kill(connection->pid, SIGKILL);
        /* One that is stuck in a dead network file system is left to init. */
        for (long pause_ns = 100000; pause_ns < 1000000000 && waitpid(connection->pid, NULL, WNOHANG) == 0;
             pause_ns += pause_ns / 4)
            nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
    }
    buffer_deinit(&connection->received);
    *connection = (struct connection){0};
}

struct allowance {
    int64_t left_ms, last_ms;
};

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool allowance_spent(struct allowance *allowance)
{
    int64_t now = now_ms();
    allowance->left_ms -= MIN(now - allowance->last_ms, (int64_t)2 * WAIT_SLICE_MS);
    allowance->last_ms = now;
    return allowance->left_ms <= 0;
}

static enum child_outcome send_all(int socket_fd, const struct buffer *bytes, int fd, struct allowance *allowance)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
    for (size_t done = 0; done < bytes->length;) {
        if (allowance_spent(allowance))
            return CHILD_TIMED_OUT;
        struct iovec part = {bytes->bytes + done, bytes->length - done};
        struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
        if (fd >= 0 && !done) {
            message.msg_control = control;
            message.msg_controllen = sizeof(control);
        }
        ssize_t sent = sendmsg(socket_fd, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR && errno != EAGAIN)
            return CHILD_WAS_GONE;
        done += (size_t)MAX(sent, 0);
    }
    return CHILD_ANSWERED;
}

static enum child_outcome receive_at_least(struct connection *connection, size_t wanted, struct allowance *allowance)
{
    while (connection->received.length < wanted) {
        if (allowance_spent(allowance))
            return CHILD_TIMED_OUT;
        ssize_t length = recv(connection->socket_fd, buffer_reserve(&connection->received, READ_BYTES), READ_BYTES, 0);
        if (length < 0 && errno == ECONNRESET)
            return CHILD_WAS_GONE; /* it left the request unread */
        if (!length || (length < 0 && errno != EINTR && errno != EAGAIN))
            return CHILD_CRASHED;
        connection->received.length += (size_t)MAX(length, 0);
    }
    return CHILD_ANSWERED;
}

static enum child_outcome receive_reply(struct connection *connection, struct allowance *allowance,
                                        struct child_reply *reply)
{
    struct reply_header header;
    connection->received.length = 0;
    enum child_outcome outcome = receive_at_least(connection, sizeof(header), allowance);
    if (outcome != CHILD_ANSWERED)
        return outcome;
    memcpy(&header, connection->received.bytes, sizeof(header));
    if (header.warning_bytes > WIRE_MAX_WARNING_BYTES || header.payload_bytes > WIRE_MAX_PAYLOAD_BYTES)
        return CHILD_TALKED_NONSENSE;
    size_t total = sizeof(header) + header.warning_bytes + header.payload_bytes;
    outcome = receive_at_least(connection, total, allowance);
    if (outcome != CHILD_ANSWERED)
        return outcome;
    const uint8_t *warnings = connection->received.bytes + sizeof(header);
    *reply = (struct child_reply){.failed = header.failed,
                                  .warnings = cursor_over(warnings, header.warning_bytes),
                                  .payload = cursor_over(warnings + header.warning_bytes, header.payload_bytes)};
    return connection->received.length == total ? CHILD_ANSWERED : CHILD_TALKED_NONSENSE;
}

enum child_outcome connection_exchange(struct connection *connection, const struct request_header *header,
                                       const void *payload, int fd, uint32_t timeout_ms, struct child_reply *reply)
{
    SCOPED_BUFFER struct buffer request = {0};
    buffer_append(&request, header, sizeof(*header));
    if (header->payload_bytes)
        buffer_append(&request, payload, header->payload_bytes);
    struct allowance allowance = {.left_ms = timeout_ms, .last_ms = now_ms()};
    enum child_outcome outcome = send_all(connection->socket_fd, &request, fd, &allowance);
    return outcome == CHILD_ANSWERED ? receive_reply(connection, &allowance, reply) : outcome;
}
