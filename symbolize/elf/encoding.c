#include "symbolize/elf/encoding.h"

#include "base/strings.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_PARTS = 5,
    MAX_CODE_POINT = 0x10ffff
};

void name_copy(char result[NAME_CHARS], const char *text, size_t length)
{
    length = strnlen(text, MIN(length, (size_t)NAME_CHARS - 1));
    memmove(result, text, length);
    result[length] = 0;
}

void name_append(char result[NAME_CHARS], const char *text)
{
    size_t used = strlen(result);
    size_t length = strnlen(text, NAME_CHARS - 1 - used);
    memcpy(result + used, text, length);
    result[used + length] = 0;
}

struct decoded_text {
    char *next, *end;
};

static bool put(struct decoded_text *output, char character)
{
    if (output->next == output->end)
        return false;
    *output->next++ = character;
    return true;
}

static bool put_text(struct decoded_text *output, const char *text)
{
    while (*text)
        if (!put(output, *text++))
            return false;
    return true;
}

static bool put_code_point(struct decoded_text *output, uint32_t code)
{
    if (code < 0x80)
        return code && put(output, (char)code);
    int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bool fits = put(output, (char)(0xff80 >> following | code >> (6 * following)));
    while (fits && following--)
        fits = put(output, (char)(0x80 | (code >> (6 * following) & 0x3f)));
    return fits;
}

static bool put_tuple(struct decoded_text *output, uint32_t arity, bool unboxed)
{
    bool fits = put_text(output, unboxed ? "(#" : "(");
    if (unboxed && arity == 1)
        fits = fits && put(output, ' ');
    for (uint32_t i = 1; fits && i < arity; i++)
        fits = put(output, ',');
    return fits && put_text(output, unboxed ? "#)" : ")");
}

/* A code point (z3bbU) or a tuple (Z3T, Z3H), after its first letter. Gives the end, or NULL. */
static const char *decode_number(char escape, const char *next, const char *end, struct decoded_text *output)
{
    uint32_t value = 0;
    for (; next < end && value <= MAX_CODE_POINT; next++) {
        if (*next >= '0' && *next <= '9')
            value = value * (escape == 'z' ? 16 : 10) + (uint32_t)(*next - '0');
        else if (escape == 'z' && *next >= 'a' && *next <= 'f')
            value = value * 16 + (uint32_t)(*next - 'a' + 10);
        else
            break;
    }
    if (next == end || value > MAX_CODE_POINT)
        return NULL;
    if (escape == 'z')
        return *next == 'U' && put_code_point(output, value) ? next + 1 : NULL;
    return (*next == 'T' || *next == 'H') && put_tuple(output, value, *next == 'H') ? next + 1 : NULL;
}

static const char *decode_escape(const char *next, const char *end, struct decoded_text *output)
{
    char escape = *next++;
    if (next == end || !*next)
        return NULL;
    if (isdigit((unsigned char)*next))
        return decode_number(escape, next, end, output);
    const char *codes = escape == 'z' ? "abcdeghilmnpqrstuvz" : "LRMNCZ";
    const char *meanings = escape == 'z' ? "&|^$=>#.<-!+'\\/*_%z" : "()[]:Z";
    const char *code = strchr(codes, *next);
    return code && put(output, meanings[code - codes]) ? next + 1 : NULL;
}

bool encoding_decode(const char *text, size_t length, char result[NAME_CHARS])
{
    struct decoded_text output = {result, result + NAME_CHARS - 1};
    for (const char *next = text, *end = text + length; next < end;) {
        if (*next == 'z' || *next == 'Z')
            next = decode_escape(next, end, &output);
        else
            next = isalnum((unsigned char)*next) && put(&output, *next) ? next + 1 : NULL;
        if (!next) {
            *result = 0;
            return false;
        }
    }
    *output.next = 0;
    return true;
}

/* The length of the symbol without its suffix, or 0. */
static size_t strip_suffix(const char *text, enum symbol_role *role)
{
    static const struct {
        const char *text;
        enum symbol_role role;
    } suffixes[] = {{"_con_info", SYMBOL_CONSTRUCTOR}, {"_con_entry", SYMBOL_CONSTRUCTOR},
                    {"_info", SYMBOL_ENTRY},           {"_entry", SYMBOL_ENTRY},
                    {"_slow", SYMBOL_SLOW_ENTRY},      {"_closure", SYMBOL_CLOSURE}};
    size_t length = strlen(text);
    if (length > 4 && !strcmp(text + length - 4, "$def")) /* the LLVM back end's */
        length -= 4;
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++) {
        size_t suffix_length = strlen(suffixes[i].text);
        if (length <= suffix_length || memcmp(text + length - suffix_length, suffixes[i].text, suffix_length) != 0)
            continue;
        /* A function that is called `con` is no constructor: those start with a capital or an escape, or a use's
         * number. */
        const char *binder = memrchr(text, '_', length - suffix_length);
        if (suffixes[i].role == SYMBOL_CONSTRUCTOR &&
            !(binder && (isupper((unsigned char)binder[1]) || isdigit((unsigned char)binder[1]) || binder[1] == 'z')))
            continue;
        *role = suffixes[i].role;
        return length - suffix_length;
    }
    return 0;
}

struct part {
    const char *text;
    size_t length;
};

static size_t split(const char *text, size_t length, struct part parts[MAX_PARTS])
{
    size_t count = 0;
    for (const char *end = text + length; count < MAX_PARTS; count++) {
        const char *stop = memchr(text, '_', (size_t)(end - text));
        parts[count] = (struct part){text, (size_t)((stop ?: end) - text)};
        if (!stop)
            return count + 1;
        text = stop + 1;
    }
    return 0;
}

/* -fdistinct-constructor-tables gives each use of a constructor a table: [unit_]Module_Name_UsingModule_7. */
static bool is_constructor_use(const char *text, size_t length, enum symbol_role role)
{
    const char *last = role == SYMBOL_CONSTRUCTOR ? memrchr(text, '_', length) : NULL;
    return last && isdigit((unsigned char)last[1]);
}

static bool decode_part(struct part part, char result[NAME_CHARS])
{
    return part.length && encoding_decode(part.text, part.length, result);
}

static bool decode_module(struct part part, char module[NAME_CHARS])
{
    if (!decode_part(part, module))
        return false;
    if (!strcmp(module, ":Main")) /* holds the wrapper around Main.main */
        memmove(module, module + 1, sizeof("Main"));
    return isupper((unsigned char)*module) || (unsigned char)*module >= 0x80;
}

/* _Module_binder_unique. The parts are not z-encoded in every version. */
static bool parse_internal(const char *text, size_t length, struct haskell_symbol *symbol)
{
    const char *module_end = memchr(text + 1, '_', length - 1), *unique = memrchr(text, '_', length);
    if (!module_end || unique <= module_end + 1 || length >= NAME_CHARS || !isupper((unsigned char)text[1]))
        return false;
    struct part module = {text + 1, (size_t)(module_end - text - 1)};
    struct part binder = {module_end + 1, (size_t)(unique - module_end - 1)};
    if (!decode_module(module, symbol->module))
        snprintf(symbol->module, NAME_CHARS, "%.*s", (int)module.length, module.text);
    if (!decode_part(binder, symbol->binder))
        snprintf(symbol->binder, NAME_CHARS, "%.*s", (int)binder.length, binder.text);
    size_t used = strlen(symbol->binder);
    snprintf(symbol->binder + used, NAME_CHARS - used, "%.*s", (int)(text + length - unique), unique);
    symbol->unit[0] = 0;
    return true;
}

bool encoding_parse_symbol(const char *text, struct haskell_symbol *symbol)
{
    size_t length = strip_suffix(text, &symbol->role);
    if (!length || !strncmp(text, "stg_", 4))
        return false;
    symbol->internal = *text == '_';
    if (symbol->internal)
        return parse_internal(text, length, symbol);
    struct part parts[MAX_PARTS];
    size_t count = split(text, length, parts);
    if (count > 2 && is_constructor_use(text, length, symbol->role))
        count -= 2;
    if (count != 2 && count != 3)
        return false;
    return decode_part(count == 3 ? parts[0] : (struct part){"main", 4}, symbol->unit) &&
           decode_module(parts[count - 2], symbol->module) && decode_part(parts[count - 1], symbol->binder);
}

uint32_t encoding_module_key(const char *text)
{
    enum symbol_role role;
    size_t length = strip_suffix(text, &role);
    const char *binder = length && *text != '_' && strncmp(text, "stg_", 4) != 0 ? memrchr(text, '_', length) : NULL;
    if (!binder || is_constructor_use(text, length, role)) /* which lies in the using module */
        return 0;
    if (!strncmp(text, "ZCMain_", 7))
        text += 2;
    return (uint32_t)strings_hash(text, (size_t)(binder - text)) | 1;
}

void encoding_package_of_unit(const char *unit, char package[NAME_CHARS])
{
    /* Every word of a package's name has a letter, so the first word without one is the version. */
    const char *end = unit;
    while ((end = strchr(end, '-'))) {
        size_t digits = strspn(end + 1, "0123456789.");
        if (digits && (!end[1 + digits] || end[1 + digits] == '-'))
            break;
        end++;
    }
    name_copy(package, unit, end ? (size_t)(end - unit) : SIZE_MAX);
}

bool encoding_package_of_library(const char *path, char package[NAME_CHARS])
{
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    if (strncmp(file, "libHS", 5) != 0)
        return false;
    char unit[NAME_CHARS];
    snprintf(unit, sizeof(unit), "%s", file + 5);
    char *compiler = strrchr(unit, '-');
    if (!compiler || strncmp(compiler, "-ghc", 4) != 0)
        return false;
    unit[MIN((size_t)(compiler - unit), strcspn(unit, "_"))] = 0; /* _thr and _p are ways */
    encoding_package_of_unit(unit, package);
    return *package;
}
