#include "userspace/tools/heap/suspect_words.h"

#include "userspace/system/units.h"

#include <ctype.h>

static const struct {
    const char *key, *advice;
} kinds[SUSPECT_KIND_COUNT] = {
    [SUSPECT_THUNK_CHAIN] = {"thunk_chain",
                             "Evaluate the value when it is stored: make the field strict with !, or use modifyIORef', "
                             "foldl' or Data.Map.Strict. Those evaluate only as far as the outermost constructor."},
    [SUSPECT_SLICES] = {"slices", "Copy the part that you keep, with Data.ByteString.copy, Data.Text.copy or toShort."},
    [SUSPECT_PINNED_BLOCKS] = {"pinned_blocks",
                               "Keep small values that live long as ShortByteString or Text, which the "
                               "collector can move together."},
    [SUSPECT_STRINGS] = {"strings",
                         "Keep text as Text or ShortByteString, which take about a byte for each character."},
    [SUSPECT_DEEP_STACK] = {"deep_stack",
                            "Make the recursion a tail call with a strict accumulator. In a loop, look for "
                            "a catch, or other work that follows the recursive call."},
    [SUSPECT_BLOCKED_THREADS] =
        {"blocked_threads", "If they should have ended, start them with withAsync or race, or give them a timeout. "
                            "'ghcprof dump' shows their stacks."},
    [SUSPECT_STABLE_POINTERS] = {"stable_pointers",
                                 "Call freeStablePtr for each newStablePtr, and freeHaskellFunPtr for "
                                 "each foreign import \"wrapper\"."},
    [SUSPECT_CONSTANT] = {"constant",
                          "If it is a cache, bound it. If it is a lazy stream, make it a function of an argument, and "
                          "compile its module with -fno-full-laziness."},
};

const char *suspect_words_path(struct class_names *names, uint32_t path)
{
    uint32_t locations[HEAP_MAX_DEPTH];
    SCOPED_BUFFER struct buffer text = {0};
    for (uint32_t i = 0, depth = class_names_stack(names, path, locations); i < depth; i++)
        buffer_printf(&text, "%s%s", i ? " > " : "", names->names.items[locations[i]].function);
    return strings_keep(&names->strings, (const char *)text.bytes);
}

static void print_code(struct buffer *text, const char *before, const struct class_names *names, uint32_t class)
{
    if (!class)
        return;
    const struct name *name = class_names_get(names, class);
    buffer_printf(text, "%s%s", before, name->function);
    /* Inlined code may have only a type variable, such as a1_a1tm, which tells the reader nothing. */
    bool is_variable = islower((unsigned char)*name->type) && !strchr(name->type, ' ');
    if (*name->type && !is_variable && !closure_is_frame(names->analysis->classes[class].type))
        buffer_printf(text, " :: %s", name->type);
    if (name->line)
        buffer_printf(text, " (%s:%u)", basename(name->source_file), name->line);
}

static void print_chain(struct buffer *text, const struct class_names *names, const struct heap_suspect *suspect)
{
    buffer_printf(text, "%s thunks wait to be evaluated, in chains of up to %s", units_count(suspect->count).text,
                  units_count(suspect->extent).text);
    if (suspect->holder)
        buffer_printf(text, ", held by %s in field %u of those that are not unpacked",
                      class_names_get(names, suspect->holder)->function, suspect->field);
    if (suspect->applied && class_names_get(names, suspect->class)->kind == NAME_RTS)
        print_code(text, ". They are calls of ", names, suspect->applied);
    else
        print_code(text, ". They were built by ", names, suspect->class);
}

static void print_text(struct buffer *text, const struct class_names *names, const struct heap_suspect *suspect)
{
    struct units_text count = units_count(suspect->count), extent = units_bytes(suspect->extent);
    switch (suspect->kind) {
    case SUSPECT_THUNK_CHAIN:
        print_chain(text, names, suspect);
        break;
    case SUSPECT_SLICES:
        buffer_printf(text, "Slices that use only %s keep %s whole buffer%s alive", extent.text, count.text,
                      suspect->count == 1 ? "" : "s");
        break;
    case SUSPECT_PINNED_BLOCKS:
        buffer_printf(text, "Small pinned objects of %s in all keep %s blocks from being freed", extent.text,
                      count.text);
        break;
    case SUSPECT_STRINGS:
        buffer_printf(text, "%s characters are kept as String, at %s each", count.text,
                      units_bytes(suspect->bytes / (suspect->count ?: 1)).text);
        break;
    case SUSPECT_DEEP_STACK:
        buffer_printf(text, "A stack is %s frames deep", count.text);
        print_code(text, ", mostly in ", names, suspect->class);
        break;
    case SUSPECT_BLOCKED_THREADS:
        buffer_printf(text, "%s threads are blocked", count.text);
        print_code(text, ", mostly in ", names, suspect->class);
        break;
    case SUSPECT_STABLE_POINTERS:
        buffer_printf(text, "%s stable pointers have not been freed", count.text);
        break;
    default:
        print_code(text, "The constant ", names, suspect->class);
        buffer_printf(text, " holds %s objects, and can grow: it is %s", count.text,
                      suspect->extent ? "a global variable" : "evaluated only in part");
    }
    buffer_printf(text, ".");
}

struct recording_suspect suspect_words(struct class_names *names, const struct heap_suspect *suspect)
{
    SCOPED_BUFFER struct buffer text = {0};
    print_text(&text, names, suspect);
    return (struct recording_suspect){.kind = kinds[suspect->kind].key,
                                      .text = strings_keep(&names->strings, (const char *)text.bytes),
                                      .path = suspect_words_path(names, suspect->path),
                                      .advice = kinds[suspect->kind].advice,
                                      .bytes = suspect->bytes,
                                      .count = suspect->count};
}
