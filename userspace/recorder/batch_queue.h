/* The way of batches from a sampler's thread, which fills and sends them, to the recorder's, which takes them. */
#pragma once

#include "userspace/recorder/sampler.h"

#include <pthread.h>

struct batch_queue {
    struct batch *filling; /* the sender's */
    int ready_fd;          /* readable while there may be one to take; -1 if it could not be made */
    struct file_table *files;

    pthread_mutex_t lock;
    struct batch *oldest, *newest, *spare;
    size_t queued_bytes, spare_count;
};

/* `files` must outlive the queue. */
void batch_queue_init(struct batch_queue *queue, struct file_table *files);
void batch_queue_deinit(struct batch_queue *queue);
/* False while the recorder is so far behind that records should be dropped. Changes must still be sent. */
bool batch_queue_has_room(struct batch_queue *queue);
/* Sends queue->filling, and puts an empty batch there. */
void batch_queue_send(struct batch_queue *queue);
/* These two are a sampler's `take` and `recycle`. */
struct batch *batch_queue_take(struct batch_queue *queue);
void batch_queue_recycle(struct batch_queue *queue, struct batch *batch);
