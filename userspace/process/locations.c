#include "userspace/process/locations.h"

#include "base/text.h"
#include "userspace/source/line_names.h"

#include <sys/stat.h>

enum {
    FILE_ADDRESS_BITS = 40
};

static const char *const marker_names[MARKER_COUNT] = {
    [MARKER_UNKNOWN] = "[unknown]",
    [MARKER_GC] = "[gc]",
    [MARKER_RTS] = "[rts]",
    [MARKER_BYTECODE] = "[bytecode]",
    [MARKER_ELIDED] = "[elided]",
    [MARKER_INCOMPLETE] = "[incomplete]",
    [MARKER_ANONYMOUS] = "[loaded code]",
    [MARKER_UNSAMPLED] = "[unsampled]",
    [MARKER_OFF_CPU] = "[off CPU]",
    [MARKER_RUNNABLE] = "[runnable]",
    [MARKER_FOREIGN_CALL] = "[foreign call]",
    [MARKER_WAIT_MVAR] = "[wait: MVar]",
    [MARKER_WAIT_LOCK] = WAIT_FOR_LOCK,
    [MARKER_WAIT_STM] = "[wait: STM]",
    [MARKER_WAIT_BLACK_HOLE] = "[wait: black hole]",
    [MARKER_WAIT_DELAY] = "[wait: delay]",
    [MARKER_WAIT_IO] = "[wait: I/O]",
    [MARKER_WAIT_THROW_TO] = "[wait: throwTo]",
    [MARKER_WAIT_OTHER] = "[wait: other]",
};

static void drop_pending(struct locations *locations)
{
    VEC_FOR_EACH (pending, &locations->pending)
        file_table_release(locations->files, pending->file);
    locations->pending.count = 0;
}

void locations_reset(struct locations *locations)
{
    drop_pending(locations);
    map_deinit(&locations->in_files);
    map_deinit(&locations->elsewhere);
    map_deinit(&locations->markers);
    map_deinit(&locations->file_ids);
    strings_deinit(&locations->marker_names);
    locations->count = 0;
}

void locations_deinit(struct locations *locations)
{
    locations_reset(locations);
    VEC_DEINIT(&locations->pending);
}

static uint32_t intern(struct locations *locations, struct map *ids, uint64_t key, struct pending_location location)
{
    bool added;
    uint64_t *id = map_upsert(ids, key, &added);
    if (added) {
        *id = locations->count++;
        file_table_share(locations->files, location.file);
        VEC_PUSH(&locations->pending, location);
    }
    return (uint32_t)*id;
}

uint32_t locations_of_marker(struct locations *locations, const char *name)
{
    uint32_t key = strings_intern(&locations->marker_names, name);
    return intern(locations, &locations->markers, key,
                  (struct pending_location){.marker = strings_text(&locations->marker_names, key)});
}

uint32_t locations_in_file(struct locations *locations, struct mapped_file *file, uint64_t address)
{
    if (address >> FILE_ADDRESS_BITS)
        return locations_of_marker(locations, marker_names[MARKER_UNKNOWN]);
    return intern(locations, &locations->in_files, (uint64_t)file->serial << FILE_ADDRESS_BITS | address,
                  (struct pending_location){.file = file, .address = address});
}

uint32_t locations_of_address(struct locations *locations, struct space *space, uint64_t runtime_address)
{
    if (runtime_address < MARKER_COUNT)
        return locations_of_marker(locations, marker_names[runtime_address]);
    if ((int64_t)runtime_address < 0)
        return intern(locations, &locations->elsewhere, runtime_address,
                      (struct pending_location){.address = runtime_address});
    struct mapped_file *file;
    uint64_t address;
    enum code_place place = space_locate(space, runtime_address, &file, &address);
    if (place == CODE_IN_FILE)
        return locations_in_file(locations, file, address);
    return locations_of_marker(locations, marker_names[place == CODE_ANONYMOUS ? MARKER_ANONYMOUS : MARKER_UNKNOWN]);
}

static struct name name_without_file(struct locations *locations, const struct pending_location *pending,
                                     struct strings *strings)
{
    struct name name = NAME_EMPTY;
    if (pending->marker) {
        name.function = name.raw = pending->marker;
        name.kind = NAME_MARKER;
        if (!strcmp(pending->marker, marker_names[MARKER_UNKNOWN]) ||
            !strcmp(pending->marker, marker_names[MARKER_ANONYMOUS]))
            name.flags = NAME_UNNAMED;
        return name;
    }
    const char *symbol = locations->kernel_name(locations->context, pending->address);
    SCOPED_FREE char *text = text_clean(xstrdup(symbol ?: "[kernel]"));
    name.raw = strings_keep(strings, text);
    /* The compiler's ".isra.0" and ".cold", and a module's " [name]", are no part of the function's name. */
    name.function = strings_text(strings, strings_intern_length(strings, text, strcspn(text, ". ")));
    name.package = "kernel";
    name.kind = NAME_KERNEL;
    name.evidence = symbol ? EVIDENCE_SYMBOL : EVIDENCE_NONE;
    name.flags = symbol ? 0 : NAME_UNNAMED;
    return name;
}

/* Without its procedures, a file can only be one frame. */
static struct name name_in_unreadable_file(const struct mapped_file *file, struct strings *strings)
{
    SCOPED_FREE char *text = xasprintf("%s:<unreadable>", basename(file->path));
    struct name name = NAME_EMPTY;
    name.function = name.raw = strings_keep(strings, text);
    name.kind = file->info.haskell ? NAME_HASKELL : NAME_C;
    name.flags = NAME_UNNAMED;
    return name;
}

static void improve_from_source(const struct mapped_file *file, const uint64_t *addresses, size_t count,
                                struct strings *strings, struct name *names)
{
    /* Whoever owns the binary chose the paths in it, so it shows only what they could read. */
    struct stat status;
    uint32_t owner = fstat(file->fd, &status) ? SOURCE_OWNER_UNKNOWN : status.st_uid;
    struct line_names lines = {.origin = {.root = file->root, .binary = file->path, .owner = owner},
                               .built_ns = file->stamp.modified_ns};
    for (size_t i = 0; i < count; i++)
        line_names_improve(&lines, addresses[i], strings, &names[i]);
    line_names_deinit(&lines);
}

/* Names every pending location from `first` on that lies in `file`. */
static void name_file(struct locations *locations, struct mapped_file *file, size_t first, struct strings *strings,
                      struct name *names)
{
    const struct pending_location *pending = locations->pending.items;
    SCOPED_VEC VEC(uint64_t) addresses = {0};
    for (size_t i = first; i < locations->pending.count; i++)
        if (pending[i].file == file)
            VEC_PUSH(&addresses, pending[i].address);
    SCOPED_FREE struct name *found = xcalloc(addresses.count, sizeof(*found));
    struct error *error = file->state != FILE_READY
                              ? NULL
                              : symbolizer_name(file_table_symbolizer(locations->files), file->handle, addresses.items,
                                                addresses.count, strings, found);
    file_table_confirm(locations->files, file);
    if (error)
        file_table_give_up(locations->files, file, error);
    if (file->state == FILE_READY)
        improve_from_source(file, addresses.items, addresses.count, strings, found);
    for (size_t i = first, next = 0; i < locations->pending.count; i++)
        if (pending[i].file == file)
            names[i] = file->state == FILE_READY ? found[next++] : name_in_unreadable_file(file, strings);
}

static uint32_t file_id(struct locations *locations, const struct mapped_file *file, struct recording_writer *writer)
{
    if (!file)
        return RECORDING_NONE;
    bool added;
    uint64_t *id = map_upsert(&locations->file_ids, file->serial, &added);
    if (added)
        *id = recording_add_file(writer,
                                 &(struct recording_file){.path = file->path,
                                                          .build_id = file->info.build_id,
                                                          .root = file->root,
                                                          .bytes = file->stamp.bytes,
                                                          .modified_ns = file->inode ? file->stamp.modified_ns : 0});
    return (uint32_t)*id;
}

/* Asks for the user of every pending location from `first` on that lies in the same file, and gives each an id. */
static void find_users_in_file(struct locations *locations, size_t first, size_t end, uint32_t *users)
{
    struct mapped_file *file = locations->pending.items[first].file;
    SCOPED_VEC VEC(uint64_t) addresses = {0};
    for (size_t i = first; i < end; i++)
        if (locations->pending.items[i].file == file)
            VEC_PUSH(&addresses, locations->pending.items[i].address);
    SCOPED_FREE uint64_t *found = xcalloc(addresses.count, sizeof(*found));
    struct error *error = symbolizer_own_users(file_table_symbolizer(locations->files), file->handle, addresses.items,
                                               addresses.count, found);
    if (error)
        file_table_give_up(locations->files, file, error);
    for (size_t i = first, next = 0; i < end && !error; i++)
        if (locations->pending.items[i].file == file && found[next++])
            users[i] = locations_in_file(locations, file, found[next - 1]) + 1;
}

/* For each of the first `count` pending locations: its user's id, one higher; or 0. The users join the pending ones. */
static uint32_t *find_users(struct locations *locations, size_t count)
{
    uint32_t *users = xcalloc(count, sizeof(*users));
    SCOPED_MAP struct map asked = {0};
    for (size_t i = 0; i < count; i++) {
        const struct mapped_file *file = locations->pending.items[i].file;
        if (file && file->state == FILE_READY && file->info.haskell && !(*map_upsert(&asked, file->serial, NULL))++)
            find_users_in_file(locations, i, count, users);
    }
    return users;
}

void locations_write(struct locations *locations, struct recording_writer *writer)
{
    size_t sampled = locations->pending.count;
    uint32_t first_id = locations->count - (uint32_t)sampled;
    SCOPED_FREE uint32_t *users = find_users(locations, sampled);
    SCOPED(strings_deinit) struct strings strings = {0};
    SCOPED_FREE struct name *names = xcalloc(locations->pending.count, sizeof(*names));
    for (size_t i = 0; i < locations->pending.count; i++) {
        const struct pending_location *pending = &locations->pending.items[i];
        if (!pending->file)
            names[i] = name_without_file(locations, pending, &strings);
        else if (!names[i].function)
            name_file(locations, pending->file, i, &strings, names);
        if (locations->rename)
            locations->rename(locations->context, (uint32_t)(locations->count - locations->pending.count + i),
                              &names[i]);
        /* A kernel address would tell any reader of the recording where the kernel lies. */
        recording_add_location(writer, &(struct recording_location){.file = file_id(locations, pending->file, writer),
                                                                    .address = pending->file ? pending->address : 0,
                                                                    .name = names[i]});
    }
    for (uint32_t i = 0; i < sampled; i++)
        if (users[i])
            recording_add_own_user(writer, first_id + i, users[i] - 1);
    drop_pending(locations);
}
