/* The daemon's HTTP server, on libmicrohttpd's threads: who may ask, and how much. */
#pragma once

#include "userspace/tools/daemon/config.h"
#include "userspace/tools/daemon/routes.h"
#include "userspace/tools/daemon/store.h"

struct http_server;

/* `routes` must outlive the server. */
MUST_CHECK struct error *http_server_start(const struct config *config, const struct store *store,
                                           struct routes *routes, struct http_server **server);
/* Waits for the requests under way, which give up at once. Accepts NULL. */
void http_server_destroy(struct http_server *server);
unsigned http_server_port(const struct http_server *server);
