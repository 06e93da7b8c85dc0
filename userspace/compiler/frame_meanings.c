#include "userspace/compiler/frame_meanings.h"

#include "userspace/model/build_keys.h"

enum {
    MAX_KNOWN_RANGES = 1 << 16,
    PLACE_ADDRESS_BITS = 40,
};

static struct frame_meaning meaning_of(struct frame_meanings *meanings, const struct name *name)
{
    if (!(name->flags & NAME_PLUGIN))
        return phases_meaning_of(name);
    return (struct frame_meaning){.plugin = strings_intern(&meanings->plugins, name_of_plugin(name)),
                                  .trust = TRUST_BINDER};
}

static bool ask(struct frame_meanings *meanings, struct file_table *files, struct mapped_file *file, uint64_t address,
                struct code_range *range, struct frame_meaning *meaning)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    struct name name;
    struct error *error =
        symbolizer_module(file_table_symbolizer(files), file->handle, address, &strings, &name, range);
    if (error)
        file_table_give_up(files, file, error);
    if (error || !file_table_confirm(files, file))
        return false;
    *meaning = meaning_of(meanings, &name);
    return true;
}

static struct frame_meaning look_up(struct frame_meanings *meanings, struct space *space, uint64_t runtime_address)
{
    struct mapped_file *file;
    uint64_t address;
    if (runtime_address < MARKER_COUNT || space_locate(space, runtime_address, &file, &address) != CODE_IN_FILE ||
        !file->info.haskell || address >> PLACE_ADDRESS_BITS)
        return (struct frame_meaning){0};
    if (meanings->ranges.count >= MAX_KNOWN_RANGES)
        meanings->ranges.count = 0;
    const struct meaning_range *known = meanings->ranges.items;
    uint64_t base = (uint64_t)file->serial << PLACE_ADDRESS_BITS;
    size_t after = COUNT_AT_MOST(known, meanings->ranges.count, start_place, base + address);
    if (after && base + address < known[after - 1].end_place)
        return known[after - 1].meaning;

    struct code_range code;
    struct meaning_range range = {0};
    if (!ask(meanings, space->files, file, address, &code, &range.meaning))
        return range.meaning;
    range.start_place = MAX(base + code.start_address, after ? known[after - 1].end_place : 0);
    range.end_place = MIN(base + MIN(code.end_address, (uint64_t)1 << PLACE_ADDRESS_BITS),
                          after < meanings->ranges.count ? known[after].start_place : UINT64_MAX);
    VEC_INSERT(&meanings->ranges, after, range);
    return range.meaning;
}

static size_t shared_root(const address_list *left, const address_list *right)
{
    size_t count = 0, most = MIN(left->count, right->count);
    while (count < most && left->items[left->count - 1 - count] == right->items[right->count - 1 - count])
        count++;
    return count;
}

void frame_meanings_look_up(struct frame_meanings *meanings, struct space *space, const address_list *frames,
                            struct stack_meanings *stack)
{
    size_t kept = stack->space_changes == space->changes ? shared_root(&stack->frames, frames) : 0;
    size_t fresh = frames->count - kept;
    VEC_RESERVE(&stack->of_frame, frames->count);
    struct frame_meaning *of_frame = stack->of_frame.items;
    if (kept)
        memmove(of_frame + fresh, of_frame + stack->frames.count - kept, kept * sizeof(*of_frame));
    VEC_RESIZE(&stack->frames, frames->count);
    stack->of_frame.count = frames->count;
    stack->space_changes = space->changes;
    for (size_t i = 0; i < frames->count; i++)
        stack->frames.items[i] = frames->items[i];
    for (size_t i = 0; i < fresh; i++)
        of_frame[i] = i && frames->items[i] == frames->items[i - 1] ? of_frame[i - 1]
                                                                    : look_up(meanings, space, frames->items[i]);
}

void frame_meanings_deinit(struct frame_meanings *meanings)
{
    VEC_DEINIT(&meanings->ranges);
    strings_deinit(&meanings->plugins);
}

void stack_meanings_deinit(struct stack_meanings *stack)
{
    VEC_DEINIT(&stack->frames);
    VEC_DEINIT(&stack->of_frame);
}
