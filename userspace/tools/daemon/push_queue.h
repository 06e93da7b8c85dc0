/*
 * The push requests that the server has not yet taken, one file each in the folder `unsent`. A request leaves as soon
 * as it is taken, so a later daemon does not repeat it. One that fails waits by itself, and with the others of its
 * series, so that a request or a series that the server never takes holds up no other.
 */
#pragma once

#include "userspace/tools/daemon/push_requests.h"
#include "userspace/tools/daemon/store.h"

/* Zeroed, nothing has failed. */
struct push_retry {
    unsigned failures;
    uint64_t due_ns;        /* monotonic */
    uint64_t accepted_then; /* the queue's count at the latest failure */
    bool singled_out;       /* the server took something else between two failures */
};

struct queued_push {
    uint64_t time_ns, series, plain_bytes; /* as in struct push_request */
    uint64_t sampled_ns;                   /* monotonic, and perhaps of an earlier boot */
    uint64_t disk_bytes;
    struct push_retry own, of_series;
};

struct push_queue {
    const struct store *store;
    int folder_fd;
    VEC(struct queued_push) items;
    uint64_t disk_bytes, accepted;
};

/* Takes over what an earlier daemon left. */
void push_queue_init(struct push_queue *queue, const struct store *store);
void push_queue_deinit(struct push_queue *queue);

/* A request that is there already stays as it is. */
MUST_CHECK struct error *push_queue_add(struct push_queue *queue, const struct push_request *request,
                                        uint64_t sampled_ns);
bool push_queue_read(const struct push_queue *queue, const struct queued_push *push, struct buffer *body);
/* The last item takes its place. */
void push_queue_remove(struct push_queue *queue, struct queued_push *push);

/* The oldest of those that are due and have failed least. If there is none, `*due_ns` is lowered to when one will be.
 */
struct queued_push *push_queue_next(const struct push_queue *queue, uint64_t *due_ns);
/* The oldest that the server refuses while it takes others, or NULL. */
struct queued_push *push_queue_least_hopeful(const struct push_queue *queue);
/* Removes it too. */
void push_queue_accepted(struct push_queue *queue, struct queued_push *push);
/* The wait doubles with each failure, up to `longest_ns`. `chance`, from 0 to 1, chooses from its second half. */
void push_queue_failed(struct push_queue *queue, struct queued_push *push, uint64_t longest_ns, double chance);
