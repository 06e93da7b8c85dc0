#include "userspace/formats/html/html.h"

#include "userspace/formats/html/payload.h"

#include <zlib.h>

static const unsigned char page_bytes[] = {
#include <page_bytes.h>
    0};
static const char PAYLOAD_MARK[] = "@PROFILE@";

enum {
    /* Higher levels take several times as long for a few percent. */
    COMPRESSION_LEVEL = 4,
    /* Base64 must stay under the longest string that browsers have, 512 MiB. */
    MAX_COMPRESSED_BYTES = 300 << 20,
};

static void put_base64(const uint8_t *bytes, size_t length, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t start = 0; start < length; start += 3) {
        size_t count = MIN(length - start, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)bytes[start + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=', out);
    }
}

/* Nothing from the profile reaches the page except as base64, so no name can end an element. */
static struct error *put_page(struct graph *graph, const struct html_window *window, FILE *out)
{
    SCOPED_BUFFER struct buffer payload = {0};
    TRY(payload_encode(graph, window, &payload));
    uLongf length = compressBound(payload.length);
    SCOPED_FREE uint8_t *compressed = xmalloc(length);
    int status = compress2(compressed, &length, payload.bytes, payload.length, COMPRESSION_LEVEL);
    if (status != Z_OK)
        return error_create(ERROR_FAILURE, "cannot compress the page: %s", zError(status));
    if (length > MAX_COMPRESSED_BYTES)
        return error_create(ERROR_LIMIT, "the profile is too large for a browser; choose a part of it with --since, "
                                         "--until or --focus");

    const char *page = (const char *)page_bytes, *mark = strstr(page, PAYLOAD_MARK);
    fwrite(page, 1, (size_t)(mark - page), out);
    put_base64(compressed, length, out);
    fputs(mark + strlen(PAYLOAD_MARK), out);
    return NULL;
}

struct error *html_render_window(const struct profile *profile, const struct query *query,
                                 const struct html_window *window, FILE *out)
{
    struct graph graph = {0};
    graph_add_view(&graph, view_create(profile, query));
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        struct query other = *query;
        other.has_event = true;
        other.event = event;
        SCOPED_ERROR struct error *unanswerable = query_check(&other, profile);
        if (!unanswerable && profile->period[event] && event != graph.layers.items[0].view->event)
            graph_add_view(&graph, view_create(profile, &other));
    }
    struct error *error = put_page(&graph, window, out);
    VEC_FOR_EACH (layer, &graph.layers)
        view_destroy(layer->view);
    graph_deinit(&graph);
    return error;
}

struct error *html_render_window_comparison(const struct comparison *comparison, const struct html_window *window,
                                            FILE *out)
{
    SCOPED(graph_deinit) struct graph graph = {0};
    graph_add_comparison(&graph, comparison);
    return put_page(&graph, window, out);
}

struct error *html_render(const struct profile *profile, const struct query *query, FILE *out)
{
    return html_render_window(profile, query, NULL, out);
}

struct error *html_render_comparison(const struct comparison *comparison, FILE *out)
{
    return html_render_window_comparison(comparison, NULL, out);
}
