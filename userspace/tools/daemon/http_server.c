#include "userspace/tools/daemon/http_server.h"

#include "userspace/system/library.h"
#include "userspace/tools/daemon/address.h"
#include "userspace/tools/daemon/config_file.h"
#include "userspace/tools/daemon/peer.h"
#include "userspace/tools/daemon/token.h"

#include <microhttpd.h>
#include <netdb.h>

enum {
    MAX_CONNECTIONS = 16,
    MAX_REQUEST_BYTES = 16 << 10,
    IDLE_SECONDS = 10,
    LAST_ANSWERS_MS = 1000,
};

#define MHD_FUNCTIONS(EACH)                                                                                            \
    EACH(start_daemon)                                                                                                 \
    EACH(stop_daemon)                                                                                                  \
    EACH(lookup_connection_value)                                                                                      \
    EACH(get_connection_info)                                                                                          \
    EACH(basic_auth_get_username_password)                                                                             \
    EACH(free)                                                                                                         \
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
    char *token;            /* NULL if none could be made */
    bool token_is_required; /* of everyone and for every path, as a proxy may pass anyone's requests on */
    unsigned port;
    atomic_int unanswered;
};

static const char *header(const struct http_server *server, struct MHD_Connection *connection, const char *name)
{
    return server->lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A browser sends it as a password. A cookie would not do: it goes to every port, and so to other users' servers. */
static bool has_token(const struct http_server *server, struct MHD_Connection *connection)
{
    static const char scheme[] = "Bearer ";
    const char *given = header(server, connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (given && !strncasecmp(given, scheme, strlen(scheme)))
        return token_matches(server->token, given + strlen(scheme));
    char *password = NULL;
    server->free(server->basic_auth_get_username_password(connection, &password));
    bool matches = token_matches(server->token, password);
    server->free(password);
    return matches;
}

/* A proxy that runs as root asks for others, and so gets nothing for being root. */
static bool is_own_user_or_root(const struct http_server *server, struct MHD_Connection *connection)
{
    static const char *const proxy_headers[] = {"Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"};
    for (size_t i = 0; i < ARRAY_LENGTH(proxy_headers); i++)
        if (header(server, connection, proxy_headers[i]))
            return false;
    uid_t uid;
    return peer_find_user(server->get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                          &uid) &&
           (!uid || uid == geteuid());
}

/* A web page can point its own name at the loopback address, and then read what is served there. */
static bool asks_for_loopback(const struct http_server *server, struct MHD_Connection *connection)
{
    const char *host = header(server, connection, MHD_HTTP_HEADER_HOST);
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

/* The status with which the request is refused, or 0. */
static unsigned check_access(const struct http_server *server, struct MHD_Connection *connection, const char *path,
                             FILE *body)
{
    if (has_token(server, connection))
        return 0;
    if (!server->token_is_required && !asks_for_loopback(server, connection)) {
        fputs("ask for localhost, or give the daemon a --token-file\n", body);
        return MHD_HTTP_FORBIDDEN;
    }
    if (!server->token_is_required && (!routes_gives_profile(path) || is_own_user_or_root(server, connection)))
        return 0;
    fputs("send the header 'Authorization: Bearer TOKEN', or sign in with any name and the token as the password\n",
          body);
    if (!server->token_is_required)
        fprintf(body, "the token is in %s/" TOKEN_FILE_NAME "; root and the daemon's own user need none\n",
                server->routes->directory);
    return MHD_HTTP_UNAUTHORIZED;
}

static struct route_answer answer(struct http_server *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, FILE *body)
{
    unsigned refusal = check_access(server, connection, path, body);
    if (!refusal && strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        fputs("only GET is served\n", body);
        refusal = MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (refusal)
        return (struct route_answer){refusal, "text/plain"};
    char client[NI_MAXHOST] = "";
    getnameinfo(server->get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
                sizeof(struct address), client, sizeof(client), NULL, 0, NI_NUMERICHOST);
    struct route_request request = {
        .path = path, .client = client, .agent = header(server, connection, MHD_HTTP_HEADER_USER_AGENT) ?: ""};
    server->get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &request);
    struct route_answer result = routes_answer(server->routes, &request, body);
    VEC_DEINIT(&request.arguments);
    return result;
}

/* It answers as soon as the headers are in, so no body is ever read, and the connection closes after one request. */
static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                             __attribute__((unused)) const char *version, __attribute__((unused)) const char *upload,
                             __attribute__((unused)) size_t *upload_bytes, void **state)
{
    struct http_server *server = context;
    server->unanswered += !*state;
    *state = server;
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
    if (result.status == MHD_HTTP_UNAUTHORIZED) {
        server->add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
        server->add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                                    "Basic realm=\"ghcprof\", charset=\"UTF-8\"");
    }
    enum MHD_Result queued = server->queue_response(connection, result.status, response);
    server->destroy_response(response);
    return queued;
}

static void count_answer(void *context, __attribute__((unused)) struct MHD_Connection *connection, void **state,
                         __attribute__((unused)) enum MHD_RequestTerminationCode code)
{
    ((struct http_server *)context)->unanswered -= TAKE_POINTER(*state) != NULL;
}

DEFINE_SCOPED(struct http_server, http_server_destroy)

struct error *http_server_start(const struct config *config, const struct store *store, struct routes *routes,
                                struct http_server **result)
{
    SCOPED(http_server_destroy_scoped) struct http_server *server = xcalloc(1, sizeof(*server));
    server->routes = routes;
#define SYMBOL(name) {"MHD_" #name, &server->name},
    const struct library_symbol symbols[] = {MHD_FUNCTIONS(SYMBOL)};
    TRY(library_load("libmicrohttpd.so.12", "libmicrohttpd12", symbols, ARRAY_LENGTH(symbols)));
    if (config->token_path)
        TRY(config_file_read_secret(config->token_path, &server->token));
    server->token_is_required = server->token;
    SCOPED_ERROR struct error *error = server->token ? NULL : token_of_store(store, &server->token);
    if (error)
        warnings_add(store->log, "%s; until a reload, only root and the daemon's own user get profiles",
                     error->message);
    int fd;
    TRY(address_listen(config->listen, &fd, &server->port));
    server->daemon = server->start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0,
                                          NULL, NULL, serve, server, MHD_OPTION_LISTEN_SOCKET, fd,
                                          MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                                          IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES,
                                          MHD_OPTION_NOTIFY_COMPLETED, count_answer, server, MHD_OPTION_END);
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
    /* Stopping closes every connection, and those who wait would not learn why. */
    for (uint64_t end_ns = monotonic_ns() + LAST_ANSWERS_MS * NS_PER_MS; server->unanswered && monotonic_ns() < end_ns;)
        usleep(5000);
    if (server->daemon)
        server->stop_daemon(server->daemon);
    free(server->token);
    free(server);
}

unsigned http_server_port(const struct http_server *server)
{
    return server->port;
}
