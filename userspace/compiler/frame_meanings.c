#include "userspace/compiler/frame_meanings.h"

#include "userspace/model/build_keys.h"

enum {
    MAX_KNOWN_PLACES = 1 << 20,
    PLACE_ADDRESS_BITS = 40,
};
_Static_assert(sizeof(struct frame_meaning) == sizeof(uint64_t), "it is kept as a map's value");

static uint64_t place_of(const struct mapped_file *file, uint64_t address)
{
    return (uint64_t)file->serial << PLACE_ADDRESS_BITS ^ address;
}

static bool locate(struct space *space, uint64_t runtime_address, struct mapped_file **file, uint64_t *address)
{
    return runtime_address >= MARKER_COUNT && space_locate(space, runtime_address, file, address) == CODE_IN_FILE &&
           (*file)->info.haskell;
}

static struct frame_meaning meaning_of(struct frame_meanings *meanings, const struct name *name)
{
    if (!(name->flags & NAME_PLUGIN))
        return phases_meaning_of(name);
    return (struct frame_meaning){.plugin = strings_intern(&meanings->plugins, name_of_plugin(name)),
                                  .trust = TRUST_BINDER};
}

/* Names the new frames that lie in one file, with one request. */
static void learn(struct frame_meanings *meanings, struct space *space, const address_list *frames,
                  struct mapped_file *wanted)
{
    SCOPED_VEC address_list addresses = {0};
    VEC_FOR_EACH (frame, frames) {
        struct mapped_file *file;
        uint64_t address;
        bool added = false;
        if (locate(space, *frame, &file, &address) && file == wanted)
            map_upsert(&meanings->by_place, place_of(file, address), &added);
        if (added)
            VEC_PUSH(&addresses, address);
    }
    SCOPED(strings_deinit) struct strings strings = {0};
    SCOPED_FREE struct name *names = xcalloc(addresses.count, sizeof(*names));
    struct error *error = symbolizer_name(file_table_symbolizer(space->files), wanted->handle, addresses.items,
                                          addresses.count, &strings, names);
    if (error)
        file_table_give_up(space->files, wanted, error);
    if (error || !file_table_confirm(space->files, wanted))
        return;
    for (size_t i = 0; i < addresses.count; i++) {
        struct frame_meaning meaning = meaning_of(meanings, &names[i]);
        memcpy(map_upsert(&meanings->by_place, place_of(wanted, addresses.items[i]), NULL), &meaning, sizeof(meaning));
    }
}

void frame_meanings_look_up(struct frame_meanings *meanings, struct space *space, const address_list *frames)
{
    if (meanings->by_place.count >= MAX_KNOWN_PLACES)
        map_clear(&meanings->by_place);
    meanings->of_stack.count = 0;
    VEC_RESIZE(&meanings->of_stack, frames->count);
    for (size_t i = 0; i < frames->count; i++) {
        struct frame_meaning *meaning = &meanings->of_stack.items[i];
        struct mapped_file *file;
        uint64_t address;
        if (i && frames->items[i] == frames->items[i - 1]) {
            *meaning = meaning[-1];
        } else if (locate(space, frames->items[i], &file, &address)) {
            if (!map_find(&meanings->by_place, place_of(file, address)))
                learn(meanings, space, frames, file);
            memcpy(meaning, map_upsert(&meanings->by_place, place_of(file, address), NULL), sizeof(*meaning));
        }
    }
}

void frame_meanings_deinit(struct frame_meanings *meanings)
{
    map_deinit(&meanings->by_place);
    strings_deinit(&meanings->plugins);
    VEC_DEINIT(&meanings->of_stack);
}
