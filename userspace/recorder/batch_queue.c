#include "userspace/recorder/batch_queue.h"

#include <sys/eventfd.h>

enum {
    MAX_QUEUED_BYTES = 256 << 20,
    MAX_SPARE_BATCHES = 2,
};

void batch_queue_init(struct batch_queue *queue, struct file_table *files)
{
    *queue = (struct batch_queue){.filling = xcalloc(1, sizeof(struct batch)),
                                  .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .files = files,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void destroy_batches(struct batch_queue *queue, struct batch *batch)
{
    while (batch) {
        struct batch *next = batch->next;
        VEC_FOR_EACH (change, &batch->changes)
            change_discard(change, queue->files);
        free(batch->changes.items);
        buffer_deinit(&batch->records);
        free(batch);
        batch = next;
    }
}

void batch_queue_deinit(struct batch_queue *queue)
{
    destroy_batches(queue, queue->filling);
    destroy_batches(queue, queue->oldest);
    destroy_batches(queue, queue->spare);
    close_scoped(&queue->ready_fd);
}

bool batch_queue_has_room(struct batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool room = queue->queued_bytes < MAX_QUEUED_BYTES;
    pthread_mutex_unlock(&queue->lock);
    return room;
}

void batch_queue_send(struct batch_queue *queue)
{
    struct batch *batch = queue->filling;
    pthread_mutex_lock(&queue->lock);
    *(queue->newest ? &queue->newest->next : &queue->oldest) = batch;
    queue->newest = batch;
    queue->queued_bytes += batch->records.length;
    queue->filling = queue->spare ?: xcalloc(1, sizeof(*batch));
    if (queue->spare) {
        queue->spare = TAKE_POINTER(queue->spare->next);
        queue->spare_count--;
    }
    pthread_mutex_unlock(&queue->lock);
    eventfd_write(queue->ready_fd, 1);
}

struct batch *batch_queue_take(struct batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct batch *batch = queue->oldest;
    if (batch) {
        queue->oldest = TAKE_POINTER(batch->next);
        queue->queued_bytes -= batch->records.length;
    }
    if (!queue->oldest) {
        eventfd_t ignored;
        eventfd_read(queue->ready_fd, &ignored);
        queue->newest = NULL;
    }
    pthread_mutex_unlock(&queue->lock);
    return batch;
}

void batch_queue_recycle(struct batch_queue *queue, struct batch *batch)
{
    VEC_FOR_EACH (change, &batch->changes)
        change_discard(change, queue->files);
    batch->changes.count = batch->records.length = 0;
    pthread_mutex_lock(&queue->lock);
    if (queue->spare_count < MAX_SPARE_BATCHES) {
        batch->next = queue->spare;
        queue->spare = TAKE_POINTER(batch);
        queue->spare_count++;
    }
    pthread_mutex_unlock(&queue->lock);
    destroy_batches(queue, batch);
}
