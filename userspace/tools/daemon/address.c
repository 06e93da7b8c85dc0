#include "userspace/tools/daemon/address.h"

#include "base/vec.h"
#include "userspace/system/units.h"

#include <arpa/inet.h>
#include <errno.h>

struct error *address_parse(const char *text, struct address *address)
{
    const char *colon = strrchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool bracketed = length >= 2 && *text == '[' && text[length - 1] == ']';
    SCOPED_FREE char *host = bracketed ? xstrndup(text + 1, length - 2) : xstrndup(text, length);
    uint64_t port;
    SCOPED_ERROR struct error *bad_port = units_parse_count("the port", colon ? colon + 1 : text, 0, UINT16_MAX, &port);
    *address = (struct address){0};
    address->any.sa_family = bracketed ? AF_INET6 : AF_INET;
    if (bad_port || inet_pton(address->any.sa_family, !length || !strcmp(host, "localhost") ? "127.0.0.1" : host,
                              bracketed ? (void *)&address->v6.sin6_addr : &address->v4.sin_addr) != 1)
        return error_create(ERROR_USAGE, "listen takes PORT or ADDRESS:PORT, as in 9464, 0.0.0.0:9464 or [::1]:9464");
    *(bracketed ? &address->v6.sin6_port : &address->v4.sin_port) = htons((uint16_t)port);
    return NULL;
}

bool address_is_loopback(const struct address *address)
{
    return address->any.sa_family == AF_INET6 ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
                                              : ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

struct error *address_listen(const char *text, int *result, unsigned *port)
{
    enum {
        BACKLOG = 32
    };
    struct address address;
    TRY(address_parse(text, &address));
    SCOPED_FD int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t length = sizeof(address);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) || bind(fd, &address.any, length) ||
        listen(fd, BACKLOG) || getsockname(fd, &address.any, &length))
        return error_create(ERROR_FAILURE, "cannot listen on %s: %s; choose another address or port", text,
                            strerror(errno));
    *port = ntohs(address.any.sa_family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
    *result = take_fd(&fd);
    return NULL;
}
