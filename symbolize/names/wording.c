#include "symbolize/names/wording.h"

#include "base/text.h"

#include <inttypes.h>

enum {
    MAX_TEXT_CHARS = 2048
};

static size_t append(char result[MAX_TEXT_CHARS], size_t used, const char *text, size_t length)
{
    length = strnlen(text, MIN(length, MAX_TEXT_CHARS - 1 - used));
    memcpy(result + used, text, length);
    result[used + length] = 0;
    return used + length;
}

const char *wording_text(struct strings *strings, const char *text, size_t length)
{
    char result[MAX_TEXT_CHARS];
    return append(result, 0, text, length) ? strings_keep(strings, text_clean(result)) : "";
}

const char *wording_join(struct strings *strings, ...)
{
    char result[MAX_TEXT_CHARS];
    size_t used = 0;
    va_list parts;
    va_start(parts, strings);
    for (const char *part; (part = va_arg(parts, const char *));)
        used = append(result, used, part, SIZE_MAX);
    va_end(parts);
    return used ? strings_keep(strings, text_clean(result)) : "";
}

void wording_locate(struct strings *strings, const char *path, uint64_t address, struct name *name)
{
    char place[sizeof(":<0x0123456789abcdef>")];
    snprintf(place, sizeof(place), ":<0x%" PRIx64 ">", address);
    name->function = name->raw = wording_join(strings, basename(path), place, NULL);
    name->flags |= NAME_UNNAMED;
}

const char *wording_path(struct strings *strings, const char *path, size_t length)
{
    SCOPED_FREE char *copy = xstrndup(path, length);
    for (char *at = copy; (at = strstr(at, "//"));)
        memmove(at, at + 1, strlen(at));
    return wording_text(strings, copy, SIZE_MAX);
}

const char *wording_type(struct strings *strings, const char *type)
{
    char result[MAX_TEXT_CHARS];
    size_t used = 0;
    for (; *type && used < MAX_TEXT_CHARS - 1; type++) {
        bool blank = *type == '\n' || *type == ' ';
        if (!blank || (used && result[used - 1] != ' '))
            result[used++] = (char)(blank ? ' ' : *type);
    }
    return used ? wording_text(strings, result, used) : "";
}
