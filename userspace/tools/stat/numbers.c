#include "userspace/tools/stat/numbers.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    MAX_NUMBER_BYTES = 100
};

static size_t group_mark_length(const char *text, char mark)
{
    /* The rest are the no-break, narrow no-break and thin spaces, and the typographic apostrophe. */
    const char *const marks[] = {mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; i < ARRAY_LENGTH(marks); i++)
        if (!strncmp(text, marks[i], strlen(marks[i])))
            return strlen(marks[i]);
    return 0;
}

/* Copies the digits before the decimal mark, and steps over them. */
static char *copy_whole_part(const char **text, char mark, char *plain)
{
    size_t digits = strspn(*text, DIGITS);
    bool may_group = digits >= 1 && digits <= 3 && **text != '0';
    plain = mempcpy(plain, *text, digits);
    *text += digits;
    for (size_t skip; may_group && (skip = group_mark_length(*text, mark)) && strspn(*text + skip, DIGITS) == 3;) {
        plain = mempcpy(plain, *text + skip, 3);
        *text += skip + 3;
    }
    return plain;
}

bool number_parse(const char *text, char mark, double *value)
{
    char plain[MAX_NUMBER_BYTES + 1], *next = plain, *end;
    if (strlen(text) > MAX_NUMBER_BYTES)
        return false;
    if (*text == '-' || *text == '+')
        *next++ = *text++;
    next = copy_whole_part(&text, mark, next);
    if (*text == mark) {
        size_t digits = strspn(++text, DIGITS);
        *next++ = '.';
        next = mempcpy(next, text, digits);
        text += digits;
    }
    if (*text && *text != 'e' && *text != 'E')
        return false;
    memcpy(next, text, strlen(text) + 1);
    *value = strtod(plain, &end);
    return end != plain && !*end;
}

bool number_was_shortened(const char *text)
{
    const char *exponent = strstr(text, "E+");
    return exponent && strtol(exponent + 2, NULL, 10) > MAX(exponent - text - 2, 0) && exponent - text < 16;
}

struct number_text number_format(double value)
{
    struct number_text result;
    for (int digits = fabs(value) < 1e15 ? 15 : 17; digits <= 17; digits++) {
        snprintf(result.text, sizeof(result.text), "%.*g", digits, value);
        if (strtod(result.text, NULL) == value)
            break;
    }
    return result;
}
