#include "userspace/tools/daemon/config_file.h"

#include "base/decode.h"
#include "base/text.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <ini.h>

enum {
    MAX_CONFIG_BYTES = 1 << 20,
    MAX_LINE_BYTES = 8192,
    MAX_SECRET_BYTES = 8192,
};

struct config_reader {
    struct config *config;
    const uint8_t *bytes;
    size_t length, offset, line_number;
    struct error *error;
};

static char *trimmed(char *text)
{
    static const char blanks[] = " \t\r\n";
    size_t length = strlen(text += strspn(text, blanks));
    while (length && strchr(blanks, text[length - 1]))
        text[--length] = 0;
    return text;
}

/* For libinih, which would take the rest of a long line for another line, and knows no lone CR as a line's end. */
static char *next_line(char *line, int room, void *context)
{
    struct config_reader *reader = context;
    size_t start = reader->offset, end = start;
    if (reader->error || start >= reader->length)
        return NULL;
    while (end < reader->length && reader->bytes[end] != '\n' && reader->bytes[end] != '\r')
        end++;
    reader->offset = end + (end + 1 < reader->length && !memcmp(reader->bytes + end, "\r\n", 2) ? 2 : 1);
    reader->line_number++;
    SCOPED_BUFFER struct buffer text = {0};
    reader->error = decode_text(reader->bytes + start, end - start, &text);
    if (!reader->error && text.length >= (size_t)room)
        reader->error = error_create(ERROR_USAGE, "the line is longer than %d bytes", room - 1);
    if (reader->error)
        return NULL;
    for (size_t i = 0; i <= text.length; i++)
        line[i] = (char)(text.bytes[i] == '\t' ? ' ' : text.bytes[i]);
    return line;
}

static bool is_quote(char letter)
{
    return letter == '"' || letter == '\'';
}

/* A quote opens only where a word or a label's value starts, so that an apostrophe hides no comment. */
static struct error *cut_comment(char *value)
{
    for (char *at = value; *at; at++) {
        bool starts_word = at == value || at[-1] == ' ';
        if (*at == '#' && starts_word) {
            *at = 0;
            break;
        }
        if (!is_quote(*at) || (!starts_word && at[-1] != '='))
            continue;
        char *closing = strchr(at + 1, *at);
        if (!closing && strstr(at, " #"))
            return error_create(ERROR_USAGE, "a %c is not closed, so the # may or may not start a comment; close it",
                                *at);
        at = closing ?: at;
    }
    return NULL;
}

static bool remove_quotes(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !is_quote(*text) || text[length - 1] != *text)
        return false;
    memmove(text, text + 1, length - 2);
    text[length - 2] = 0;
    return true;
}

static struct error *set_from_file(struct config *config, const char *key, char *value)
{
    TRY(cut_comment(value));
    value = trimmed(value);
    if (!remove_quotes(value) && !strcmp(key, "label") && strchr(value, '='))
        remove_quotes(strchr(value, '=') + 1);
    return config_set(config, key, value);
}

static int take_setting(void *context, const char *section, const char *key, const char *value)
{
    struct config_reader *reader = context;
    SCOPED_FREE char *copy = xstrdup(value);
    reader->error = *section ? error_create(ERROR_USAGE, "the file has no sections; remove the line [%s]", section)
                             : set_from_file(reader->config, key, copy);
    return !reader->error;
}

struct error *config_file_parse(struct config *config, const char *name, const uint8_t *bytes, size_t length)
{
    /* By default an indented setting would join the one above it, and a ';' would cut a value. */
    ini_allow_multiline = ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    ini_max_line = MAX_LINE_BYTES + 1;
    struct config_reader reader = {.config = config, .bytes = bytes, .length = length};
    if (ini_parse_stream(next_line, &reader, take_setting, &reader) && !reader.error)
        reader.error = error_create(ERROR_USAGE, "a line is 'setting = value', or a comment after #");
    return error_prefix(reader.error, "%s:%zu", name, reader.line_number);
}

static struct error *read_file(const char *path, size_t max_bytes, struct buffer *contents)
{
    if (!proc_read_path(path, max_bytes + 1, contents))
        return error_from_errno(errno, "cannot read %s", path);
    if (contents->length > max_bytes)
        return error_create(ERROR_LIMIT, "%s is larger than %s; is it the right file?", path,
                            units_bytes(max_bytes).text);
    return NULL;
}

struct error *config_file_read(struct config *config, const char *path)
{
    SCOPED_BUFFER struct buffer contents = {0};
    TRY(read_file(path, MAX_CONFIG_BYTES, &contents));
    TRY(error_prefix(decode_for_lines(&contents), "%s", path));
    return config_file_parse(config, path, contents.bytes, contents.length);
}

struct error *config_file_read_secret(const char *path, char **secret)
{
    SCOPED_BUFFER struct buffer contents = {0};
    TRY(read_file(path, MAX_SECRET_BYTES, &contents));
    SCOPED_BUFFER struct buffer text = {0};
    TRY(error_prefix(decode_text(contents.bytes, contents.length, &text), "%s", path));
    const char *line = trimmed((char *)text.bytes);
    SCOPED_FREE char *clean = text_clean(xstrdup(line));
    if (!*line || strcmp(clean, line) != 0)
        return error_create(ERROR_FAILURE, "%s must hold one line, without control characters", path);
    *secret = TAKE_POINTER(clean);
    return NULL;
}
