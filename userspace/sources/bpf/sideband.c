#include "userspace/sources/bpf/sideband.h"

#include "base/cursor.h"
#include "base/text.h"
#include "userspace/sources/bpf/preflight.h"
#include "userspace/system/privileges.h"
#include "userspace/system/units.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>

enum {
    PAGE_BYTES = 4096,
    RING_BYTES = 64 * PAGE_BYTES,
    LONGEST_RECORD_BYTES = PATH_MAX + 128
};

struct task_record {
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct mmap2_record {
    uint32_t pid, tid;
    uint64_t start, length, file_offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
};

int perf_scope_open(struct perf_scope scope, int cpu, struct perf_event_attr attributes)
{
    attributes.size = sizeof(attributes);
    attributes.inherit = scope.pid > 0 && !scope.is_cgroup;
    attributes.disabled |= scope.from_exec;
    attributes.enable_on_exec = scope.from_exec;
    return privileges_open_perf_event(&attributes, scope.pid, cpu, scope.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

/* BPF stamps its records with CLOCK_MONOTONIC too. */
static struct perf_event_attr quiet_attributes(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_type = PERF_SAMPLE_TIME,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC,
                                    .watermark = 1,
                                    .wakeup_watermark = 1};
}

struct error *sideband_init(struct sideband *sideband, struct file_table *files)
{
    *sideband = (struct sideband){.files = files};
    /* An event on a thread may name a CPU that is offline or absent, and works from when that one arrives. */
    int cpu_count = libbpf_num_possible_cpus();
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        /* The ring belongs to an idle event of our own, so that it outlives every thread that writes to it. */
        struct perf_event_attr attributes = quiet_attributes();
        attributes.disabled = 1;
        SCOPED_FD int fd = perf_scope_open((struct perf_scope){.pid = 0}, cpu, attributes);
        if (fd < 0 && errno == ENODEV)
            continue;
        if (fd < 0)
            return preflight_explain_perf_refusal(errno);
        void *page = mmap(NULL, PAGE_BYTES + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page == MAP_FAILED)
            return error_from_errno(errno, "cannot map a perf ring; raise kernel.perf_event_mlock_kb or 'ulimit -l'");
        VEC_PUSH(&sideband->rings, (struct sideband_ring){cpu, take_fd(&fd), page});
    }
    return NULL;
}

void sideband_deinit(struct sideband *sideband)
{
    VEC_FOR_EACH (fd, &sideband->watchers)
        close(*fd);
    VEC_FOR_EACH (ring, &sideband->rings) {
        munmap(ring->page, PAGE_BYTES + RING_BYTES);
        close(ring->fd);
    }
    VEC_DEINIT(&sideband->watchers);
    VEC_DEINIT(&sideband->rings);
}

int sideband_open_watcher(const struct sideband_ring *ring, struct perf_scope scope)
{
    struct perf_event_attr attributes = quiet_attributes();
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    SCOPED_FD int fd = perf_scope_open(scope, ring->cpu, attributes);
    return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ? -1 : take_fd(&fd);
}

int sideband_watch(struct sideband *sideband, struct perf_scope scope)
{
    VEC_FOR_EACH (ring, &sideband->rings) {
        int fd = sideband_open_watcher(ring, scope);
        if (fd >= 0)
            VEC_PUSH(&sideband->watchers, fd);
        else if (errno != ENODEV)
            return errno;
    }
    return 0;
}

/* An event hangs up once its thread and all that inherited it have ended, whoever their parents are by then. */
bool sideband_has_threads(const struct sideband *sideband)
{
    VEC_FOR_EACH (fd, &sideband->watchers) {
        struct pollfd watcher = {.fd = *fd};
        if (!poll(&watcher, 1, 0))
            return true;
    }
    return false;
}

/* False for a record that changes nothing that we track. */
static bool read_change(struct sideband *sideband, const struct perf_event_header *header, struct cursor *body,
                        struct change *change)
{
    struct task_record task;
    struct mmap2_record map;
    uint32_t ids[2];
    const char *text;
    switch (header->type) {
    case PERF_RECORD_LOST:
        change->kind = CHANGE_LOST;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        if (!CURSOR_READ(body, &task))
            return false;
        change->kind = header->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
        change->pid = (pid_t)task.pid;
        change->tid = (pid_t)task.tid;
        change->parent_pid = (pid_t)task.parent_pid;
        return change->pid > 0;
    case PERF_RECORD_COMM:
        if (!(header->misc & PERF_RECORD_MISC_COMM_EXEC) || !CURSOR_READ(body, &ids) || !cursor_string(body, &text))
            return false;
        change->kind = CHANGE_EXEC;
        change->pid = (pid_t)ids[0];
        snprintf(change->name, sizeof(change->name), "%.15s", text);
        text_clean(change->name);
        return change->pid > 0;
    case PERF_RECORD_MMAP2:
        if (!CURSOR_READ(body, &map) || !cursor_string(body, &text) || (pid_t)map.pid <= 0 ||
            !privileges_may_sample((pid_t)map.pid))
            return false;
        change->kind = CHANGE_MAP;
        change->pid = (pid_t)map.pid;
        change->mapping = space_mapping_of(sideband->files, &(struct mapping_report){
                                                                .pid = change->pid,
                                                                .start = map.start,
                                                                .end = map.start + map.length,
                                                                .file_offset = map.file_offset,
                                                                .device = makedev(map.major, map.minor),
                                                                .inode = map.inode,
                                                                .path = text,
                                                                .time_ns = change->time_ns,
                                                            });
        return true;
    default:
        return false;
    }
}

static void copy_from_ring(const struct sideband_ring *ring, uint64_t position, size_t length, void *into)
{
    const uint8_t *data = (const uint8_t *)ring->page + PAGE_BYTES;
    size_t start = position % RING_BYTES, first = MIN(length, RING_BYTES - start);
    memcpy(into, data + start, first);
    memcpy((uint8_t *)into + first, data, length - first);
}

void sideband_add_loss(change_list *changes, uint64_t since_ns)
{
    /* One at each end: the first serves the samples in between, and the second catches what came after those. */
    VEC_PUSH(changes, (struct change){.kind = CHANGE_LOST, .time_ns = since_ns});
    VEC_PUSH(changes, (struct change){.kind = CHANGE_LOST, .time_ns = monotonic_ns()});
}

void sideband_drain(struct sideband *sideband, change_list *changes)
{
    uint8_t record[UINT16_MAX];
    VEC_FOR_EACH (ring, &sideband->rings) {
        uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        struct perf_event_header header;
        uint64_t first = ring->page->data_tail, latest_ns = 0;
        for (uint64_t tail = first; tail < head; tail += header.size) {
            copy_from_ring(ring, tail, sizeof(header), &header);
            struct change change = {0};
            if (header.size < sizeof(header) + sizeof(change.time_ns))
                break;
            copy_from_ring(ring, tail, header.size, record);
            size_t body_end = header.size - sizeof(change.time_ns);
            memcpy(&change.time_ns, record + body_end, sizeof(change.time_ns));
            latest_ns = change.time_ns;
            struct cursor body = cursor_over(record + sizeof(header), body_end - sizeof(header));
            if (read_change(sideband, &header, &body, &change))
                VEC_PUSH(changes, change);
        }
        __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
        /* The kernel reports a loss only before its next record in this ring, which may never come. */
        if (__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - first > RING_BYTES - LONGEST_RECORD_BYTES)
            sideband_add_loss(changes, latest_ns);
    }
}
