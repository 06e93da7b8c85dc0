/* The daemon's HTTP server, on libmicrohttpd's threads: who may ask, and how much. */
#pragma once

#include "userspace/tools/daemon/config.h"
#include "userspace/tools/daemon/routes.h"

struct server;

/* `routes` must outlive the server. */
MUST_CHECK struct error *server_start(const struct config *config, struct routes *routes, struct server **server);
/* Waits for the requests under way, which give up at once. Accepts NULL. */
void server_destroy(struct server *server);
unsigned server_port(const struct server *server);
