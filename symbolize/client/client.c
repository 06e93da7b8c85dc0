/* symbolizer.h in the parent: keeps the list of open files, and replaces a child that crashed or hung. */
#include "symbolize/client/client.h"

#include "base/text.h"
#include "symbolize/client/answers.h"
#include "symbolize/client/connection.h"
#include "symbolize/debug_search.h"

#include <fcntl.h>

enum {
    DEFAULT_TIMEOUT_MS = 10000,
    NAMING_TIMEOUT_FACTOR = 6,
    NAMES_PER_REQUEST = 2048, /* so that the longest names still fit one reply */
};

static const bool is_naming[] = {
#define REQUEST(kind, handler, naming) naming,
#include "symbolize/server/requests.h"
#undef REQUEST
};

struct client_file {
    char *path; /* NULL in a free slot */
    int fd, root_fd;
    char build_id[sizeof(((struct file_info *)0)->build_id)];
    const char *failure; /* why the file was given up, or NULL */
    bool loaded;         /* in the present child */
    bool debug_searched, debug_loaded;
    int debug_fd; /* owned, or -1 */
    char *debug_path;
};

struct symbolizer {
    struct connection connection;
    struct debug_search *search;
    struct warnings warnings;
    uint32_t timeout_ms;
    const char *mishap; /* what became of the child in the last exchange, or NULL */
    VEC(struct client_file) files;
};

struct error *symbolizer_create(const struct symbolizer_options *options, struct symbolizer **result)
{
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));
    symbolizer->warnings = options->warnings;
    symbolizer->timeout_ms = options->timeout_ms ?: DEFAULT_TIMEOUT_MS;
    TRY(debug_search_create(options, &symbolizer->search));
    TRY(connection_start(&symbolizer->connection));
    *result = TAKE_POINTER(symbolizer);
    return NULL;
}

static struct client_file *open_file(const struct symbolizer *symbolizer, uint32_t index)
{
    return index < symbolizer->files.count && symbolizer->files.items[index].path ? &symbolizer->files.items[index]
                                                                                  : NULL;
}

static void forget_debug_file(struct client_file *file)
{
    close_scoped(&file->debug_fd);
    file->debug_fd = -1;
    free(TAKE_POINTER(file->debug_path));
}

static void forget_file(struct client_file *file)
{
    forget_debug_file(file);
    free(TAKE_POINTER(file->path));
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    connection_stop(&symbolizer->connection);
    VEC_FOR_EACH (file, &symbolizer->files)
        forget_file(file);
    debug_search_destroy(symbolizer->search);
    free(symbolizer->files.items);
    free(symbolizer);
}

int symbolizer_pid(const struct symbolizer *symbolizer)
{
    return symbolizer->connection.pid;
}

static const char *const mishaps[] = {
    [CHILD_WAS_GONE] = "the symbolizer keeps being killed",
    [CHILD_CRASHED] = "the symbolizer crashed on it (it is damaged, too large, or was changed while in use)",
    [CHILD_TIMED_OUT] = "the symbolizer took too long over it",
    [CHILD_TALKED_NONSENSE] = "the symbolizer gave a malformed answer about it",
};

static struct error *lose_child(struct symbolizer *symbolizer, enum child_outcome outcome)
{
    connection_stop(&symbolizer->connection);
    VEC_FOR_EACH (file, &symbolizer->files)
        file->loaded = file->debug_loaded = false;
    symbolizer->mishap = mishaps[outcome];
    return error_create(ERROR_DAMAGED, "%s", symbolizer->mishap);
}

static struct error *exchange(struct symbolizer *symbolizer, const struct request_header *header, const void *payload,
                              int fd, struct cursor *answer)
{
    symbolizer->mishap = NULL;
    if (!symbolizer->connection.pid)
        TRY(connection_start(&symbolizer->connection));
    uint32_t timeout_ms = symbolizer->timeout_ms * (is_naming[header->kind] ? NAMING_TIMEOUT_FACTOR : 1);
    struct child_reply reply;
    enum child_outcome outcome = connection_exchange(&symbolizer->connection, header, payload, fd, timeout_ms, &reply);
    if (outcome != CHILD_ANSWERED)
        return lose_child(symbolizer, outcome);

    SCOPED(strings_deinit) struct strings strings = {0};
    const char *text;
    while (wire_take_text(&reply.warnings, &strings, &text))
        warnings_add(&symbolizer->warnings, "%s", text);
    if (reply.failed)
        return wire_take_text(&reply.payload, &strings, &text) ? error_create(ERROR_DAMAGED, "%s", text)
                                                               : lose_child(symbolizer, CHILD_TALKED_NONSENSE);
    *answer = reply.payload;
    return NULL;
}

static struct error *load(struct symbolizer *symbolizer, uint32_t index, struct file_info *info)
{
    struct client_file *file = &symbolizer->files.items[index];
    SCOPED_FREE char *path = text_clean(xstrdup(file->path));
    struct cursor reply = {0};
    TRY(exchange(symbolizer, &(struct request_header){REQUEST_OPEN, index, strlen(path) + 1}, path, file->fd, &reply));
    if (!answer_take_file_info(&reply, info))
        return lose_child(symbolizer, CHILD_TALKED_NONSENSE);
    file->loaded = true;
    return NULL;
}

static struct error *ensure_loaded(struct symbolizer *symbolizer, uint32_t index)
{
    if (symbolizer->files.items[index].loaded)
        return NULL;
    struct file_info info;
    struct error *error = load(symbolizer, index, &info);
    if (error && !symbolizer->mishap && symbolizer->connection.pid)
        symbolizer->mishap = "it can no longer be read";
    return error;
}

static struct error *send_debug_file(struct symbolizer *symbolizer, uint32_t index, int fd)
{
    TRY(ensure_loaded(symbolizer, index));
    struct cursor reply = {0};
    TRY(exchange(symbolizer, &(struct request_header){REQUEST_DEBUG_FILE, index, 0}, NULL, fd, &reply));
    uint8_t taken = 0;
    symbolizer->files.items[index].debug_loaded = CURSOR_READ(&reply, &taken) && taken;
    return NULL;
}

static void warn_about_debug_file(struct symbolizer *symbolizer, const struct client_file *file, const char *debug_path,
                                  const char *reason)
{
    SCOPED_FREE char *message = xasprintf("ignoring %s as debug data for %s: %s", debug_path, file->path, reason);
    warnings_add(&symbolizer->warnings, "%s", text_clean(message));
}

struct offer {
    struct symbolizer *symbolizer;
    uint32_t index;
};

static bool offer_debug_file(void *context, int fd, const char *path)
{
    const struct offer *offer = context;
    struct client_file *file = &offer->symbolizer->files.items[offer->index];
    SCOPED_ERROR struct error *error = send_debug_file(offer->symbolizer, offer->index, fd);
    if (error)
        warn_about_debug_file(offer->symbolizer, file, path, error->message);
    if (!file->debug_loaded)
        return false;
    file->debug_fd = fd;
    file->debug_path = text_clean(xstrdup(path));
    return true;
}

static struct error *search_debug_file(struct symbolizer *symbolizer, uint32_t index)
{
    struct client_file *file = &symbolizer->files.items[index];
    struct cursor reply = {0};
    TRY(exchange(symbolizer, &(struct request_header){REQUEST_DEBUG_LINK, index, 0}, NULL, -1, &reply));
    SCOPED(strings_deinit) struct strings strings = {0};
    struct debug_query query = {
        .fd = file->fd, .root_fd = file->root_fd, .path = file->path, .build_id = file->build_id};
    uint8_t has_dwarf;
    if (!CURSOR_READ(&reply, &has_dwarf) || !wire_take_text(&reply, &strings, &query.link))
        return lose_child(symbolizer, CHILD_TALKED_NONSENSE);
    file->debug_searched = true;
    if (!has_dwarf)
        debug_search_run(symbolizer->search, &query, offer_debug_file, &(struct offer){symbolizer, index});
    return ensure_loaded(symbolizer, index);
}

static struct error *attempt(struct symbolizer *symbolizer, const struct request_header *header, const void *payload,
                             struct cursor *reply)
{
    const struct client_file *file = &symbolizer->files.items[header->file];
    TRY(ensure_loaded(symbolizer, header->file));
    if (is_naming[header->kind] && !file->debug_searched)
        TRY(search_debug_file(symbolizer, header->file));
    if (is_naming[header->kind] && file->debug_fd >= 0 && !file->debug_loaded)
        TRY(send_debug_file(symbolizer, header->file, file->debug_fd));
    return exchange(symbolizer, header, payload, -1, reply);
}

static struct error *file_error(const struct client_file *file, const char *reason)
{
    struct error *error = error_create(ERROR_DAMAGED, "cannot read %s: %s", file->path, reason);
    text_clean(error->message);
    return error;
}

static struct error *give_up(struct symbolizer *symbolizer, struct client_file *file)
{
    file->failure = symbolizer->mishap;
    struct error *error = file_error(file, file->failure);
    warnings_add(&symbolizer->warnings, "%s; its frames have no names from now on", error->message);
    return error;
}

struct error *symbolizer_call(struct symbolizer *symbolizer, uint32_t index, enum request_kind kind,
                              const void *request, size_t request_bytes, struct cursor *reply)
{
    struct client_file *file = open_file(symbolizer, index);
    if (!file)
        return error_create(ERROR_FAILURE, "the symbolizer has no file %u", index);
    if (file->failure)
        return file_error(file, file->failure);
    struct request_header header = {kind, index, request_bytes};
    for (bool restarted = false;;) {
        struct error *error = attempt(symbolizer, &header, request, reply);
        if (!error || !symbolizer->mishap)
            return error;
        error_destroy(error);
        if (symbolizer->mishap == mishaps[CHILD_WAS_GONE] && !restarted) {
            restarted = true; /* not this file's doing */
        } else if (is_naming[kind] && file->debug_fd >= 0) {
            warn_about_debug_file(symbolizer, file, file->debug_path, symbolizer->mishap);
            forget_debug_file(file);
        } else {
            return give_up(symbolizer, file);
        }
    }
}

struct error *symbolizer_reject_reply(struct symbolizer *symbolizer, uint32_t index)
{
    error_destroy(lose_child(symbolizer, CHILD_TALKED_NONSENSE));
    return give_up(symbolizer, &symbolizer->files.items[index]);
}

struct error *symbolizer_open(struct symbolizer *symbolizer, int fd, const char *path, int root_fd, uint32_t *result,
                              struct file_info *info)
{
    if (fd < 0)
        return error_create(ERROR_FAILURE, "the file is not open");
    uint32_t index = 0;
    while (index < symbolizer->files.count && symbolizer->files.items[index].path)
        index++;
    if (index == symbolizer->files.count)
        VEC_RESIZE(&symbolizer->files, index + 1);
    struct client_file *file = &symbolizer->files.items[index];
    *file = (struct client_file){.path = xstrdup(path), .fd = fd, .root_fd = root_fd, .debug_fd = -1};

    struct error *error = load(symbolizer, index, info);
    if (error && symbolizer->mishap == mishaps[CHILD_WAS_GONE]) {
        error_destroy(error);
        error = load(symbolizer, index, info);
    }
    if (error) {
        SCOPED_ERROR struct error *cause = error;
        error = file_error(file, cause->message);
        forget_file(file);
        *info = (struct file_info){0};
        return error;
    }
    memcpy(file->build_id, info->build_id, sizeof(file->build_id));
    *result = index;
    return NULL;
}

void symbolizer_close(struct symbolizer *symbolizer, uint32_t index)
{
    struct client_file *file = open_file(symbolizer, index);
    if (!file)
        return;
    struct cursor reply;
    if (file->loaded)
        error_destroy(exchange(symbolizer, &(struct request_header){REQUEST_CLOSE, index, 0}, NULL, -1, &reply));
    forget_file(file);
}

bool symbolizer_offer_debug_file(struct symbolizer *symbolizer, uint32_t index, int fd, const char *path)
{
    struct client_file *file = open_file(symbolizer, index);
    if (!file || file->failure || file->debug_fd >= 0)
        return false;
    SCOPED_ERROR struct error *error = send_debug_file(symbolizer, index, fd);
    if (error || !file->debug_loaded)
        return false;
    file->debug_searched = true;
    file->debug_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    file->debug_path = text_clean(xstrdup(path));
    return true;
}

const char *symbolizer_debug_path(const struct symbolizer *symbolizer, uint32_t index)
{
    return index < symbolizer->files.count ? symbolizer->files.items[index].debug_path : NULL;
}

struct error *symbolizer_unwind_rule(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                     struct unwind_rule *rule)
{
    struct cursor reply = {0};
    TRY(symbolizer_call(symbolizer, file, REQUEST_UNWIND_RULE, &address, sizeof(address), &reply));
    return answer_take_unwind_rule(&reply, address, rule) ? NULL : symbolizer_reject_reply(symbolizer, file);
}

struct error *symbolizer_name(struct symbolizer *symbolizer, uint32_t file, const uint64_t *addresses, size_t count,
                              struct strings *strings, struct name *names)
{
    for (size_t done = 0; done < count;) {
        size_t batch = MIN(count - done, (size_t)NAMES_PER_REQUEST);
        struct cursor reply = {0};
        TRY(symbolizer_call(symbolizer, file, REQUEST_NAME, addresses + done, batch * sizeof(*addresses), &reply));
        for (; batch; batch--)
            if (!wire_take_name(&reply, strings, &names[done++]))
                return symbolizer_reject_reply(symbolizer, file);
    }
    return NULL;
}

struct error *symbolizer_module(struct symbolizer *symbolizer, uint32_t file, uint64_t address, struct strings *strings,
                                struct name *name, struct code_range *range)
{
    struct cursor reply = {0};
    TRY(symbolizer_call(symbolizer, file, REQUEST_MODULE, &address, sizeof(address), &reply));
    if (!wire_take_name(&reply, strings, name) || !CURSOR_READ(&reply, range) || address < range->start_address ||
        address >= range->end_address)
        return symbolizer_reject_reply(symbolizer, file);
    return NULL;
}

struct error *symbolizer_own_users(struct symbolizer *symbolizer, uint32_t file, const uint64_t *addresses,
                                   size_t count, uint64_t *users)
{
    for (size_t done = 0; done < count; done += NAMES_PER_REQUEST) {
        size_t bytes = MIN(count - done, (size_t)NAMES_PER_REQUEST) * sizeof(*addresses);
        struct cursor reply = {0};
        TRY(symbolizer_call(symbolizer, file, REQUEST_OWN_USERS, addresses + done, bytes, &reply));
        if (!cursor_read(&reply, bytes, users + done))
            return symbolizer_reject_reply(symbolizer, file);
    }
    return NULL;
}

struct error *symbolizer_own_range(struct symbolizer *symbolizer, uint32_t file, struct code_range *range, bool *mixed)
{
    struct cursor reply = {0};
    uint64_t own_bytes;
    TRY(symbolizer_call(symbolizer, file, REQUEST_OWN_RANGE, "", 0, &reply));
    if (!CURSOR_READ(&reply, range) || !CURSOR_READ(&reply, &own_bytes) || range->end_address < range->start_address)
        return symbolizer_reject_reply(symbolizer, file);
    *mixed = own_bytes < (range->end_address - range->start_address) / 4 * 3;
    return NULL;
}
