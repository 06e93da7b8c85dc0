#include "userspace/tools/daemon/http_server.h"

#include "userspace/system/library.h"
#include "userspace/tools/daemon/address.h"
#include "userspace/tools/daemon/config_file.h"

#include <microhttpd.h>

enum {
    MAX_CONNECTIONS = 16,
    MAX_REQUEST_BYTES = 16 << 10,
    IDLE_SECONDS = 10,
};

#define MHD_FUNCTIONS(EACH)                                                                                            \
    EACH(start_daemon)                                                                                                 \
    EACH(stop_daemon)                                                                                                  \
    EACH(lookup_connection_value)                                                                                      \
    EACH(get_connection_values)                                                                                        \
    EACH(create_response_from_buffer)                                                                                  \
    EACH(add_response_header)                                                                                          \
    EACH(queue_response)                                                                                               \
    EACH(destroy_response)

struct http_server {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    MHD_FUNCTIONS(DECLARE)
    struct MHD_Daemon *daemon;
    struct routes *routes;
    char *token; /* or NULL */
    unsigned port;
};

/* It takes as long for any guess. */
static bool has_token(const struct http_server *server, struct MHD_Connection *connection)
{
    static const char scheme[] = "Bearer ";
    const char *header = server->lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return false;
    const char *given = header + strlen(scheme);
    size_t length = strlen(server->token), given_length = strlen(given), difference = length ^ given_length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (unsigned char)(given[i] ^ server->token[i % length]);
    return !difference;
}

/* A web page can point its own name at the loopback address, and then read what is served there. */
static bool asks_for_loopback(const struct http_server *server, struct MHD_Connection *connection)
{
    const char *host = server->lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (!host)
        return true;
    const char *colon = strrchr(host, ':');
    SCOPED_FREE char *with_port = xasprintf("%s%s", host, colon && !strchr(colon, ']') ? "" : ":80");
    struct address address;
    SCOPED_ERROR struct error *error = address_parse(with_port, &address);
    return !error && address_is_loopback(&address);
}

static enum MHD_Result add_argument(void *request, enum MHD_ValueKind kind, const char *key, const char *value)
{
    (void)kind;
    VEC_PUSH(&((struct route_request *)request)->arguments, (struct recording_label){key, value});
    return MHD_YES;
}

static struct route_answer answer(struct http_server *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, FILE *body)
{
    unsigned refusal = server->token && !has_token(server, connection)            ? MHD_HTTP_UNAUTHORIZED
                       : !server->token && !asks_for_loopback(server, connection) ? MHD_HTTP_FORBIDDEN
                       : strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0
                           ? MHD_HTTP_METHOD_NOT_ALLOWED
                           : 0;
    if (refusal) {
        fputs(refusal == MHD_HTTP_UNAUTHORIZED ? "send the header 'Authorization: Bearer TOKEN'\n"
              : refusal == MHD_HTTP_FORBIDDEN  ? "ask for localhost, or give the daemon a --token-file\n"
                                               : "only GET is served\n",
              body);
        return (struct route_answer){refusal, "text/plain"};
    }
    struct route_request request = {.path = path};
    server->get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &request);
    struct route_answer result = routes_answer(server->routes, &request, body);
    VEC_DEINIT(&request.arguments);
    return result;
}

/* It answers as soon as the headers are in, so no body is ever read, and the connection closes after one request. */
static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                             __attribute__((unused)) const char *version, __attribute__((unused)) const char *upload,
                             __attribute__((unused)) size_t *upload_bytes, __attribute__((unused)) void **state)
{
    struct http_server *server = context;
    char *bytes = NULL;
    size_t length = 0;
    FILE *body = open_memstream(&bytes, &length);
    if (!body)
        return MHD_NO;
    struct route_answer result = answer(server, connection, path, method, body);
    struct MHD_Response *response =
        fclose(body) ? NULL : server->create_response_from_buffer(length, bytes, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(bytes);
        return MHD_NO;
    }
    server->add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, result.content_type);
    server->add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    server->add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    server->add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (result.status == MHD_HTTP_UNAUTHORIZED)
        server->add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    enum MHD_Result queued = server->queue_response(connection, result.status, response);
    server->destroy_response(response);
    return queued;
}

DEFINE_SCOPED(struct http_server, http_server_destroy)

struct error *http_server_start(const struct config *config, struct routes *routes, struct http_server **result)
{
    SCOPED(http_server_destroy_scoped) struct http_server *server = xcalloc(1, sizeof(*server));
    server->routes = routes;
#define SYMBOL(name) {"MHD_" #name, &server->name},
    const struct library_symbol symbols[] = {MHD_FUNCTIONS(SYMBOL)};
    TRY(library_load("libmicrohttpd.so.12", "libmicrohttpd12", symbols, ARRAY_LENGTH(symbols)));
    if (config->token_path)
        TRY(config_file_read_secret(config->token_path, &server->token));
    int fd;
    TRY(address_listen(config->listen, &fd, &server->port));
    server->daemon = server->start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, serve, server,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES, MHD_OPTION_END);
    if (!server->daemon)
        return error_create(ERROR_FAILURE, "libmicrohttpd could not start its server");
    *result = TAKE_POINTER(server);
    return NULL;
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    server->routes->stopping = true;
    if (server->daemon)
        server->stop_daemon(server->daemon);
    free(server->token);
    free(server);
}

unsigned http_server_port(const struct http_server *server)
{
    return server->port;
}
