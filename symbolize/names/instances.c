#include "symbolize/names/instances.h"

#include "symbolize/names/binder.h"
#include "symbolize/names/debug_facts.h"

#include <ctype.h>

/* Common classes of one parameter. Each has those of its methods whose names other classes seldom take. */
static const struct {
    const char *name, *methods;
} COMMON_CLASSES[] = {
    {"Eq", " == /= "},
    {"Ord", " compare < <= > >= max min "},
    {"Show", " showsPrec show showList "},
    {"Read", " readsPrec readPrec readList readListPrec "},
    {"Enum", " succ pred toEnum fromEnum enumFrom enumFromThen enumFromTo enumFromThenTo "},
    {"Bounded", ""},
    {"Ix", " inRange unsafeRangeSize "},
    {"Num", " + - * negate abs signum fromInteger "},
    {"Real", " toRational "},
    {"Integral", " quot rem div mod quotRem divMod toInteger "},
    {"Fractional", " / recip fromRational "},
    {"Floating", ""},
    {"RealFrac", " properFraction "},
    {"RealFloat", ""},
    {"Bits", " .&. .|. shiftL shiftR "},
    {"Semigroup", " <> sconcat stimes "},
    {"Monoid", " mempty mappend mconcat "},
    {"Functor", " fmap <$ "},
    {"Applicative", " pure <*> liftA2 *> <* "},
    {"Alternative", " <|> "},
    {"Monad", " >>= >> return "},
    {"MonadPlus", " mzero mplus "},
    {"MonadFail", ""},
    {"MonadFix", " mfix "},
    {"MonadIO", " liftIO "},
    {"MonadTrans", ""},
    {"Foldable", " foldMap foldMap' foldr foldl foldr' foldl' foldr1 foldl1 "},
    {"Traversable", " traverse sequenceA "},
    {"Category", ""},
    {"Arrow", " arr *** &&& "},
    {"Exception", " toException fromException displayException "},
    {"IsString", " fromString "},
    {"Storable", " peekByteOff pokeByteOff peekElemOff pokeElemOff "},
    {"Data", " gfoldl gunfold toConstr "},
    {"Generic", ""},
    {"NFData", " rnf "},
    {"Hashable", " hashWithSalt "},
    {"Binary", ""},
    {"ToJSON", " toJSON toEncoding toJSONList toEncodingList "},
    {"FromJSON", " parseJSON parseJSONList "},
};

static const char COMMON_TYPES[] = " ByteString IntMap IntSet HashMap HashSet NonEmpty ";

/* The keys are hashes of names. */
struct instances {
    struct map joined;  /* the module's instances: the length of the class, or 0 */
    struct map classes; /* those seen in it, beyond the common ones */
    struct map types;   /* the module's own types and classes, and types with an instance of a common class */
};

void instances_destroy(struct instances *instances)
{
    if (!instances)
        return;
    map_deinit(&instances->joined);
    map_deinit(&instances->classes);
    map_deinit(&instances->types);
    free(instances);
}

static bool has(const struct map *map, const char *text, size_t length)
{
    return map_find(map, strings_hash(text, length));
}

static bool is_common_class(const char *text, size_t length)
{
    for (size_t i = 0; i < ARRAY_LENGTH(COMMON_CLASSES); i++)
        if (strlen(COMMON_CLASSES[i].name) == length && !memcmp(COMMON_CLASSES[i].name, text, length))
            return true;
    return false;
}

static const char *class_of_method(const char *method)
{
    for (size_t i = 0; i < ARRAY_LENGTH(COMMON_CLASSES); i++)
        if (word_is_among(COMMON_CLASSES[i].methods, method, binder_method_length(method)))
            return COMMON_CLASSES[i].name;
    return NULL;
}

bool instances_may_have_method(const char *joined, const char *method)
{
    const char *class = class_of_method(method);
    if (!class || !strncmp(joined, class, strlen(class)))
        return true;
    /* A class of the programmer's may have a method of the same name. */
    for (size_t length = strlen(joined); length; length--)
        if (!islower((unsigned char)joined[length]) && is_common_class(joined, length))
            return false;
    return true;
}

/* `class` may be NULL, or one that does not start the name. */
static void add_instance(struct instances *instances, const char *joined, const char *class, size_t class_length)
{
    uint64_t *known = map_upsert(&instances->joined, strings_hash(joined, strlen(joined)), NULL);
    if (!class || class_length >= strlen(joined) || strncmp(joined, class, class_length) != 0 || class_length < *known)
        return;
    *known = class_length;
    const char *rest = joined + class_length;
    if (is_common_class(class, class_length))
        map_upsert(&instances->types, strings_hash(rest, strlen(rest)), NULL);
    else
        map_upsert(&instances->classes, strings_hash(class, class_length), NULL);
}

/* "Monad" for "base:GHC.Base.C:Monad", which describes the constructor of a dictionary; otherwise NULL. */
static const char *class_of_description(const char *description)
{
    const char *found = description ? strstr(description, ".C:") : NULL;
    return found ? found + strlen(".C:") : NULL;
}

static void add_static_dictionary(struct region *region, const char *joined, uint64_t address)
{
    struct pointer_target header = relocations_target(region->evidence->relocations, address);
    struct info_table table;
    struct haskell_symbol parts;
    const char *class = NULL;
    if (header.address && info_table_at(region->evidence->image, header.address, &table))
        class = class_of_description(table.description);
    else if (header.symbol && encoding_parse_symbol(header.symbol, &parts) && !strncmp(parts.binder, "C:", 2))
        class = parts.binder + 2;
    evidence_touch_addresses(region->evidence, header.address, header.address + 1);
    if (class && !strncmp(joined, class, strlen(class)))
        add_instance(region->instances, joined, class, strlen(class));
}

static void read_closures(struct region *region)
{
    size_t count;
    const struct closure_symbol *closures =
        symbol_table_closures(evidence_symbols(region->evidence), region->module_key, &count);
    for (size_t i = 0; i < count; i++) {
        struct haskell_symbol parts;
        const char *name = parts.binder;
        evidence_touch(region->evidence, closures[i].name);
        if ((!strstr(closures[i].name, "_zdf") && !strstr(closures[i].name, "_zdtc")) ||
            !encoding_parse_symbol(closures[i].name, &parts) || strchr(name, '_'))
            continue;
        if (binder_is_dictionary(name))
            add_static_dictionary(region, name + 2, closures[i].address);
        else if (!strncmp(name, "$tc", 3) && !name[binder_length_without_number(name)])
            map_upsert(&region->instances->types, strings_hash(name + 3, strlen(name + 3)), NULL);
    }
}

static void read_procedure(struct region *region, uint32_t index)
{
    const struct procedure *procedure = &region->procedures.items[index];
    if (closure_is_constructor(procedure->type)) {
        struct info_table table;
        bool found = info_table_at(region->evidence->image, procedure_entry(procedure), &table);
        const char *class = found ? class_of_description(table.description) : NULL;
        if (class)
            map_upsert(&region->instances->classes, strings_hash(class, strlen(class)), NULL);
        return;
    }
    struct debug_facts facts;
    struct binder binder;
    debug_facts_of_procedure(region, index, &facts);
    binder_parse(facts.binder, &binder);
    if (*binder.instance) {
        const char *class = class_of_method(binder.name);
        add_instance(region->instances, binder.instance, class, class ? strlen(class) : 0);
    } else if (binder_is_dictionary(facts.binder) && !strchr(facts.binder, '_') && facts.location.own &&
               !facts.binder[binder_length_without_number(facts.binder)]) {
        /* The type that IPE gives a dictionary's function is its result: "Show (Tree a)". */
        add_instance(region->instances, facts.binder + 2, *facts.type ? facts.type : NULL, strcspn(facts.type, " \n"));
    }
}

static const struct instances *instances_of(struct region *region)
{
    if (region->instances)
        return region->instances;
    region->instances = xcalloc(1, sizeof(*region->instances));
    read_closures(region);
    for (uint32_t i = 0; i < region->procedures.count; i++)
        if (region->procedures.items[i].owner == i)
            read_procedure(region, i);
    return region->instances;
}

bool instances_has(struct region *region, const char *joined)
{
    return has(&instances_of(region)->joined, joined, strlen(joined));
}

size_t instances_length(struct region *region, const char *joined)
{
    size_t length = strlen(joined), bare = binder_length_without_number(joined);
    for (size_t kept = length; bare < length && kept >= bare; kept--)
        if (has(&instances_of(region)->joined, joined, kept))
            return kept == bare + 1 && joined[bare] == '0' ? bare : kept; /* 0 marks a second instance of one name */
    return word_is_among(" 8 16 32 64 ", joined + bare, length - bare) &&
                   ((bare > 3 && !strncmp(joined + bare - 3, "Int", 3)) ||
                    (bare > 4 && !strncmp(joined + bare - 4, "Word", 4)))
               ? length
               : bare;
}

/* Int, IO, StateT and (,) can each be only one type. IntTree could be two. */
static bool is_one_type(const struct instances *instances, const char *text, size_t length)
{
    size_t capitals = 0, small = 0;
    for (size_t i = 0; i < length; i++) {
        capitals += isupper((unsigned char)text[i]) && !(text[i] == 'T' && i > 2 && i + 1 == length);
        small += islower((unsigned char)text[i]) != 0;
    }
    if (!length || islower((unsigned char)*text) || isdigit((unsigned char)*text))
        return false;
    return has(&instances->types, text, length) || word_is_among(COMMON_TYPES, text, length) ||
           (isupper((unsigned char)*text) ? capitals == 1 || (!small && length <= 3) : !capitals && !small);
}

static size_t find_class_length(const struct instances *instances, const char *joined)
{
    size_t length = strlen(joined);
    const uint64_t *known = map_find(&instances->joined, strings_hash(joined, length));
    if (known && *known)
        return *known;
    for (size_t class = length; class --;)
        if ((has(&instances->classes, joined, class) ||
             (is_common_class(joined, class) && is_one_type(instances, joined + class, length - class))) &&
            class)
            return class;
    return 0;
}

/* "s StateT" for "sStateT". False if the types cannot be told apart. */
static bool append_types(const struct instances *instances, const char *types, char result[NAME_CHARS])
{
    size_t length = strlen(types), first = 0;
    if (length == 1 || is_one_type(instances, types, length)) {
        name_append(result, types);
        return true;
    }
    while (++first < length)
        if ((first == 1 && islower((unsigned char)*types) && is_one_type(instances, types + 1, length - 1)) ||
            (has(&instances->types, types + first, length - first) && is_one_type(instances, types, first)))
            break;
    if (first >= length)
        return false;
    char word[NAME_CHARS];
    name_copy(word, types, first);
    name_append(result, word);
    name_append(result, " ");
    name_append(result, types + first);
    return true;
}

void instances_spell(struct region *region, const char *path, char result[NAME_CHARS])
{
    size_t start = path_name_length(path), end = path_top_length(path);
    name_copy(result, path, SIZE_MAX);
    if (start == end || strlen(path) > NAME_CHARS / 2)
        return;
    const struct instances *instances = instances_of(region);
    char joined[NAME_CHARS], class[NAME_CHARS], text[NAME_CHARS] = "instance ";
    name_copy(joined, path + start + 1, end - start - 2);
    size_t length = find_class_length(instances, joined);
    if (!length)
        return;
    name_copy(class, joined, length);
    name_append(text, class);
    name_append(text, " ");
    if (is_common_class(joined, length))
        name_append(text, joined + length);
    else if (!append_types(instances, joined + length, text))
        return;
    path_set_instance(result, text, SIZE_MAX);
}
