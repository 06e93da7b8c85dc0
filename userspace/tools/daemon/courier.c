#include "userspace/tools/daemon/courier.h"

#include "base/text.h"
#include "userspace/system/library.h"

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

struct courier {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
    CURL *handle;
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
    char answer[200]; /* the start of the server's */
};

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *context)
{
    struct courier *courier = context;
    strncat(courier->answer, bytes, MIN(size * count, sizeof(courier->answer) - 1 - strlen(courier->answer)));
    return size * count;
}

static int should_abort(void *context, __attribute__((unused)) curl_off_t to_receive,
                        __attribute__((unused)) curl_off_t received, __attribute__((unused)) curl_off_t to_send,
                        __attribute__((unused)) curl_off_t sent)
{
    uint64_t abort_ns = *(const atomic_uint_fast64_t *)context;
    return abort_ns && monotonic_ns() > abort_ns;
}

static void add_header(struct courier *courier, const char *name, const char *value)
{
    SCOPED_FREE char *line = xasprintf("%s %s", name, value);
    courier->headers = courier->slist_append(courier->headers, line);
}

static struct error *set_credentials(struct courier *courier, const char *path)
{
    SCOPED_FREE char *secret = NULL;
    TRY(config_read_secret(path, &secret));
    if (strchr(secret, ':'))
        courier->easy_setopt(courier->handle, CURLOPT_USERPWD, secret);
    else
        add_header(courier, "Authorization: Bearer", secret);
    return NULL;
}

static char *push_url(const char *server)
{
    size_t length = strlen(server);
    while (server[length - 1] == '/')
        length--;
    return xasprintf("%.*s%s", (int)length, server, strstr(server, PUSH_PATH) ? "" : PUSH_PATH);
}

DEFINE_SCOPED(struct courier, courier_destroy)

struct error *courier_create(const struct config *config, const atomic_uint_fast64_t *abort_ns, struct courier **result)
{
    SCOPED(courier_destroy_scoped) struct courier *courier = xcalloc(1, sizeof(*courier));
#define SYMBOL(name) {"curl_" #name, &courier->name},
    const struct library_symbol symbols[] = {CURL_FUNCTIONS(SYMBOL)};
    TRY(library_load("libcurl.so.4", "libcurl4", symbols, ARRAY_LENGTH(symbols)));
    CURL *handle = courier->handle = courier->easy_init();
    if (!handle)
        return error_create(ERROR_FAILURE, "libcurl could not start");
    add_header(courier, "Content-Type:", "application/proto");
    add_header(courier, "Expect:", "");
    if (config->push_tenant)
        add_header(courier, "X-Scope-OrgID:", config->push_tenant);
    if (config->push_credentials_path)
        TRY(set_credentials(courier, config->push_credentials_path));
    if (config->push_ca_path) {
        if (access(config->push_ca_path, F_OK))
            return error_create(ERROR_FAILURE, "there is no file %s, for push-ca", config->push_ca_path);
        courier->easy_setopt(handle, CURLOPT_CAINFO, config->push_ca_path);
        courier->easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    SCOPED_FREE char *url = push_url(config->push_url);
    courier->easy_setopt(handle, CURLOPT_URL, url);
    courier->easy_setopt(handle, CURLOPT_HTTPHEADER, courier->headers);
    courier->easy_setopt(handle, CURLOPT_USERAGENT, "ghcprof/" GHCPROF_VERSION);
    courier->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    courier->easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(config->push_timeout_ns / NS_PER_MS));
    courier->easy_setopt(handle, CURLOPT_ERRORBUFFER, courier->failure);
    courier->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_answer);
    courier->easy_setopt(handle, CURLOPT_WRITEDATA, courier);
    courier->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, should_abort);
    courier->easy_setopt(handle, CURLOPT_XFERINFODATA, abort_ns);
    courier->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    *result = TAKE_POINTER(courier);
    return NULL;
}

void courier_destroy(struct courier *courier)
{
    if (courier && courier->handle) {
        courier->easy_cleanup(courier->handle);
        courier->slist_free_all(courier->headers);
    }
    free(courier);
}

struct delivery courier_send(struct courier *courier, const struct buffer *request)
{
    *courier->answer = *courier->failure = 0;
    courier->easy_setopt(courier->handle, CURLOPT_POSTFIELDS, request->bytes);
    courier->easy_setopt(courier->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->length);
    CURLcode code = courier->easy_perform(courier->handle);
    long status = 0;
    curl_off_t seconds = 0;
    courier->easy_getinfo(courier->handle, CURLINFO_RESPONSE_CODE, &status);
    courier->easy_getinfo(courier->handle, CURLINFO_RETRY_AFTER, &seconds);
    /* A wrong password or address is worth waiting out too. Only a fault in the profile itself is final. */
    struct delivery delivery = {.outcome = !code && status / 100 == 2                        ? PUSH_ACCEPTED
                                           : status == 400 || status == 413 || status == 422 ? PUSH_REJECTED
                                                                                             : PUSH_RETRIED,
                                .retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), 600) * NS_PER_SECOND};
    courier->answer[strcspn(courier->answer, "\r\n")] = 0;
    if (code)
        snprintf(delivery.reason, sizeof(delivery.reason), "%s",
                 *courier->failure ? courier->failure : courier->easy_strerror(code));
    else
        snprintf(delivery.reason, sizeof(delivery.reason), "HTTP status %ld %s", status, courier->answer);
    text_clean(delivery.reason);
    return delivery;
}
