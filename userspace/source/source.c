#include "userspace/source/source.h"

#include "base/text.h"
#include "userspace/source/open.h"
#include "userspace/system/units.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

enum {
    /* Cabal puts an executable nine directories below its project. */
    MAX_BINARY_ANCESTORS = 12
};

struct source_search {
    const struct source_file_options *options;
    const struct source_origin *origin;
    uint32_t owner;
    int fd;
    const char *refusal; /* why the first file that exists was not taken */
};

static const char *suffix_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? dot + 1 : "";
}

static bool has_source_suffix(const char *path)
{
    static const char *const suffixes[] = {"hs",  "lhs", "hsc", "chs", "hs-boot", "hs-incl", "cpphs", "x",  "y",
                                           "ly",  "cmm", "c",   "h",   "cc",      "cpp",     "cxx",   "hh", "hpp",
                                           "inc", "s",   "S",   "asm", "rs",      "go",      "zig"};
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
        if (!strcmp(suffix_of(path), suffixes[i]))
            return true;
    return false;
}

static bool is_set(const char *text)
{
    return text && *text;
}

static const char *refusal_of(const struct source_search *search, int fd, enum open_scope scope)
{
    SCOPED_FREE char *real = source_real_path(fd);
    if (!real || !has_source_suffix(real))
        return "it is a link to something that is no source file";
    /* Root in a container is a stranger to the files outside it. */
    bool outside = is_set(search->origin->root) && scope == OPEN_ANYWHERE;
    bool trusted = search->owner == 0 ? !outside : search->owner == search->options->invoker->uid;
    if (scope == OPEN_BENEATH || trusted ||
        source_readable_by(fd, search->owner ? search->owner : SOURCE_OWNER_UNKNOWN))
        return NULL;
    return "the profiled program's owner may not be able to read it";
}

static bool try_open(struct source_search *search, const char *directory, enum open_scope scope, const char *path)
{
    SCOPED_FD int fd = source_open_regular(directory, scope, path);
    const char *refusal = fd >= 0           ? refusal_of(search, fd, scope)
                          : errno == EINVAL ? "it is not a regular file"
                          : errno == EACCES ? "permission was denied"
                                            : NULL;
    if (fd >= 0 && !refusal)
        search->fd = take_fd(&fd);
    else if (!search->refusal)
        search->refusal = refusal;
    return search->fd >= 0;
}

/* A directory that the invoker named vouches for what is inside it, and not for where its links lead. */
static bool try_named(struct source_search *search, const char *directory, const char *path)
{
    path += strspn(path, "/");
    return try_open(search, directory, OPEN_BENEATH, path) || try_open(search, directory, OPEN_ANYWHERE, path);
}

static bool try_prefix_map(struct source_search *search, const char *map, const char *path)
{
    const char *equals = strchr(map, '=');
    size_t length = equals ? (size_t)(equals - map) : 0;
    while (length && map[length - 1] == '/')
        length--;
    if (!equals || strncmp(path, map, length) != 0 || (length && path[length] != '/'))
        return false;
    return try_named(search, equals[1] ? equals + 1 : ".", path + length);
}

/* Drops leading directories one by one, but none of a module's name: Data/Map/Internal.hs is not any Internal.hs. */
static bool try_source_directory(struct source_search *search, const char *directory, const char *path)
{
    const char *slash = strrchr(path, '/'), *shortest = slash ? slash + 1 : path;
    for (const char *at = slash; at && at > path; at--) {
        const char *part = at - 1;
        if (part > path && part[-1] != '/')
            continue;
        if (!isupper((unsigned char)*part))
            break;
        shortest = part;
    }
    for (const char *rest = path; rest <= shortest; rest += strcspn(rest, "/") + 1)
        if (*rest != '/' && try_named(search, directory, rest))
            return true;
    return false;
}

static bool try_as_process(struct source_search *search, const char *directory, size_t length, const char *path)
{
    SCOPED_FREE char *whole = xasprintf("%.*s/%s", (int)length, directory, path);
    const char *root = search->origin->root;
    return (is_set(root) && try_open(search, root, OPEN_IN_ROOT, whole)) || try_open(search, "/", OPEN_ANYWHERE, whole);
}

static bool try_origin(struct source_search *search, const char *path)
{
    const char *directory = search->origin->directory, *binary = search->origin->binary;
    if (path[0] == '/')
        return try_as_process(search, "", 0, path);
    const char *end = is_set(binary) ? strrchr(binary, '/') : NULL;
    for (int i = 0; end && end > binary && i < MAX_BINARY_ANCESTORS; i++) {
        if (try_as_process(search, binary, (size_t)(end - binary), path))
            return true;
        end = memrchr(binary, '/', (size_t)(end - binary));
    }
    return (is_set(directory) && try_as_process(search, directory, strlen(directory), path)) ||
           try_open(search, ".", OPEN_ANYWHERE, path);
}

/* Where a relative path was when it was compiled, or NULL. The caller frees it. */
static char *compiled_path(const struct source_origin *origin, const char *path)
{
    const char *directory = origin->compile_directory;
    if (path[0] == '/' || !is_set(directory) || directory[0] != '/')
        return NULL;
    return xasprintf("%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/", path);
}

static bool find(struct source_search *search, const char *path)
{
    const struct source_file_options *options = search->options;
    struct stat recording;
    if (options->recording_path && !stat(options->recording_path, &recording) && recording.st_uid &&
        recording.st_uid != options->invoker->uid)
        search->owner = recording.st_uid;
    SCOPED_FREE char *compiled = compiled_path(search->origin, path);
    for (size_t i = 0; i < options->prefix_map_count; i++)
        if (try_prefix_map(search, options->prefix_maps[i], path) ||
            (compiled && try_prefix_map(search, options->prefix_maps[i], compiled)))
            return true;
    for (size_t i = 0; i < options->directory_count; i++)
        if (try_source_directory(search, options->directories[i], path))
            return true;
    return (compiled && try_origin(search, compiled)) || try_origin(search, path);
}

static struct error *load(int fd, const char *path, struct source_file *file)
{
    struct stat status;
    if (fstat(fd, &status))
        return error_from_errno(errno, "cannot read %s", path);
    if (status.st_size > SOURCE_MAX_BYTES)
        return error_create(ERROR_LIMIT, "%s is not shown: it is larger than %s", path,
                            units_bytes(SOURCE_MAX_BYTES).text);
    SCOPED_FREE uint8_t *bytes = xmalloc((size_t)status.st_size + 1);
    size_t length = 0;
    for (ssize_t got = 1; got && length < (size_t)status.st_size; length += (size_t)got)
        if ((got = read(fd, bytes + length, (size_t)status.st_size - length)) < 0)
            return error_from_errno(errno, "cannot read %s", path);
    bool literate = !strcmp(suffix_of(path), "lhs");
    TRY(error_prefix(source_text_init(&file->text, bytes, length, literate), "%s is not shown", path));
    char *real = source_real_path(fd);
    file->path = text_clean(real ? real : xstrdup(path));
    file->modified_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    return NULL;
}

struct error *source_check_prefix_map(const char *map)
{
    if (!strchr(map, '='))
        return error_create(ERROR_USAGE, "--prefix-map takes OLD=NEW, such as /build/src=./src, not '%s'", map);
    return NULL;
}

struct error *source_read(const struct source_file_options *options, const struct source_origin *origin,
                          const char *path, struct source_file *file)
{
    *file = (struct source_file){0};
    if (strlen(path) >= PATH_MAX || !has_source_suffix(path))
        return error_create(ERROR_FAILURE, "%.200s is not shown: that is not the name of a source file", path);
    while (!strncmp(path, "./", 2))
        path += 1 + strspn(path + 1, "/");
    struct source_search search = {.options = options, .origin = origin, .owner = origin->owner, .fd = -1};
    invoker_enter_files(options->invoker);
    find(&search, path);
    invoker_leave_files(options->invoker);
    SCOPED_FD int fd = search.fd;
    if (fd >= 0)
        return load(fd, path, file);
    if (search.refusal)
        return error_create(ERROR_FAILURE, "%s is not shown: %s; name a directory that holds it with --source-dir",
                            path, search.refusal);
    return error_create(ERROR_FAILURE, "cannot find %s; say where it is with --source-dir or --prefix-map", path);
}

void source_file_deinit(struct source_file *file)
{
    free(TAKE_POINTER(file->path));
    source_text_deinit(&file->text);
}
