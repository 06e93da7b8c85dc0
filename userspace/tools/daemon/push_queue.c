#include "userspace/tools/daemon/push_queue.h"

#include "userspace/system/units.h"
#include "userspace/tools/daemon/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    FIRST_WAIT_MS = 500,
    MAX_DOUBLINGS = 20,
    BLOCK_BYTES = 4096,
};

struct push_file_name {
    char text[96];
};

/* It holds all that a later daemon must know. */
static struct push_file_name name_of(const struct queued_push *push)
{
    struct push_file_name name;
    snprintf(name.text, sizeof(name.text), "%" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64 ".push", push->time_ns,
             push->series, push->sampled_ns, push->plain_bytes);
    return name;
}

static void remember(struct push_queue *queue, struct queued_push push, uint64_t bytes)
{
    push.disk_bytes = (bytes / BLOCK_BYTES + 1) * BLOCK_BYTES;
    queue->disk_bytes += push.disk_bytes;
    VEC_PUSH(&queue->items, push);
}

static void take_over(void *context, const char *name)
{
    struct push_queue *queue = context;
    struct queued_push push = {0};
    uint64_t *const fields[] = {&push.time_ns, &push.series, &push.sampled_ns, &push.plain_bytes};
    char *rest = (char *)name;
    for (size_t i = 0; i < ARRAY_LENGTH(fields) && *rest; i++)
        *fields[i] = strtoull(rest + (i > 0), &rest, 10);
    struct stat status;
    if (!strcmp(name, name_of(&push).text) && !fstatat(queue->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW))
        remember(queue, push, (uint64_t)status.st_size);
}

/* On a full disk the folder may have to wait. */
static bool open_folder(struct push_queue *queue)
{
    static const char name[] = "unsent";
    if (queue->folder_fd < 0 && (!mkdirat(queue->store->directory_fd, name, 0700) || errno == EEXIST))
        queue->folder_fd = openat(queue->store->directory_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return queue->folder_fd >= 0;
}

void push_queue_init(struct push_queue *queue, const struct store *store)
{
    *queue = (struct push_queue){.store = store, .folder_fd = -1};
    if (open_folder(queue))
        folder_list(queue->folder_fd, take_over, queue);
}

void push_queue_deinit(struct push_queue *queue)
{
    close_scoped(&queue->folder_fd);
    VEC_DEINIT(&queue->items);
}

struct error *push_queue_add(struct push_queue *queue, const struct push_request *request, uint64_t sampled_ns)
{
    struct queued_push push = {request->time_ns, request->series, request->plain_bytes, .sampled_ns = sampled_ns};
    VEC_FOR_EACH (other, &queue->items) {
        if (other->series != push.series)
            continue;
        if (other->time_ns == push.time_ns)
            return NULL;
        push.of_series = other->of_series;
    }
    if (open_folder(queue) &&
        folder_write_file(queue->folder_fd, name_of(&push).text, request->body.bytes, request->body.length)) {
        remember(queue, push, request->body.length);
        return NULL;
    }
    struct error *error =
        error_from_errno(errno, "cannot write in %s/unsent, so pushing waits", queue->store->directory);
    /* Someone may have deleted it. */
    close_scoped(&queue->folder_fd);
    queue->folder_fd = -1;
    open_folder(queue);
    return error;
}

bool push_queue_read(const struct push_queue *queue, const struct queued_push *push, struct buffer *body)
{
    return folder_read_file(queue->folder_fd, name_of(push).text, body) && body->length;
}

void push_queue_remove(struct push_queue *queue, struct queued_push *push)
{
    unlinkat(queue->folder_fd, name_of(push).text, 0);
    queue->disk_bytes -= push->disk_bytes;
    *push = queue->items.items[--queue->items.count];
}

struct queued_push *push_queue_next(const struct push_queue *queue, uint64_t *due_ns)
{
    uint64_t now_ns = monotonic_ns();
    struct queued_push *best = NULL;
    VEC_FOR_EACH (push, &queue->items) {
        uint64_t when_ns = MAX(push->own.due_ns, push->of_series.due_ns);
        if (when_ns > now_ns)
            *due_ns = MIN(*due_ns, when_ns);
        else if (!best ||
                 (COMPARE(push->own.failures, best->own.failures) ?: COMPARE(push->time_ns, best->time_ns)) < 0)
            best = push;
    }
    return best;
}

struct queued_push *push_queue_least_hopeful(const struct push_queue *queue)
{
    struct queued_push *found = NULL;
    VEC_FOR_EACH (push, &queue->items)
        if ((push->own.singled_out || push->of_series.singled_out) && (!found || push->time_ns < found->time_ns))
            found = push;
    return found;
}

static void set_series_retry(struct push_queue *queue, uint64_t series, struct push_retry retry)
{
    VEC_FOR_EACH (push, &queue->items)
        if (push->series == series)
            push->of_series = retry;
}

void push_queue_accepted(struct push_queue *queue, struct queued_push *push)
{
    queue->accepted++;
    set_series_retry(queue, push->series, (struct push_retry){0});
    push_queue_remove(queue, push);
}

static struct push_retry after_failure(const struct push_queue *queue, struct push_retry retry, uint64_t longest_ns,
                                       double chance)
{
    uint64_t wait_ns = MIN(FIRST_WAIT_MS * NS_PER_MS << MIN(retry.failures, MAX_DOUBLINGS), longest_ns);
    return (struct push_retry){.failures = retry.failures + 1,
                               .due_ns = monotonic_ns() + (uint64_t)((1 + chance) / 2 * (double)wait_ns),
                               .accepted_then = queue->accepted,
                               .singled_out =
                                   retry.singled_out || (retry.failures && retry.accepted_then != queue->accepted)};
}

void push_queue_failed(struct push_queue *queue, struct queued_push *push, uint64_t longest_ns, double chance)
{
    push->own = after_failure(queue, push->own, longest_ns, chance);
    set_series_retry(queue, push->series, after_failure(queue, push->of_series, longest_ns, chance));
}
