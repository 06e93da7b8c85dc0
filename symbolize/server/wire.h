/* What travels between ghcprof and the symbolizer's process. Both ends are one executable, so structs go as they are.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/strings.h"
#include "symbolize/points.h"

#define WIRE_CHILD_ARGUMENT "--symbolizer-process"

enum {
    WIRE_LIFELINE_FD = 0, /* a pipe whose other end only the parent holds */
    WIRE_SOCKET_FD = 3,
    WIRE_MAX_PAYLOAD_BYTES = 64 << 20,
    WIRE_MAX_WARNING_BYTES = 8 << 10,
    WIRE_MAX_TEXT_BYTES = 4096, /* of one string; a longer one is cut */
};

enum request_kind {
#define REQUEST(kind, handler, naming) REQUEST_##kind,
#include "symbolize/server/requests.h"
#undef REQUEST
    REQUEST_KIND_COUNT,
};

/* The payload follows. OPEN and DEBUG_FILE carry a file descriptor too. */
struct request_header {
    uint32_t kind, file, payload_bytes;
};

/* The warnings follow, as strings, and then the payload: the error's message if the request failed. */
struct reply_header {
    uint32_t failed, warning_bytes, payload_bytes;
};

void wire_put_text(struct buffer *buffer, const char *text);
void wire_put_name(struct buffer *buffer, const struct name *name);
void wire_put_point(struct buffer *buffer, const struct described_point *point);

/* The readers trust nothing: they check lengths and values, and keep a cleaned copy of each string in `strings`. */
MUST_CHECK bool wire_take_text(struct cursor *cursor, struct strings *strings, const char **text);
MUST_CHECK bool wire_take_name(struct cursor *cursor, struct strings *strings, struct name *name);
MUST_CHECK bool wire_take_point(struct cursor *cursor, struct strings *strings, struct described_point *point);
