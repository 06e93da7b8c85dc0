#include "userspace/compiler/declarations.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_HEAD_LINES = 24, /* that are read to name a declaration */
    MAX_CLAUSE_LINES = 400,
};

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '\'' || character & 0x80;
}

static bool is_symbol(char character)
{
    return character && strchr("!#$%&*+./<=>?@\\^|-~:", character);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* A name with its qualifiers, an operator, a group in brackets, or one other character. */
static size_t token_length(const char *text)
{
    size_t length = 0;
    if (*text == '(' || *text == '[' || *text == '{') {
        for (int depth = 0; text[length] && (depth || !length); length++)
            depth += strchr("([{", text[length]) ? 1 : strchr(")]}", text[length]) ? -1 : 0;
    } else if (is_word_character(*text)) {
        while (is_word_character(text[length]) ||
               (text[length] == '.' && isupper((unsigned char)*text) && is_word_character(text[length + 1])))
            length++;
        length += strspn(text + length, "#");
    } else {
        while (is_symbol(text[length]))
            length++;
    }
    return length ?: *text != 0;
}

static const char *next_token(const char *text)
{
    return skip_spaces(text + token_length(text));
}

static bool is_token(const char *text, const char *token)
{
    return token_length(text) == strlen(token) && !strncmp(text, token, strlen(token));
}

/* `tokens` has a space before and after each. */
static bool is_one_of(const char *text, const char *tokens)
{
    char padded[24];
    size_t length = token_length(text);
    return length && length + 3 <= sizeof(padded) &&
           snprintf(padded, sizeof(padded), " %.*s ", (int)length, text) > 0 && strstr(tokens, padded);
}

static const char *find_token(const char *text, const char *tokens)
{
    while (*text && !is_one_of(text, tokens))
        text = next_token(text);
    return text;
}

static bool starts_line_comment(const char *line, const char *at)
{
    return !strncmp(at, "--", 2) && !is_symbol(at[strspn(at, "-")]) && (at == line || !is_symbol(at[-1]));
}

/* How many bytes from `at` on are no code. `depth` counts the open comments. */
static size_t blank_length(const char *line, const char *at, int *depth)
{
    if (!strncmp(at, "{-", 2) || (*depth && !strncmp(at, "-}", 2))) {
        *depth += *at == '{' ? 1 : -1;
        return 2;
    }
    if (*depth)
        return 1;
    if (starts_line_comment(line, at))
        return strlen(at);
    if (*at == '\'' && at[1] && (at == line || !is_word_character(at[-1])))
        return at[1] == '\\' && at[2] && at[3] == '\'' ? 4 : at[1] != '\'' && at[2] == '\'' ? 3 : 0;
    if (*at != '"')
        return 0;
    size_t length = 1;
    while (at[length] && at[length] != '"')
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return length + (at[length] != 0);
}

static char *code_of(const struct source_line *line, int *depth)
{
    char *code = xstrdup(line->prose || *line->text == '#' ? "" : line->text);
    /* The mark of literate code. */
    if (*code == '>')
        *code = ' ';
    for (char *at = code; *at;) {
        size_t length = blank_length(code, at, depth);
        memset(at, ' ', length);
        at += length ?: 1;
    }
    return code;
}

/* Whether a line is the text of a quasi-quote that began earlier, which may start in any column. */
static bool is_quoted(const char *code, bool *in_quote)
{
    bool began_inside = *in_quote;
    for (const char *at = code; *at; at++) {
        if (*in_quote)
            *in_quote = strncmp(at, "|]", 2) != 0;
        else if (*at == '[' && is_word_character(at[1]) && at[1 + token_length(at + 1)] == '|')
            /* A list comprehension such as [x|x<-xs] ends on its own line. */
            *in_quote = !strchr(at, ']') && !strstr(at, "<-");
    }
    return began_inside;
}

/* Beyond this line no quasi-quote is open, whatever it looks like. */
static size_t last_quoted_line(const struct source_text *text)
{
    size_t line = text->lines.count;
    while (line && !strstr(text->lines.items[line - 1].text, "|]"))
        line--;
    return line;
}

void declarations_init(struct declarations *declarations, const struct source_text *text)
{
    *declarations = (struct declarations){0};
    int depth = 0;
    bool in_header = false, in_quote = false;
    size_t column = SIZE_MAX, last_quoted = last_quoted_line(text);
    uint32_t start = 0;
    VEC_FOR_EACH (line, &text->lines) {
        char *code = code_of(line, &depth);
        VEC_PUSH(&declarations->code, code);
        in_quote &= declarations->code.count <= last_quoted;
        const char *first = skip_spaces(code);
        if (column == SIZE_MAX && is_token(first, "module")) {
            in_header = true;
            first = next_token(first);
        }
        if (in_header && *first && !declarations->module)
            declarations->module = xstrndup(first, token_length(first));
        if (in_header) {
            const char *where = strstr(first, "where");
            in_header =
                !where || is_word_character(where[strlen("where")]) || (where > code && is_word_character(where[-1]));
        } else if (!is_quoted(code, &in_quote) && *first && (size_t)(first - code) <= column) {
            column = (size_t)(first - code);
            start = (uint32_t)declarations->code.count;
        }
        VEC_PUSH(&declarations->starts, start);
    }
    declarations->module = declarations->module ?: xstrdup("Main");
}

void declarations_deinit(struct declarations *declarations)
{
    VEC_FOR_EACH (line, &declarations->code)
        free(*line);
    VEC_DEINIT(&declarations->code);
    VEC_DEINIT(&declarations->starts);
    free(TAKE_POINTER(declarations->module));
}

static uint32_t start_of(const struct declarations *declarations, uint64_t line)
{
    return line - 1 < declarations->starts.count ? declarations->starts.items[line - 1] : 0;
}

/* GHC counts characters. */
static const char *at_column(const char *code, uint64_t column)
{
    for (; *code && column > 1; column--)
        for (code++; (*code & 0xc0) == 0x80;)
            code++;
    return code;
}

/* Lines of one declaration, from `first` up to `last`, as one. Gives where the last line starts in it. */
static size_t join_lines(const struct declarations *declarations, uint64_t first, uint64_t last, struct buffer *joined)
{
    size_t offset = 0;
    for (uint64_t line = first; line <= last && start_of(declarations, line) == start_of(declarations, first); line++) {
        offset = joined->length;
        buffer_printf(joined, "%s ", declarations->code.items[line - 1]);
    }
    return offset;
}

/* Adds text with each run of spaces as one. */
static void append(struct declaration_name *name, const char *start, const char *end)
{
    size_t length = strlen(name->text);
    for (; start < end && length + 1 < sizeof(name->text); start++)
        if (*start != ' ' || (length && name->text[length - 1] != ' '))
            name->text[length++] = *start;
    name->text[length] = 0;
}

static void append_text(struct declaration_name *name, const char *text)
{
    append(name, text, text + strlen(text));
}

static void append_token(struct declaration_name *name, const char *token)
{
    append(name, token, token + token_length(token));
}

static const char *skip_context(const char *text)
{
    if (is_token(text, "forall") && *find_token(text, " . "))
        text = next_token(find_token(text, " . "));
    const char *end = find_token(text, " => where = :: ");
    return is_token(end, "=>") ? next_token(end) : text;
}

/* The name that is defined by `f x`, `x <+> y`, `x `op` y` or `(<+>) x`. */
static void append_defined(struct declaration_name *name, const char *text)
{
    const char *second = next_token(text);
    bool is_strict_argument = strchr("!~@", *second) && token_length(second) == 1 && second[1] != ' ';
    if (*second == '`') {
        append_token(name, second + 1);
    } else if (is_symbol(*second) && !is_strict_argument && !is_one_of(second, " = | :: ")) {
        append_text(name, "(");
        append_token(name, second);
        append_text(name, ")");
    } else {
        append_token(name, text);
    }
}

/* The class of a deriving clause at this place in a data declaration, or NULL. It points into `joined`. */
static const char *derived_class(const struct declarations *declarations, uint64_t line, uint64_t column,
                                 struct buffer *joined)
{
    uint64_t first = MAX(start_of(declarations, line), line - MIN(line, (uint64_t)MAX_CLAUSE_LINES));
    size_t offset = join_lines(declarations, first, line, joined);
    const char *text = (const char *)joined->bytes, *place = at_column(text + offset, column);
    const char *clause = strstr(text, " deriving");
    return clause && clause < place && isupper((unsigned char)*place) ? place : NULL;
}

static void name_type(const struct declarations *declarations, uint64_t line, uint64_t column, const char *text,
                      struct declaration_name *name)
{
    const char *head = next_token(text);
    bool is_instance = is_token(head, "instance");
    if (is_one_of(head, " family instance role data "))
        head = next_token(head);
    SCOPED_BUFFER struct buffer joined = {0};
    const char *class = is_one_of(text, " data newtype ") ? derived_class(declarations, line, column, &joined) : NULL;
    if (class) {
        append_text(name, "deriving ");
        append_token(name, class);
        append_text(name, " ");
    } else {
        append(name, text, head);
    }
    head = skip_context(head);
    if (is_instance)
        append(name, head, find_token(head, " = where "));
    else
        append_defined(name, head);
}

/* Only names are kept of a splice's arguments. */
static void name_splice(const char *text, struct declaration_name *name)
{
    text += strspn(text, "$([ ");
    append_text(name, "$(");
    append_token(name, text);
    const char *argument = next_token(text);
    if (*argument == '\'') {
        append_text(name, " ");
        append_token(name, argument);
    }
    append_text(name, ")");
}

bool declarations_is_import(const struct declarations *declarations, uint64_t line)
{
    uint32_t start = start_of(declarations, line);
    return start && is_token(skip_spaces(declarations->code.items[start - 1]), "import");
}

bool declarations_name(const struct declarations *declarations, uint64_t line, uint64_t column,
                       struct declaration_name *name)
{
    *name = (struct declaration_name){0};
    uint32_t start = start_of(declarations, line);
    /* A pragma, which is blank here, belongs to whatever it names and not to the declaration above it. */
    if (!start || declarations_is_import(declarations, line) || !*skip_spaces(declarations->code.items[line - 1]))
        return false;
    SCOPED_BUFFER struct buffer joined = {0};
    size_t last_line = join_lines(declarations, start, start + MAX_HEAD_LINES, &joined);
    bool is_whole = start_of(declarations, start + MAX_HEAD_LINES + 1) != start || !last_line;
    const char *text = skip_spaces((const char *)joined.bytes);
    if (is_one_of(text, " instance deriving ")) {
        const char *head = skip_context(next_token(find_token(text, " instance ")));
        append(name, text, next_token(text));
        append(name, head, find_token(head, " where "));
    } else if (is_one_of(text, " data newtype type class ")) {
        name_type(declarations, line, column, text, name);
    } else if (is_one_of(text, " infix infixl infixr default ")) {
        return false;
    } else if (is_token(text, "foreign")) {
        const char *last = text;
        for (; *text && !is_token(text, "::"); text = next_token(text))
            last = text;
        append_token(name, last);
        name->is_value = true;
    } else if (*text == '$' || *text == '[' || (is_whole && !*find_token(text, " = :: | <- ∷ "))) {
        name_splice(text, name);
    } else {
        bool is_synonym = is_token(text, "pattern") && isupper((unsigned char)*next_token(text));
        append_defined(name, is_synonym ? next_token(text) : text);
        name->is_value = true;
    }
    for (size_t length = strlen(name->text); length && name->text[length - 1] == ' ';)
        name->text[--length] = 0;
    const char *code = declarations->code.items[line - 1], *place = at_column(code, column);
    bool is_its_name = token_length(place) && !strncmp(place, name->text + (*name->text == '('), token_length(place)) &&
                       token_length(place) == strlen(name->text) - (*name->text == '(' ? 2 : 0);
    name->is_local = name->is_value && (line != start || (place != skip_spaces(code) && !is_its_name && *place != '`'));
    return *name->text;
}

bool declarations_splice(const struct declarations *declarations, uint64_t line, uint64_t column,
                         struct declaration_name *name)
{
    *name = (struct declaration_name){0};
    if (!start_of(declarations, line))
        return false;
    SCOPED_BUFFER struct buffer joined = {0};
    join_lines(declarations, line, line + 1, &joined);
    const char *text = at_column((const char *)joined.bytes ?: "", column);
    text += strspn(text, "$([ ");
    if (is_word_character(*text) && !is_one_of(text, " do let if case "))
        append_token(name, text);
    return *name->text;
}
