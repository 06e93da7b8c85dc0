/* An address to listen on. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <stdbool.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* "9464", ":9464" and "localhost:9464" are loopback; otherwise "192.0.2.1:9464" or "[::1]:9464". No name is looked up.
 */
MUST_CHECK struct error *address_parse(const char *text, struct address *address);
bool address_is_loopback(const struct address *address);
/* Port 0 takes a free one; `port` gets the one in use. */
MUST_CHECK struct error *address_listen(const char *text, int *fd, unsigned *port);
