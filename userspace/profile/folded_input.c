#include "userspace/profile/folded_input.h"

#include "base/buffer.h"
#include "base/decode.h"
#include "base/text.h"
#include "userspace/profile/folded_counts.h"
#include "userspace/profile/profile_store.h"
#include "userspace/recording/wire.h"

#include <ctype.h>
#include <errno.h>

#define MAX_WIDE_BYTES ((size_t)1 << 30)

enum {
    PREFETCHED_FRAMES = 32
};

#define LINE_FORM "a line is \"frame;frame;leaf 123\""

/* A line that ends in two numbers. Its text, up to the second, is in the reader's `held_text`. */
struct held_line {
    size_t number, start;
    size_t stack_length, length; /* without and with the first number */
    long double counts[2];
};

struct folded_reader {
    struct recording_visitor visitor;
    enum event event;
    uint32_t process;
    VEC(uint32_t) locations; /* by the id of the frame's text: its location plus one, or 0 */
    VEC(long double) counts; /* of this file's samples, which get their weights once all are known */
    bool has_stack, has_stackless_count;

    /*
     * A frame's name may end in a number too, so the file has two counts only if every line does. Lines wait here until
     * that is known.
     */
    bool one_column;
    VEC(struct held_line) held;
    struct buffer held_text;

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
    name->inlined = name->package = name->type = name->function_file = name->source_file = name->compile_directory = "";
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
    if (text_id >= reader->locations.count)
        VEC_RESIZE(&reader->locations, text_id + 1);
    uint32_t *known = &reader->locations.items[text_id];
    if (!*known) {
        struct recording_location location;
        memset(&location, 0, sizeof(location));
        location.file = RECORDING_NONE;
        parse_name(reader->visitor.strings, strings_text(reader->visitor.strings, text_id), &location.name);
        uint32_t id;
        TRY(reader->visitor.location(reader->visitor.context, &location, &id));
        *known = id + 1;
    }
    VEC_PUSH(&reader->frames, *known - 1);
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

static size_t end_of_frame(const char *stack, size_t start, size_t length)
{
    const char *separator = memchr(stack + start, ';', length - start);
    return separator ? (size_t)(separator - stack) : length;
}

/* Once the names outgrow the processor's cache, a line would otherwise wait for memory at each of its frames in turn.
 */
static void prefetch_frames(const struct strings *strings, const char *stack, size_t start, size_t length)
{
    uint64_t hashes[PREFETCHED_FRAMES];
    size_t count = 0;
    for (size_t end; start < length && count < PREFETCHED_FRAMES; start = end + 1) {
        end = end_of_frame(stack, start, length);
        hashes[count++] = strings_hash(stack + start, end - start);
    }
    strings_prefetch(strings, hashes, count);
}

static struct error *add_stack(struct folded_reader *reader, const char *stack, size_t length, long double count)
{
    reader->has_stack |= length != 0;
    reader->has_stackless_count |= !length;
    if (count == 0)
        return NULL;
    /* Profilers write a count alone for the samples whose stacks they could not read. */
    if (!length)
        length = strlen(stack = "[unknown]");
    size_t shared = reader->frames.count = reader->frame_ends.count = shared_frames(reader, stack, length);
    for (size_t start = shared ? reader->frame_ends.items[shared - 1] + 1 : 0; start < length;) {
        if ((reader->frames.count - shared) % PREFETCHED_FRAMES == 0)
            prefetch_frames(reader->visitor.strings, stack, start, length);
        size_t end = end_of_frame(stack, start, length);
        TRY(add_frame(reader, stack + start, end - start));
        VEC_PUSH(&reader->frame_ends, end);
        start = end + 1;
    }
    reader->previous.length = 0;
    buffer_append(&reader->previous, stack, length);
    struct recording_sample sample = {
        .weight = 1,
        .process = reader->process,
        .closure = RECORDING_NONE,
        .event = reader->event,
        .frames = reader->frames.items + shared,
        .depth = (uint32_t)reader->frames.count,
    };
    VEC_PUSH(&reader->counts, count);
    return reader->visitor.sample(reader->visitor.context, &sample, (struct stack_delta){.shared = (uint32_t)shared});
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* If the text's last word is a number, gives it, and takes it and the blanks before it off `length`. */
static bool take_count(const char *text, size_t *length, long double *count)
{
    size_t start = *length;
    while (start && !is_blank(text[start - 1]))
        start--;
    const char *word = text + start;
    if (start == *length || !isdigit((unsigned char)word[*word == '.']) ||
        start + strspn(word, "0123456789.eE+-") < *length)
        return false;
    char *end;
    *count = strtold(word, &end);
    if (end != text + *length)
        return false;
    while (start && is_blank(text[start - 1]))
        start--;
    *length = start;
    return true;
}

static struct error *add_held_lines(struct folded_reader *reader, enum folded_column column)
{
    VEC_FOR_EACH (line, &reader->held) {
        struct error *error =
            add_stack(reader, (const char *)reader->held_text.bytes + line->start,
                      reader->one_column ? line->length : line->stack_length, line->counts[column != FOLDED_BEFORE]);
        TRY(error_prefix(error, "line %zu", line->number));
    }
    reader->held.count = 0;
    return NULL;
}

static struct error *read_line(struct folded_reader *reader, const struct buffer *bytes, size_t number)
{
    if (bytes->length > FOLDED_MAX_LINE_BYTES)
        return error_create(ERROR_LIMIT, "line %zu: it is longer than %d MiB", number, FOLDED_MAX_LINE_BYTES >> 20);
    SCOPED_BUFFER struct buffer text = {0};
    TRY(error_prefix(decode_text(bytes->bytes, bytes->length, &text),
                     "line %zu: neither a ghcprof recording nor folded stacks", number));
    const char *line = (const char *)text.bytes + strspn((const char *)text.bytes, " \t");
    struct held_line parts = {.number = number, .start = reader->held_text.length, .length = strlen(line)};
    while (parts.length && is_blank(line[parts.length - 1]))
        parts.length--;
    if (!parts.length || (*line == '#' && !strchr(line, ';')) || !strncmp(line, "# ", 2))
        return NULL;
    if (!take_count(line, &parts.length, &parts.counts[1]))
        return error_create(ERROR_DAMAGED, "line %zu: it does not end in a count; " LINE_FORM, number);
    if (parts.counts[1] > FOLDED_MAX_COUNT)
        return error_create(ERROR_LIMIT, "line %zu: the count is larger than %g", number, FOLDED_MAX_COUNT);

    parts.stack_length = parts.length;
    if (!reader->one_column && take_count(line, &parts.stack_length, &parts.counts[0])) {
        buffer_append(&reader->held_text, line, parts.length);
        VEC_PUSH(&reader->held, parts);
        return NULL;
    }
    reader->one_column = true;
    TRY(add_held_lines(reader, FOLDED_ANY_COLUMN));
    return error_prefix(add_stack(reader, line, parts.length, parts.counts[1]), "line %zu", number);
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

static struct error *read_lines(struct folded_reader *reader, FILE *stream)
{
    SCOPED_BUFFER struct buffer line = {0};
    for (size_t number = 1; next_line(stream, &line); number++)
        TRY(read_line(reader, &line, number));
    return ferror(stream) ? error_from_errno(errno, "cannot read it") : NULL;
}

/* Only UTF-16 starts with such a byte, and it has to be converted whole before its lines can be found. */
static struct error *read_stream(struct folded_reader *reader, FILE *stream)
{
    if (ungetc(getc(stream), stream) < 0xfe)
        return read_lines(reader, stream);
    SCOPED_BUFFER struct buffer file = {0};
    for (size_t got; file.length <= MAX_WIDE_BYTES && (got = fread(buffer_reserve(&file, BUFSIZ), 1, BUFSIZ, stream));)
        file.length += got;
    if (ferror(stream))
        return error_from_errno(errno, "cannot read it");
    if (file.length > MAX_WIDE_BYTES)
        return error_create(ERROR_LIMIT, "UTF-16 is read up to 1 GiB; convert it with 'iconv -f UTF-16 -t UTF-8'");
    TRY(error_prefix(decode_for_lines(&file), "neither a ghcprof recording nor folded stacks"));
    SCOPED_FILE FILE *converted = fmemopen(file.bytes, file.length, "r");
    return converted ? read_lines(reader, converted) : error_from_errno(errno, "cannot read it");
}

static void folded_reader_deinit(struct folded_reader *reader)
{
    VEC_DEINIT(&reader->locations);
    VEC_DEINIT(&reader->counts);
    VEC_DEINIT(&reader->held);
    buffer_deinit(&reader->held_text);
    buffer_deinit(&reader->previous);
    buffer_deinit(&reader->scratch);
    VEC_DEINIT(&reader->frame_ends);
    VEC_DEINIT(&reader->frames);
}

static struct error *read_file(struct profile *profile, FILE *stream, const struct profile_load_options *options)
{
    enum event event = options->folded_event;
    SCOPED(folded_reader_deinit) struct folded_reader reader = {.visitor = profile_visitor(profile), .event = event};
    profile->folded = true;
    profile->period[event] = 1;
    struct recording_process nobody = {
        .name = "", .command_line = "", .directory = "", .cgroup = "", .ghc_version = "", .rts_way = ""};
    TRY(reader.visitor.process(profile, &nobody, &reader.process));
    TRY(read_stream(&reader, stream));
    profile->folded_two_columns = reader.held.count;
    TRY(add_held_lines(&reader, options->folded_column));
    if (reader.has_stackless_count && !reader.has_stack)
        return error_create(ERROR_DAMAGED, "it has counts but no stacks; " LINE_FORM);
    return folded_counts_set(profile, reader.counts.items, reader.counts.count, event, options->folded_per_sample);
}

struct error *folded_read(struct profile *profile, FILE *stream, const char *name,
                          const struct profile_load_options *options)
{
    TRY(error_prefix(read_file(profile, stream, options), "%s", name));
    if (profile->folded_two_columns && options->folded_column == FOLDED_ANY_COLUMN)
        warnings_add(&options->warnings,
                     "%s has two counts on each line, before and after; the second is read. "
                     "Given this file alone, ghcprof diff compares them",
                     name);
    return NULL;
}
