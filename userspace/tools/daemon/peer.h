/* Who is at the other end of a TCP connection. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The user who made the other end's socket. False if that is on another machine, or has been closed. */
bool peer_find_user(int socket_fd, uid_t *uid);
