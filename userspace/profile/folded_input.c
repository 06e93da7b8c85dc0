#include "userspace/profile/folded_input.h"

#include "base/buffer.h"
#include "base/decode.h"
#include "base/text.h"
#include "userspace/profile/profile_store.h"
#include "userspace/recording/wire.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#define MAX_COUNT 9e18

struct folded_reader {
    struct recording_visitor visitor;
    enum event event;
    uint32_t process;
    struct map locations; /* by the id of the frame's text */
    double fraction;      /* what rounding the counts has left over */

    /* The previous line. Lines are mostly sorted, so most of a line's frames need no second look. */
    struct buffer previous;
    VEC(size_t) frame_ends;
    VEC(uint32_t) frames;
    struct buffer scratch;
};

/* The length of "Data.Map" in "Data.Map.insert", or 0. */
static size_t module_length(const char *function)
{
    size_t length = 0;
    for (const char *next = function; isupper((unsigned char)*next); next++) {
        while (isalnum((unsigned char)*next) || *next == '_' || *next == '\'')
            next++;
        if (*next != '.' || !next[1])
            break;
        length = (size_t)(next - function);
    }
    return length;
}

/* Recovers what the grammar of frames says about one. */
static void parse_name(struct strings *strings, const char *text, struct name *name)
{
    size_t length = strlen(text);
    bool kernel = length > 4 && !strcmp(text + length - 4, "_[k]"), guess = *text == '~';
    size_t module = kernel ? 0 : module_length(text + guess);
    name->function = name->raw =
        kernel ? strings_text(strings, strings_intern_length(strings, text, length - 4)) : text;
    name->module = strings_text(strings, strings_intern_length(strings, text, module ? guess + module : 0));
    name->package = name->type = name->function_file = name->source_file = "";
    name->flags = (guess ? NAME_GUESS : 0) | (strstr(text, "<0x") ? NAME_UNNAMED : 0);
    if (kernel)
        name->kind = NAME_KERNEL;
    else if (*text == '[' && text[length - 1] == ']')
        name->kind = NAME_MARKER;
    else
        name->kind = module ? NAME_HASKELL : NAME_C;
}

static struct error *add_frame(struct folded_reader *reader, const char *text, size_t length)
{
    if (length > RECORDING_MAX_TEXT_BYTES)
        return error_create(ERROR_LIMIT, "a frame is longer than %d bytes", RECORDING_MAX_TEXT_BYTES);
    if (reader->frames.count == RECORDING_MAX_DEPTH)
        return error_create(ERROR_LIMIT, "the stack has more than %d frames", RECORDING_MAX_DEPTH);
    char *copy = memcpy(buffer_reserve(&reader->scratch, length + 1), text, length);
    copy[length] = 0;
    uint32_t text_id = strings_intern(reader->visitor.strings, length ? text_clean(copy) : "[unknown]");
    bool added;
    uint64_t *known = map_upsert(&reader->locations, text_id, &added);
    if (added) {
        struct recording_location location;
        memset(&location, 0, sizeof(location));
        location.file = RECORDING_NONE;
        parse_name(reader->visitor.strings, strings_text(reader->visitor.strings, text_id), &location.name);
        uint32_t id;
        TRY(reader->visitor.location(reader->visitor.context, &location, &id));
        *known = id;
    }
    VEC_PUSH(&reader->frames, (uint32_t)*known);
    return NULL;
}

/* The number of frames that the stack shares with the previous line's. */
static size_t shared_frames(const struct folded_reader *reader, const char *stack, size_t length)
{
    size_t shared = 0;
    for (size_t start = 0; shared + 1 < reader->frame_ends.count; shared++) {
        size_t end = reader->frame_ends.items[shared] + 1;
        if (end >= length || memcmp(stack + start, reader->previous.bytes + start, end - start) != 0)
            break;
        start = end;
    }
    return shared;
}

static struct error *add_stack(struct folded_reader *reader, const char *stack, size_t length, uint64_t count)
{
    size_t shared = reader->frames.count = reader->frame_ends.count = shared_frames(reader, stack, length);
    for (size_t start = shared ? reader->frame_ends.items[shared - 1] + 1 : 0; start < length;) {
        const char *separator = memchr(stack + start, ';', length - start);
        size_t end = separator ? (size_t)(separator - stack) : length;
        TRY(add_frame(reader, stack + start, end - start));
        VEC_PUSH(&reader->frame_ends, end);
        start = end + 1;
    }
    reader->previous.length = 0;
    buffer_append(&reader->previous, stack, length);
    struct recording_sample sample = {
        .weight = count,
        .process = reader->process,
        .closure = RECORDING_NONE,
        .event = reader->event,
        .frames = reader->frames.items + shared,
        .depth = (uint32_t)reader->frames.count,
    };
    return reader->visitor.sample(reader->visitor.context, &sample, (struct stack_delta){.shared = (uint32_t)shared});
}

static struct error *parse_count(struct folded_reader *reader, const char *text, uint64_t *count)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !isdigit((unsigned char)*text) || strpbrk(text, "xX"))
        return error_create(ERROR_DAMAGED, "it does not end in a count; a line is \"frame;frame;leaf 123\"");
    if (value > MAX_COUNT)
        return error_create(ERROR_LIMIT, "the count is larger than %g", MAX_COUNT);
    if (!text[strspn(text, "0123456789")]) {
        *count = strtoull(text, NULL, 10);
        return NULL;
    }
    /* Carried over, so that fractional counts keep their sum. */
    double rounded = MAX(round(value + reader->fraction), 0.0);
    reader->fraction += value - rounded;
    *count = (uint64_t)rounded;
    return NULL;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static struct error *read_line(struct folded_reader *reader, const struct buffer *bytes)
{
    SCOPED_BUFFER struct buffer text = {0};
    TRY(error_prefix(decode_text(bytes->bytes, bytes->length, &text), "neither a ghcprof recording nor folded stacks"));
    char *line = (char *)text.bytes;
    size_t length = text.length;
    while (length && is_blank(line[length - 1]))
        line[--length] = 0;
    size_t start = strspn(line, " \t");
    if (start >= length || (line[start] == '#' && !strchr(line, ';')) || !strncmp(line + start, "# ", 2))
        return NULL;
    size_t end = length;
    while (end > start && !is_blank(line[end - 1]))
        end--;
    uint64_t count = 0;
    TRY(parse_count(reader, line + end, &count));
    while (end > start && is_blank(line[end - 1]))
        end--;
    if (end == start)
        return error_create(ERROR_DAMAGED, "it has a count but no stack; a line is \"frame;frame;leaf 123\"");
    return count ? add_stack(reader, line + start, end - start, count) : NULL;
}

/* Reads up to LF, CRLF or CR, and leaves a NUL after the line. False at the end of the stream. */
static bool next_line(FILE *stream, struct buffer *line)
{
    line->length = 0;
    int c;
    while ((c = getc_unlocked(stream)) != EOF && c != '\n' && c != '\r' && line->length <= FOLDED_MAX_LINE_BYTES) {
        if (line->length == line->capacity)
            buffer_reserve(line, 1);
        line->bytes[line->length++] = (uint8_t)c;
    }
    if (c == '\r' && (c = getc_unlocked(stream)) != '\n')
        ungetc(c, stream);
    *buffer_reserve(line, 1) = 0;
    return c != EOF || line->length;
}

static struct error *read_lines(struct folded_reader *reader, FILE *stream, const char *name)
{
    SCOPED_BUFFER struct buffer line = {0};
    for (size_t number = 1; next_line(stream, &line); number++) {
        struct error *error = line.length > FOLDED_MAX_LINE_BYTES
                                  ? error_create(ERROR_LIMIT, "it is longer than %d MiB", FOLDED_MAX_LINE_BYTES >> 20)
                                  : read_line(reader, &line);
        TRY(error_prefix(error, "%s: line %zu", name, number));
    }
    return ferror(stream) ? error_from_errno(errno, "cannot read %s", name) : NULL;
}

static void folded_reader_deinit(struct folded_reader *reader)
{
    map_deinit(&reader->locations);
    buffer_deinit(&reader->previous);
    buffer_deinit(&reader->scratch);
    VEC_DEINIT(&reader->frame_ends);
    VEC_DEINIT(&reader->frames);
}

struct error *folded_read(struct profile *profile, FILE *stream, const char *name, enum event event)
{
    SCOPED(folded_reader_deinit) struct folded_reader reader = {.visitor = profile_visitor(profile), .event = event};
    profile->folded = true;
    profile->period[event] = 1;
    struct recording_process nobody = {
        .name = "", .command_line = "", .directory = "", .cgroup = "", .ghc_version = "", .rts_way = ""};
    TRY(reader.visitor.process(profile, &nobody, &reader.process));
    return read_lines(&reader, stream, name);
}
