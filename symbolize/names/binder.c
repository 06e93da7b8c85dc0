#include "symbolize/names/binder.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

bool word_is_among(const char *words, const char *text, size_t length)
{
    char wanted[24] = " ";
    if (length + 3 > sizeof(wanted))
        return false;
    memcpy(wanted + 1, text, length);
    wanted[length + 1] = ' ';
    return strstr(words, wanted);
}

/* The last "_$" that a letter follows: no operator or identifier can hold one. */
static const char *find_referrer_end(const char *text, const char *end)
{
    for (const char *at = end - 3; end - text > 3 && at > text; at--)
        if (at[0] == '_' && at[1] == '$' && isalpha((unsigned char)at[2]))
            return at;
    return NULL;
}

/* C:Ord builds a dictionary, and $p1Ord takes its superclass out. Both come from the declaration of the class. */
size_t binder_class_prefix_length(const char *text)
{
    if (starts_with(text, "C:") && text[2])
        return 2;
    size_t digits = starts_with(text, "$p") ? strspn(text + 2, "0123456789") : 0;
    return digits && text[2 + digits] ? 2 + digits : 0;
}

static const char *skip_prefixes(const char *text, struct binder *binder)
{
    for (;;) {
        size_t length = 2;
        if (binder_class_prefix_length(text))
            return text + binder_class_prefix_length(text);
        if (starts_with(text, "poly_"))
            length = strlen("poly_");
        else if (starts_with(text, "$dm")) /* a class's default method */
            length = strlen("$dm");
        else if (text[0] != '$' || !text[1] || !strchr("wslcWmb", text[1]) || starts_with(text, "$con2tag"))
            return text;
        if (!text[length])
            return text;
        binder->prefixed |= text[0] != '$' || strchr("wsl", text[1]);
        binder->specialised |= starts_with(text, "$s");
        binder->lifted |= starts_with(text, "$l");
        binder->method |= starts_with(text, "$c");
        text += length;
    }
}

void binder_parse(const char *text, struct binder *binder)
{
    binder->referrer[0] = binder->instance[0] = 0;
    binder->prefixed = binder->specialised = binder->lifted = binder->method = false;
    const char *referrer_end = find_referrer_end(text, text + strlen(text));
    name_copy(binder->name, skip_prefixes(referrer_end ? referrer_end + 1 : text, binder), SIZE_MAX);
    if (!referrer_end)
        return;
    const char *previous_end = find_referrer_end(text, referrer_end);
    const char *nearest = previous_end ? previous_end + 1 : text;
    while (starts_with(nearest, "$s") || starts_with(nearest, "$w"))
        nearest += 2;
    if (binder->method && binder_is_dictionary(nearest) && nearest + 2 < referrer_end)
        name_copy(binder->instance, nearest + 2, (size_t)(referrer_end - nearest - 2));
    for (; previous_end; previous_end = find_referrer_end(text, referrer_end))
        referrer_end = previous_end;
    name_copy(binder->referrer, text, (size_t)(referrer_end - text));
}

void binder_strip_field(char text[NAME_CHARS])
{
    char *start = text + (starts_with(text, "$w") ? 2 : 0);
    bool last = starts_with(start, "$fld:");
    char *field = start + strlen("$fld:"), *colon = last || starts_with(start, "$sel:") ? strchr(field, ':') : NULL;
    if (!colon)
        return;
    *colon = 0;
    field = last ? colon + 1 : field;
    memmove(start, field, strlen(field) + 1);
}

size_t binder_length_without_unique(const char *text, bool surely_has_one)
{
    const char *unique = strrchr(text, '_');
    if (!unique || unique == text)
        return strlen(text);
    /* Top-level uniques are tagged r or s, lifted ones g; nearly all then have a digit or a capital. */
    bool tagged = unique[1] == 'r' || unique[1] == 's' || (unique[1] == 'g' && starts_with(text, "$l"));
    bool mixed = false, alphanumeric = strlen(unique) >= 4;
    for (const char *at = unique + 1; *at; at++) {
        mixed |= !islower((unsigned char)*at);
        alphanumeric &= isalnum((unsigned char)*at) != 0;
    }
    return surely_has_one || (tagged && alphanumeric && (mixed || strlen(unique) == 5)) ? (size_t)(unique - text)
                                                                                        : strlen(text);
}

bool binder_is_unique(const char *suffix)
{
    return suffix[0] == '_' && (suffix[1] == 'r' || suffix[1] == 's') && !strchr(suffix + 1, '_') &&
           !word_is_among(" _step _rest _run _scan _skip ", suffix, binder_length_without_number(suffix));
}

size_t binder_length_without_number(const char *name)
{
    size_t length = strlen(name);
    while (length > 1 && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

size_t binder_method_length(const char *name)
{
    static const char numbered[] = " liftA2 foldl1 foldr1 fold1 foldMap1 traverse1 sequence1 from1 to1 dataCast1 "
                                   "dataCast2 liftEq2 liftCompare2 liftShowsPrec2 liftShowList2 liftReadsPrec2 "
                                   "liftReadList2 liftReadPrec2 liftReadListPrec2 liftRnf2 atan2 expm1 ";
    size_t length = binder_length_without_number(name);
    return name[length] && word_is_among(numbered, name, length + 1) ? length + 1 : length;
}

bool binder_has_prefix(const char *text)
{
    return text[0] == '$' && isalpha((unsigned char)text[1]);
}

bool binder_may_be_renamed(const char *name)
{
    return name[binder_length_without_number(name)] || (*name && strchr(name + 1, '_'));
}

bool binder_is_dictionary(const char *name)
{
    return name[0] == '$' && name[1] == 'f' && name[2];
}

bool binder_is_invented(const char *name)
{
    return !*name || (binder_has_prefix(name) && !binder_is_dictionary(name)) ||
           word_is_among(" lvl sat ds eta wild fail exit ww ipv arg w ", name, binder_length_without_number(name));
}

bool binder_is_generic(const char *name)
{
    size_t length = binder_length_without_number(name);
    return binder_is_invented(name) || (length == 1 && islower((unsigned char)*name)) ||
           word_is_among(" go loop step outer inner xs ys lgo unsafeDrop unsafeTake splitAt' foldlM_loop foldlM'_loop ",
                         name, length);
}

bool path_same_name(const char *path, const char *other)
{
    size_t length = path_name_length(path);
    return length == path_name_length(other) && !strncmp(path, other, length);
}

void path_of_label(const char *label, char path[NAME_CHARS])
{
    static const char pattern[] = ".(...)";
    name_copy(path, starts_with(label, pattern + 1) ? "" : label + binder_class_prefix_length(label), SIZE_MAX);
    for (char *found; (found = strstr(path, pattern));)
        memmove(found, found + strlen(pattern), strlen(found + strlen(pattern)) + 1);
}

void path_of_binding(const char *name, char path[NAME_CHARS])
{
    name_copy(path, binder_is_dictionary(name) ? "" : name, SIZE_MAX);
    if (binder_is_dictionary(name))
        path_set_instance(path, name + 2, SIZE_MAX);
}

void path_set_instance(char path[NAME_CHARS], const char *instance, size_t length)
{
    char locals[NAME_CHARS], text[NAME_CHARS];
    name_copy(locals, path + path_top_length(path), SIZE_MAX);
    name_copy(text, instance, length);
    path[path_name_length(path)] = 0;
    name_append(path, "{");
    name_append(path, text);
    name_append(path, "}");
    name_append(path, locals);
}

void path_add_local(char path[NAME_CHARS], const char *name, size_t length)
{
    char text[NAME_CHARS];
    name_copy(text, name, length);
    name_append(path, ".");
    name_append(path, text);
}
