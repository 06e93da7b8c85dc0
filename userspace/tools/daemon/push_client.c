#include "userspace/tools/daemon/push_client.h"

#include "base/text.h"
#include "userspace/system/library.h"
#include "userspace/tools/daemon/config_file.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define PUSH_PATH "/push.v1.PusherService/Push"

#define CURL_FUNCTIONS(EACH)                                                                                           \
    EACH(easy_init)                                                                                                    \
    EACH(easy_cleanup)                                                                                                 \
    EACH(easy_setopt)                                                                                                  \
    EACH(easy_perform)                                                                                                 \
    EACH(easy_getinfo)                                                                                                 \
    EACH(easy_strerror)                                                                                                \
    EACH(slist_append)                                                                                                 \
    EACH(slist_free_all)

struct push_client {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
    CURL *handle;
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
    char answer[200]; /* the start of the server's */
};

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *context)
{
    struct push_client *client = context;
    strncat(client->answer, bytes, MIN(size * count, sizeof(client->answer) - 1 - strlen(client->answer)));
    return size * count;
}

static int should_abort(void *context, __attribute__((unused)) curl_off_t to_receive,
                        __attribute__((unused)) curl_off_t received, __attribute__((unused)) curl_off_t to_send,
                        __attribute__((unused)) curl_off_t sent)
{
    uint64_t abort_ns = *(const atomic_uint_fast64_t *)context;
    return abort_ns && monotonic_ns() > abort_ns;
}

static void add_header(struct push_client *client, const char *name, const char *value)
{
    SCOPED_FREE char *line = xasprintf("%s %s", name, value);
    client->headers = client->slist_append(client->headers, line);
}

static struct error *set_credentials(struct push_client *client, const char *path)
{
    SCOPED_FREE char *secret = NULL;
    TRY(config_file_read_secret(path, &secret));
    if (strchr(secret, ':'))
        client->easy_setopt(client->handle, CURLOPT_USERPWD, secret);
    else
        add_header(client, "Authorization: Bearer", secret);
    return NULL;
}

static char *push_url(const char *server)
{
    size_t length = strlen(server);
    while (server[length - 1] == '/')
        length--;
    return xasprintf("%.*s%s", (int)length, server, strstr(server, PUSH_PATH) ? "" : PUSH_PATH);
}

DEFINE_SCOPED(struct push_client, push_client_destroy)

struct error *push_client_create(const struct config *config, const atomic_uint_fast64_t *abort_ns,
                                 struct push_client **result)
{
    SCOPED(push_client_destroy_scoped) struct push_client *client = xcalloc(1, sizeof(*client));
#define SYMBOL(name) {"curl_" #name, &client->name},
    const struct library_symbol symbols[] = {CURL_FUNCTIONS(SYMBOL)};
    TRY(library_load("libcurl.so.4", "libcurl4", symbols, ARRAY_LENGTH(symbols)));
    CURL *handle = client->handle = client->easy_init();
    if (!handle)
        return error_create(ERROR_FAILURE, "libcurl could not start");
    add_header(client, "Content-Type:", "application/proto");
    add_header(client, "Expect:", "");
    if (config->push_tenant)
        add_header(client, "X-Scope-OrgID:", config->push_tenant);
    if (config->push_credentials_path)
        TRY(set_credentials(client, config->push_credentials_path));
    if (config->push_ca_path) {
        if (access(config->push_ca_path, F_OK))
            return error_create(ERROR_FAILURE, "there is no file %s, for push-ca", config->push_ca_path);
        client->easy_setopt(handle, CURLOPT_CAINFO, config->push_ca_path);
        client->easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    SCOPED_FREE char *url = push_url(config->push_url);
    client->easy_setopt(handle, CURLOPT_URL, url);
    client->easy_setopt(handle, CURLOPT_HTTPHEADER, client->headers);
    client->easy_setopt(handle, CURLOPT_USERAGENT, "ghcprof/" GHCPROF_VERSION);
    client->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    client->easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(config->push_timeout_ns / NS_PER_MS));
    client->easy_setopt(handle, CURLOPT_ERRORBUFFER, client->failure);
    client->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_answer);
    client->easy_setopt(handle, CURLOPT_WRITEDATA, client);
    client->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, should_abort);
    client->easy_setopt(handle, CURLOPT_XFERINFODATA, abort_ns);
    client->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    *result = TAKE_POINTER(client);
    return NULL;
}

void push_client_destroy(struct push_client *client)
{
    if (client && client->handle) {
        client->easy_cleanup(client->handle);
        client->slist_free_all(client->headers);
    }
    free(client);
}

struct push_result push_client_send(struct push_client *client, const struct buffer *request)
{
    *client->answer = *client->failure = 0;
    client->easy_setopt(client->handle, CURLOPT_POSTFIELDS, request->bytes);
    client->easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->length);
    CURLcode code = client->easy_perform(client->handle);
    long status = 0;
    curl_off_t seconds = 0;
    client->easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    client->easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
    /* A wrong password or address is worth waiting out too. Only a fault in the profile itself is final. */
    struct push_result result = {.outcome = !code && status / 100 == 2                        ? PUSH_ACCEPTED
                                            : status == 400 || status == 413 || status == 422 ? PUSH_REJECTED
                                                                                              : PUSH_RETRIED,
                                 .retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), 600) * NS_PER_SECOND};
    client->answer[strcspn(client->answer, "\r\n")] = 0;
    if (code)
        snprintf(result.reason, sizeof(result.reason), "%s",
                 *client->failure ? client->failure : client->easy_strerror(code));
    else
        snprintf(result.reason, sizeof(result.reason), "HTTP status %ld %s", status, client->answer);
    text_clean(result.reason);
    return result;
}
