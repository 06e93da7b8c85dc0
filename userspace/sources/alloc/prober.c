#include "userspace/sources/alloc/prober.h"

#include "userspace/sources/alloc/probe_link.h"
#include "userspace/system/proc.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sampler.skel.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    MAX_QUEUED = 4096,
    MAX_FILES = 4096,
    MAX_WARNINGS = 32,
};

struct known_file {
    dev_t device;
    uint64_t inode;
    struct timespec changed; /* a file that is rebuilt can get its old inode again */
    struct probe_plan plan;
    int fd; /* of a runtime that is probed in some process, for putting withdrawn probes back; otherwise -1 */
};

struct attachment {
    pid_t pid;
    pid_t thread; /* the probes serve the whole process, but only for as long as this thread lives */
    const struct known_file *file;
    VEC(struct probe_link) links; /* in the plan's order */
    uint32_t withdrawn_kinds;
};

/* With no file, it asks for probes to be withdrawn, or else for the process to be forgotten. */
struct job {
    pid_t pid;
    int fd;
    char *path;
    bool late, withdraws;
    uint32_t kinds;
};

struct prober {
    const struct sampler_bpf *bpf;
    struct plan_request request;
    struct warnings own_warnings;
    pthread_t thread;
    bool running;
    struct probe_remover remover; /* the thread's */

    pthread_mutex_t work_lock; /* held while a file is planned and probed */
    VEC(struct known_file *) files;

    pthread_mutex_t lock; /* for the rest, and held only briefly. Attachments change under both locks */
    pthread_cond_t changed;
    VEC(struct attachment) attachments;
    VEC(struct job) jobs;
    struct strings warnings;
    size_t warnings_passed;
    bool stopping, working;
};

static void keep_warning(void *context, const char *message)
{
    struct prober *prober = context;
    pthread_mutex_lock(&prober->lock);
    if (prober->warnings.texts.count < MAX_WARNINGS)
        strings_intern(&prober->warnings, message);
    pthread_mutex_unlock(&prober->lock);
}

/* An open file would keep a deleted program on the disk. */
static void close_unused_files(struct prober *prober)
{
    VEC_FOR_EACH (file, &prober->files) {
        bool used = false;
        for (size_t i = 0; (*file)->fd >= 0 && !used && i < prober->attachments.count; i++)
            used = prober->attachments.items[i].file == *file;
        if (!used && (*file)->fd >= 0)
            close(take_fd(&(*file)->fd));
    }
}

/* Every process, if `pid` is 0. */
static void detach(struct prober *prober, pid_t pid)
{
    SCOPED_VEC VEC(struct probe_link) links = {0};
    pthread_mutex_lock(&prober->work_lock);
    pthread_mutex_lock(&prober->lock);
    size_t kept = 0;
    VEC_FOR_EACH (attachment, &prober->attachments) {
        if (!pid || attachment->pid == pid) {
            VEC_FOR_EACH (link, &attachment->links)
                VEC_PUSH(&links, *link);
            VEC_DEINIT(&attachment->links);
        }
        if (pid && attachment->pid != pid)
            prober->attachments.items[kept++] = *attachment;
    }
    prober->attachments.count = kept;
    pthread_mutex_unlock(&prober->lock);
    close_unused_files(prober);
    pthread_mutex_unlock(&prober->work_lock);
    VEC_FOR_EACH (link, &links)
        probe_remover_add(&prober->remover, link);
}

static struct error *attach_plan(struct prober *prober, const struct probe_target *target,
                                 const struct known_file *file)
{
    /* The oldest thread, so another only once that has ended. The idle probes go when the process is forgotten. */
    pid_t thread = proc_live_thread(target->pid);
    VEC_FOR_EACH (attachment, &prober->attachments)
        if (attachment->pid == target->pid && attachment->file == file && attachment->thread == thread)
            return NULL;
    if (prober->attachments.count >= ALLOC_MAX_PROCESSES)
        return error_create(ERROR_LIMIT, "only %d processes are probed at a time; record fewer", ALLOC_MAX_PROCESSES);
    struct attachment attachment = {.pid = target->pid, .thread = thread, .file = file};
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d", target->fd);
    /* Also if the process has gone by now, as it is then missed altogether. */
    VEC_FOR_EACH (probe, &file->plan.probes)
        if (probe->kind == PROBE_COUNTED_ENTRY && target->late)
            warnings_add(&prober->own_warnings,
                         "the count of %s is a lower bound: it lacks any entries in the moment before %s could be "
                         "probed; for an exact count, name an executable that does not fork in COMMAND itself",
                         prober->request.options->counted[probe->cookie], basename(target->path));
    int failure = 0;
    VEC_FOR_EACH (probe, &file->plan.probes) {
        struct probe_link link;
        if (!probe_link_attach(&link, prober->bpf, probe, target->pid, thread, path)) {
            failure = errno;
            break;
        }
        VEC_PUSH(&attachment.links, link);
        if (probe->kind == PROBE_PAUSE_REQUEST)
            bpf_map_update_elem(bpf_map__fd(prober->bpf->maps.pausing_processes), &target->pid, &(uint8_t){1}, BPF_ANY);
    }
    pthread_mutex_lock(&prober->lock);
    VEC_PUSH(&prober->attachments, attachment);
    pthread_mutex_unlock(&prober->lock);
    if (!failure || failure == ESRCH)
        return NULL;
    return error_create(ERROR_FAILURE, "cannot put a probe in %s: %s; %s", target->path, strerror(failure),
                        failure == EACCES || failure == EPERM ? "probes need CAP_SYS_ADMIN, so run ghcprof with sudo"
                                                              : "the kernel needs CONFIG_UPROBE_EVENTS");
}

static struct error *plan_and_attach(struct prober *prober, const struct probe_target *target, bool *has_runtime)
{
    struct stat status;
    if (fstat(target->fd, &status))
        return error_from_errno(errno, "cannot read %s", target->path);
    struct known_file *file = NULL;
    SCOPED_ERROR struct error *error = NULL;
    VEC_FOR_EACH (known, &prober->files)
        if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino &&
            !memcmp(&(*known)->changed, &status.st_mtim, sizeof(status.st_mtim)))
            file = *known;
    if (!file) {
        file = xmalloc(sizeof(*file));
        *file =
            (struct known_file){.device = status.st_dev, .inode = status.st_ino, .changed = status.st_mtim, .fd = -1};
        error = probe_plan_init(&file->plan, &prober->request, target->fd, target->path);
        if (prober->files.count >= MAX_FILES && !file->plan.probes.count) {
            free(file);
            return TAKE_POINTER(error);
        }
        VEC_PUSH(&prober->files, file);
    }
    *has_runtime |= file->plan.has_runtime;
    if (file->plan.has_runtime && file->plan.probes.count && file->fd < 0)
        file->fd = fcntl(target->fd, F_DUPFD_CLOEXEC, 0);
    if (file->plan.probes.count)
        TRY(attach_plan(prober, target, file));
    return TAKE_POINTER(error);
}

/* Of GHC's libraries only the runtime is probed for allocation, and a compiler maps dozens before it. */
static bool may_be_probed(const struct prober *prober, const char *path)
{
    const char *name = basename(path);
    return prober->request.options->counted_count || strncmp(name, "libHS", 5) != 0 || !strncmp(name, "libHSrts", 8);
}

struct error *prober_attach(struct prober *prober, const struct probe_target *target, bool *has_runtime)
{
    if (!may_be_probed(prober, target->path))
        return NULL;
    pthread_mutex_lock(&prober->work_lock);
    struct error *error = plan_and_attach(prober, target, has_runtime);
    pthread_mutex_unlock(&prober->work_lock);
    return error;
}

static void add_job(struct prober *prober, struct job job)
{
    pthread_mutex_lock(&prober->lock);
    bool room = !prober->stopping && prober->jobs.count < MAX_QUEUED;
    if (room)
        VEC_PUSH(&prober->jobs, job);
    pthread_cond_broadcast(&prober->changed);
    pthread_mutex_unlock(&prober->lock);
    if (!room) {
        close_scoped(&job.fd);
        free(job.path);
    }
}

void prober_offer(struct prober *prober, const struct probe_target *target)
{
    int fd = may_be_probed(prober, target->path) ? fcntl(target->fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd >= 0)
        add_job(prober,
                (struct job){.pid = target->pid, .fd = fd, .path = xstrdup(target->path), .late = target->late});
}

void prober_forget(struct prober *prober, pid_t pid)
{
    add_job(prober, (struct job){.pid = pid, .fd = -1});
}

void prober_withdraw(struct prober *prober, pid_t pid, uint32_t kinds)
{
    add_job(prober, (struct job){.pid = pid, .fd = -1, .withdraws = true, .kinds = kinds});
}

bool prober_lacks(struct prober *prober, pid_t pid, enum probe_kind kind)
{
    bool lacks = false;
    pthread_mutex_lock(&prober->lock);
    VEC_FOR_EACH (attachment, &prober->attachments)
        lacks |= attachment->pid == pid && attachment->withdrawn_kinds >> kind & 1;
    pthread_mutex_unlock(&prober->lock);
    return lacks;
}

static void withdraw(struct prober *prober, struct attachment *attachment, uint32_t kinds)
{
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d", attachment->file->fd);
    for (size_t i = 0; i < attachment->links.count; i++) {
        const struct planned_probe *probe = &attachment->file->plan.probes.items[i];
        struct probe_link *link = &attachment->links.items[i];
        if (link->attached || kinds >> probe->kind & 1)
            continue;
        if (probe->kind == PROBE_COLLECTION_END)
            prober->bpf->bss->alloc_control.returned_ns = monotonic_ns();
        if (!probe_link_attach(link, prober->bpf, probe, attachment->pid, attachment->thread, path))
            kinds |= 1U << probe->kind;
    }
    pthread_mutex_lock(&prober->lock);
    attachment->withdrawn_kinds = kinds;
    pthread_mutex_unlock(&prober->lock);
    for (size_t i = 0; i < attachment->links.count; i++)
        if (kinds >> attachment->file->plan.probes.items[i].kind & 1)
            probe_remover_add(&prober->remover, &attachment->links.items[i]);
}

static void do_job(struct prober *prober, struct job job)
{
    bool has_runtime = false;
    SCOPED_FD int fd = job.fd;
    SCOPED_FREE char *path = job.path;
    if (job.withdraws) {
        pthread_mutex_lock(&prober->work_lock);
        VEC_FOR_EACH (attachment, &prober->attachments)
            if (attachment->pid == job.pid)
                withdraw(prober, attachment, job.kinds);
        pthread_mutex_unlock(&prober->work_lock);
        return;
    }
    if (fd < 0) {
        bpf_map_delete_elem(bpf_map__fd(prober->bpf->maps.pausing_processes), &job.pid);
        detach(prober, job.pid);
        return;
    }
    SCOPED_ERROR struct error *error =
        prober_attach(prober, &(struct probe_target){job.pid, fd, path, job.late}, &has_runtime);
    if (error)
        keep_warning(prober, error->message);
}

static void *run(void *context)
{
    struct prober *prober = context;
    /* A probe that is over budget slows its process for as long as this thread waits for a core. */
    if (prober->request.options->bytes)
        setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
    for (bool stopping = false; !stopping;) {
        pthread_mutex_lock(&prober->lock);
        while (!prober->jobs.count && !prober->stopping)
            pthread_cond_wait(&prober->changed, &prober->lock);
        stopping = prober->stopping;
        SCOPED_VEC __typeof__(prober->jobs) jobs = prober->jobs;
        memset(&prober->jobs, 0, sizeof(prober->jobs));
        prober->working = true;
        pthread_mutex_unlock(&prober->lock);
        VEC_FOR_EACH (job, &jobs)
            do_job(prober, *job);
        pthread_mutex_lock(&prober->lock);
        prober->working = false;
        pthread_cond_broadcast(&prober->changed);
        pthread_mutex_unlock(&prober->lock);
    }
    detach(prober, 0);
    probe_remover_deinit(&prober->remover);
    return NULL;
}

DEFINE_SCOPED(struct prober, prober_destroy)

struct error *prober_create(const struct alloc_options *options, bool every_block,
                            const struct symbolizer_options *symbolizer, const struct sampler_bpf *bpf,
                            struct prober **result)
{
    SCOPED(prober_destroy_scoped) struct prober *prober = xmalloc(sizeof(*prober));
    *prober = (struct prober){.bpf = bpf,
                              .request = {options, every_block, NULL, &prober->own_warnings},
                              .own_warnings = {keep_warning, prober},
                              .work_lock = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .warnings_passed = 1};
    /* The pipeline's symbolizer reads the same files, and warns of them. */
    struct symbolizer_options quiet = *symbolizer;
    quiet.warnings = (struct warnings){0};
    TRY(symbolizer_create(&quiet, &prober->request.symbolizer));
    int failure = thread_start(&prober->thread, run, prober);
    if (failure)
        return error_from_errno(failure, "cannot start the thread that attaches probes");
    prober->running = true;
    *result = TAKE_POINTER(prober);
    return NULL;
}

static void stop(struct prober *prober)
{
    if (!prober->running)
        return;
    thread_stop(prober->thread, &prober->lock, &prober->changed, &prober->stopping);
    prober->running = false;
}

void prober_destroy(struct prober *prober)
{
    if (!prober)
        return;
    stop(prober);
    VEC_FOR_EACH (file, &prober->files) {
        probe_plan_deinit(&(*file)->plan);
        free(*file);
    }
    VEC_DEINIT(&prober->files);
    VEC_DEINIT(&prober->attachments);
    VEC_DEINIT(&prober->jobs);
    strings_deinit(&prober->warnings);
    if (prober->request.symbolizer)
        symbolizer_destroy(prober->request.symbolizer);
    free(prober);
}

bool prober_find_counted(struct prober *prober, pid_t pid, size_t index, struct counted_function *function)
{
    *function = (struct counted_function){0};
    pthread_mutex_lock(&prober->lock);
    VEC_FOR_EACH (attachment, &prober->attachments) {
        const struct known_file *file = attachment->file;
        VEC_FOR_EACH (probe, &file->plan.probes)
            if ((!pid || attachment->pid == pid) && probe->kind == PROBE_COUNTED_ENTRY && probe->cookie == index)
                *function = (struct counted_function){file->device, file->inode, probe->file_offset};
    }
    pthread_mutex_unlock(&prober->lock);
    return function->file_offset;
}

void prober_wait(struct prober *prober)
{
    pthread_mutex_lock(&prober->lock);
    while (prober->jobs.count || prober->working)
        pthread_cond_wait(&prober->changed, &prober->lock);
    pthread_mutex_unlock(&prober->lock);
}

void prober_pass_warnings(struct prober *prober, const struct warnings *warnings)
{
    pthread_mutex_lock(&prober->lock);
    for (; prober->warnings_passed < prober->warnings.texts.count; prober->warnings_passed++)
        warnings_add(warnings, "%s", strings_text(&prober->warnings, (uint32_t)prober->warnings_passed));
    pthread_mutex_unlock(&prober->lock);
}
