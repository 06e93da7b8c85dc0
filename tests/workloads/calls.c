/* System calls that notice being stopped. Each is made once, and never tried again. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    LONG_WRITE_BYTES = 1 << 20
};

static char bytes[LONG_WRITE_BYTES];

static long on_socket(const char *kind, int milliseconds)
{
    int pair[2];
    struct timeval timeout = {milliseconds / 1000, milliseconds % 1000 * 1000L};
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    if (milliseconds > 0) {
        setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
        setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    }
    if (!strcmp(kind, "waitall") && write(pair[1], "x", 1) != 1)
        return -1;
    long result = !strcmp(kind, "send")   ? send(pair[0], bytes, sizeof(bytes), 0)
                  : !strcmp(kind, "read") ? read(pair[0], bytes, 2)
                                          : recv(pair[0], bytes, 2, strcmp(kind, "waitall") ? 0 : MSG_WAITALL);
    close(pair[0]);
    close(pair[1]);
    return result;
}

static long make_call(const char *kind, int milliseconds)
{
    if (!strcmp(kind, "epoll")) {
        int fd = epoll_create1(0), result = epoll_wait(fd, &(struct epoll_event){0}, 1, milliseconds);
        close(fd);
        return result;
    }
    if (!strcmp(kind, "signal")) {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGUSR2);
        struct timespec timeout = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
        return sigtimedwait(&signals, NULL, milliseconds < 0 ? NULL : &timeout);
    }
    return on_socket(kind, milliseconds);
}

/* Prints how the call ended. A short timeout is waited for again and again, until something else ends a call. */
void wait_in_call(const char *kind, int milliseconds)
{
    long result;
    do
        result = make_call(kind, milliseconds);
    while (milliseconds > 0 && milliseconds < 100 && (result == 0 || (result < 0 && errno == EAGAIN)));
    printf("%s:%d %s\n", kind, milliseconds,
           result > 0                       ? "partial"
           : result == 0 || errno == EAGAIN ? "timeout"
                                            : strerror(errno));
    fflush(stdout);
}
