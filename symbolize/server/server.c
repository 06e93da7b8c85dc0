/* The symbolizer's process: enters the sandbox, then answers one request at a time until its parent goes. */
#include "symbolize/sandbox.h"
#include "symbolize/server/served_file.h"
#include "symbolize/symbolizer.h"

#include <errno.h>
#include <sys/socket.h>

static struct error *(*const handlers[])(struct served_file *, struct cursor *, struct buffer *) = {
#define REQUEST(kind, handler, naming) handler,
#include "symbolize/server/requests.h"
#undef REQUEST
};

struct symbol_server {
    VEC(struct served_file *) files; /* by the client's number */
    struct warnings warnings;
    struct buffer request, warning_texts, reply;
};

static void keep_warning(void *context, const char *message)
{
    struct buffer *texts = context;
    if (texts->length + WIRE_MAX_TEXT_BYTES < WIRE_MAX_WARNING_BYTES)
        wire_put_text(texts, message);
}

/* Appends whatever has arrived. Ends the process when the parent has gone. */
static void receive_more(struct buffer *request, int *fd)
{
    enum {
        READ_BYTES = 64 << 10
    };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec part = {buffer_reserve(request, READ_BYTES), READ_BYTES};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(WIRE_SOCKET_FD, &message, 0));
    if (length <= 0)
        _exit(0);
    request->length += (size_t)length;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(fd, CMSG_DATA(rights), sizeof(int));
}

static struct cursor receive_request(struct buffer *request, struct request_header *header, int *fd)
{
    request->length = 0;
    while (request->length < sizeof(*header))
        receive_more(request, fd);
    memcpy(header, request->bytes, sizeof(*header));
    while (request->length < sizeof(*header) + header->payload_bytes)
        receive_more(request, fd);
    return cursor_over(request->bytes + sizeof(*header), header->payload_bytes);
}

static void send_reply(struct symbol_server *server, const struct error *error)
{
    if (error) {
        server->reply.length = 0;
        wire_put_text(&server->reply, error->message);
    }
    struct reply_header header = {error != NULL, server->warning_texts.length, server->reply.length};
    struct iovec parts[] = {{&header, sizeof(header)},
                            {server->warning_texts.bytes, header.warning_bytes},
                            {server->reply.bytes, header.payload_bytes}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_LENGTH(parts)};
    while (parts[0].iov_len || parts[1].iov_len || parts[2].iov_len) {
        ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(WIRE_SOCKET_FD, &message, MSG_NOSIGNAL));
        if (sent <= 0)
            _exit(0);
        for (struct iovec *part = parts; sent; part++) {
            size_t done = MIN((size_t)sent, part->iov_len);
            part->iov_base = done ? (char *)part->iov_base + done : part->iov_base;
            part->iov_len -= done;
            sent -= (ssize_t)done;
        }
    }
    server->warning_texts.length = server->reply.length = 0;
}

static struct error *dispatch(struct symbol_server *server, const struct request_header *header, struct cursor *request,
                              int *fd)
{
    while (server->files.count <= header->file) {
        struct served_file *fresh = xmalloc(sizeof(*fresh));
        *fresh = (struct served_file){.fd = -1, .debug_fd = -1, .warnings = &server->warnings};
        VEC_PUSH(&server->files, fresh);
    }
    struct served_file *file = server->files.items[header->file];
    if (header->kind >= REQUEST_KIND_COUNT || (!file->image && header->kind != REQUEST_OPEN))
        return error_create(ERROR_FAILURE, "the symbolizer has no such file");
    if (*fd < 0 && (header->kind == REQUEST_OPEN || header->kind == REQUEST_DEBUG_FILE))
        return error_create(ERROR_LIMIT, "too many open files; raise the limit with 'ulimit -n'");
    file->received_fd = *fd;
    struct error *error = handlers[header->kind](file, request, &server->reply);
    *fd = file->received_fd;
    if (error && header->kind == REQUEST_OPEN)
        error_destroy(serve_close(file, request, &server->reply));
    if (!error && server->reply.length > WIRE_MAX_PAYLOAD_BYTES)
        return error_create(ERROR_LIMIT, "the answer is over %d MiB", WIRE_MAX_PAYLOAD_BYTES >> 20);
    return error;
}

void symbolizer_serve_if_child(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], WIRE_CHILD_ARGUMENT) != 0)
        return;
    const struct error *unsafe = sandbox_enter(WIRE_LIFELINE_FD, WIRE_SOCKET_FD);
    struct symbol_server server = {.warnings = {keep_warning, &server.warning_texts}};
    for (;;) {
        struct request_header header;
        SCOPED_FD int fd = -1;
        struct cursor request = receive_request(&server.request, &header, &fd);
        SCOPED_ERROR struct error *error = unsafe ? NULL : dispatch(&server, &header, &request, &fd);
        send_reply(&server, unsafe ?: error);
    }
}
