#include "userspace/terminal/width.h"

#include "base/memory.h"

#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

size_t text_step(const char **text)
{
    ucs4_t character;
    *text += u8_mbtouc(&character, (const uint8_t *)*text, strnlen(*text, 4));
    int width = uc_width(character, "UTF-8");
    return width > 0 ? (size_t)width : 0;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += text_step(&text);
    return width;
}

const char *text_head_end(const char *text, size_t width)
{
    size_t used = 0;
    for (const char *next = text; *next && (used += text_step(&next)) <= width;)
        text = next;
    return text;
}

const char *text_tail(const char *text, size_t width)
{
    for (size_t left = text_width(text); left > width;)
        left -= text_step(&text);
    return text;
}

char *text_shorten(const char *text, size_t width)
{
    if (width < 4 || text_width(text) <= width)
        return xstrdup(text);
    size_t head = (width - 3) * 2 / 5;
    return xasprintf("%.*s...%s", (int)(text_head_end(text, head) - text), text, text_tail(text, width - 3 - head));
}

void text_print_wrapped(FILE *out, const char *text, size_t indent, size_t line_width)
{
    for (;;) {
        const char *end = text_head_end(text, line_width - indent);
        const char *space = *end ? memrchr(text, ' ', (size_t)(end - text) + 1) : NULL;
        end = space && space > text ? space : end;
        fprintf(out, "%.*s\n", (int)(end - text), text);
        text = end + strspn(end, " ");
        if (!*text)
            return;
        fprintf(out, "%*s", (int)indent, "");
    }
}
