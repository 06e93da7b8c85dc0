#include "userspace/heap/objects.h"

#include "base/strings.h"

enum {
    WORD = 8,
    MAX_RESOLVING_STEPS = 32,
    MAX_LABELS = 256, /* a label for each request would hide what the threads have in common */
    LABEL_BYTES = 64,
};

static const char *runtime_name(uint32_t type)
{
    switch (type) {
    case CLOSURE_THUNK_SELECTOR:
        return "[selector thunk]";
    case CLOSURE_BCO:
        return "[bytecode]";
    case CLOSURE_AP:
        return "[interpreted thunk]";
    case CLOSURE_PAP:
        return "[partial application]";
    case CLOSURE_AP_STACK:
        return "[suspended thunk]";
    case CLOSURE_BLACKHOLE:
        return "[thunk under evaluation]";
    case CLOSURE_MVAR_CLEAN ... CLOSURE_MVAR_DIRTY:
        return "[MVar]";
    case CLOSURE_TVAR:
        return "[TVar]";
    case CLOSURE_ARR_WORDS:
        return "[byte array]";
    case CLOSURE_ARRAY_FIRST ... CLOSURE_ARRAY_LAST:
        return "[array]";
    case CLOSURE_SMALL_ARRAY_FIRST ... CLOSURE_SMALL_ARRAY_LAST:
        return "[small array]";
    case CLOSURE_MUT_VAR_CLEAN ... CLOSURE_MUT_VAR_DIRTY:
        return "[IORef]";
    case CLOSURE_WEAK:
        return "[weak pointer]";
    case CLOSURE_TSO:
        return "[thread]";
    case CLOSURE_STACK:
        return "[stack]";
    case CLOSURE_COMPACT:
        return "[compact region]";
    case CLOSURE_CONTINUATION:
        return "[continuation]";
    default:
        return type < CLOSURE_THUNK_SELECTOR || closure_is_frame(type) ? "" : "[runtime object]";
    }
}

static enum class_role constructor_role(const char *description)
{
    static const struct {
        const char *ending;
        enum class_role role;
    } known[] = {
        {".Types.:", CLASS_LIST_CELL},
        {".Types.C#", CLASS_CHARACTER},
        {":Data.ByteString.Internal.PS", CLASS_SLICE},
        {":Data.ByteString.Internal.BS", CLASS_SLICE},
        {":Data.ByteString.Internal.Type.BS", CLASS_SLICE},
        {":Data.ByteString.Lazy.Internal.Chunk", CLASS_SLICE},
        {":Data.Text.Internal.Text", CLASS_SLICE},
        {".ForeignPtr.PlainPtr", CLASS_BUFFER_OWNER},
        {".ForeignPtr.MallocPtr", CLASS_BUFFER_OWNER},
    };
    size_t length = strlen(description);
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++) {
        size_t ending = strlen(known[i].ending);
        if (length >= ending && !strcmp(description + length - ending, known[i].ending))
            return known[i].role == CLASS_SLICE && !strncmp(description, "text-1.", 7) ? CLASS_WIDE_SLICE
                                                                                       : known[i].role;
    }
    return CLASS_PLAIN;
}

/* 0 once there are too many. */
static uint32_t add_class(struct heap_objects *objects, struct heap_class class, const char *name)
{
    struct heap_analysis *analysis = objects->analysis;
    if (analysis->class_count == HEAP_MAX_CLASSES)
        return 0;
    class.group = analysis->class_count;
    if (*name) {
        bool added;
        uint64_t *group = map_upsert(&objects->groups_by_name, strings_hash(name, strlen(name)), &added);
        *group = class.group = added ? class.group : (uint32_t)*group;
    }
    snprintf(class.name, sizeof(class.name), "%s", name);
    analysis->classes[analysis->class_count] = class;
    return analysis->class_count++;
}

void heap_objects_init(struct heap_objects *objects, const struct heap_image *image, struct heap_analysis *analysis)
{
    static const char *const names[] = {[CLASS_ROOT] = "[root]",
                                        [CLASS_STABLE_POINTERS] = "[stable pointers]",
                                        [CLASS_WEAK_POINTERS] = "[weak pointers]",
                                        [CLASS_RUNNING_CODE] = "[running code]",
                                        [CLASS_SEVERAL_HOLDERS] = "[several holders]",
                                        [CLASS_TOO_MANY_PATHS] = "[too many paths]",
                                        [CLASS_CONSTANT] = "[constant]"};
    *objects = (struct heap_objects){.image = image, .remote = heap_image_remote(image), .analysis = analysis};
    for (size_t role = 0; role < ARRAY_LENGTH(names); role++)
        add_class(objects, (struct heap_class){.role = (uint8_t)role}, names[role]);
}

void heap_objects_deinit(struct heap_objects *objects)
{
    remote_deinit(&objects->remote);
    map_deinit(&objects->classes_by_info);
    map_deinit(&objects->groups_by_name);
}

uint32_t heap_objects_new_class(struct heap_objects *objects, uint64_t info)
{
    /* Data that merely looks like a table must not be taken for a constructor's name, and so reach the recording. */
    if (heap_image_spans(objects->image, info))
        return 0;
    struct info_fields table = closure_table_at(&objects->remote, info);
    if (!table.type)
        return 0;
    struct heap_class class = {.info = info, .type = (uint8_t)table.type, .role = CLASS_PLAIN};
    uint64_t first_word = objects->image->layout.header_bytes / WORD + closure_is_thunk(table.type);
    uint64_t words = first_word + table.pointers + table.non_pointers;
    if (table.type < CLOSURE_THUNK_SELECTOR && words < RTS_MEGABLOCK_BYTES) {
        class.first_word = (uint8_t)first_word;
        class.pointers = table.pointers;
        class.bytes = (uint32_t)words * WORD;
    }
    char description[CLOSURE_DESCRIPTION_BYTES];
    bool described = closure_is_constructor(table.type) && closure_description(&objects->remote, info, description);
    if (described)
        class.role = constructor_role(description);
    uint32_t added = add_class(objects, class, described ? description : runtime_name(table.type));
    if (added)
        *map_upsert(&objects->classes_by_info, info, NULL) = added;
    return added;
}

uint32_t heap_objects_class_at(struct heap_objects *objects, uint64_t address)
{
    if (heap_image_kind(objects->image, address))
        return heap_objects_class(objects, *heap_image_words(objects->image, address));
    /* One that was not copied has changed since, and its pointers would be to where objects have been moved. */
    uint64_t info;
    return heap_image_region(objects->image, address) && remote_word(&objects->remote, address, &info)
               ? heap_objects_class(objects, info)
               : 0;
}

uint32_t heap_objects_constant_class(struct heap_objects *objects, uint64_t constant)
{
    uint64_t info;
    if (!closure_field(&objects->remote, constant, RTS_CONSTANT_SAVED_INFO, &info) ||
        closure_table_at(&objects->remote, info).type != CLOSURE_THUNK_STATIC)
        return CLASS_CONSTANT;
    return add_class(objects, (struct heap_class){.info = info, .type = CLOSURE_THUNK_STATIC, .role = CLASS_CONSTANT},
                     "")
               ?: CLASS_CONSTANT;
}

uint32_t heap_objects_thread_class(struct heap_objects *objects, uint64_t thread)
{
    struct remote *remote = &objects->remote;
    uint32_t plain = heap_objects_class_at(objects, thread);
    uint64_t array, length;
    char label[LABEL_BYTES + 1] = "", name[CLOSURE_DESCRIPTION_BYTES];
    if (!remote->layout.tso_label || !remote_word(remote, thread + remote->layout.tso_label, &array) ||
        closure_type_of(remote, array) != CLOSURE_ARR_WORDS ||
        !closure_field(remote, array, RTS_ARRAY_COUNT, &length) ||
        !remote_read(remote, closure_field_address(remote, array, RTS_SMALL_ARRAY_ELEMENTS),
                     MIN(length, (uint64_t)LABEL_BYTES), label) ||
        !*label)
        return plain;
    snprintf(name, sizeof(name), "[thread: %s]", label);
    const uint64_t *known = map_find(&objects->groups_by_name, strings_hash(name, strlen(name)));
    if (known && heap_objects_describe(objects, (uint32_t)*known)->type == CLOSURE_TSO)
        return (uint32_t)*known;
    if (objects->labels == MAX_LABELS)
        return plain;
    objects->labels++;
    return add_class(objects, *heap_objects_describe(objects, plain), name) ?: plain;
}

static uint64_t region_of(struct heap_objects *objects, uint64_t address, uint32_t *class)
{
    const struct heap_image *image = objects->image;
    size_t after = COUNT_AT_MOST(image->compacts.items, image->compacts.count, start, address);
    uint64_t owner =
        closure_untagged(*heap_image_words(image, image->compacts.items[after - 1].start + RTS_COMPACT_BLOCK_OWNER));
    *class = heap_image_kind(image, owner) ? heap_objects_class_at(objects, owner) : 0;
    if (heap_objects_describe(objects, *class)->type != CLOSURE_COMPACT)
        *class = 0;
    return *class ? owner : address;
}

/* The steps are shared with the selections that it waits for, which bounds the recursion and ends any cycle. */
static uint64_t resolve(struct heap_objects *objects, uint64_t pointer, uint32_t *class, int *steps_left)
{
    const struct heap_image *image = objects->image;
    size_t header_words = image->layout.header_bytes / WORD;
    for (;;) {
        uint64_t address = closure_untagged(pointer);
        enum block_kind kind = heap_image_kind(image, address);
        *class = 0;
        if (kind == BLOCK_FREE)
            return address;
        if (kind == BLOCK_COMPACT)
            return region_of(objects, address, class);
        const uint64_t *words = heap_image_words(image, address);
        *class = heap_objects_class(objects, words[0]);
        uint32_t type = heap_objects_describe(objects, *class)->type, inner;
        if (type < CLOSURE_THUNK_SELECTOR || --*steps_left < 0)
            return address;
        /* A thunk that is still being evaluated points, without a tag, to its thread or to those that wait for it. */
        if (type == CLOSURE_BLACKHOLE && !(words[header_words] & RTS_POINTER_TAG_MASK)) {
            inner = heap_objects_describe(objects, heap_objects_class_at(objects, words[header_words]))->type;
            if (inner == CLOSURE_TSO || inner == CLOSURE_BLOCKING_QUEUE)
                return address;
        }
        if (type == CLOSURE_BLACKHOLE || type == CLOSURE_IND) {
            pointer = words[header_words];
            continue;
        }
        if (type != CLOSURE_THUNK_SELECTOR)
            return address;
        uint64_t selectee = resolve(objects, words[header_words + RTS_THUNK_PAYLOAD], &inner, steps_left);
        uint64_t field = closure_table_at(&objects->remote, words[0]).selected_field;
        const struct heap_class *constructor = heap_objects_describe(objects, inner);
        if (!closure_is_constructor(constructor->type) || field >= constructor->pointers ||
            !closure_field(&objects->remote, selectee, field, &pointer))
            return address;
    }
}

uint64_t heap_objects_resolve(struct heap_objects *objects, uint64_t pointer, uint32_t *class)
{
    return resolve(objects, pointer, class, &(int){MAX_RESOLVING_STEPS});
}

uint64_t heap_objects_bytes(struct heap_objects *objects, uint64_t address, uint32_t class)
{
    const struct heap_class *described = heap_objects_describe(objects, class);
    uint64_t bytes = described->bytes;
    if (described->role < CLASS_PLAIN)
        return 0;
    if (described->type == CLOSURE_COMPACT)
        return closure_field(&objects->remote, address, RTS_COMPACT_WORDS, &bytes) &&
                       bytes <= objects->image->kind_bytes[BLOCK_COMPACT] / WORD
                   ? bytes * WORD
                   : 0;
    struct closure closure;
    if (!bytes && closure_read(&objects->remote, address, &closure))
        bytes = closure.bytes;
    return bytes && heap_image_kind(objects->image, address + bytes - 1) ? bytes : 0;
}
