#include "userspace/source/line_names.h"

#include <ctype.h>

struct defined_line {
    uint32_t name; /* in `names`; 0 outside any function */
    uint32_t first_line;
};

struct defined_lines {
    bool read;
    uint32_t module;
    VEC(struct defined_line) lines; /* line N is items[N - 1] */
};

void line_names_deinit(struct line_names *lines)
{
    VEC_FOR_EACH (file, &lines->files)
        free(file->lines.items);
    free(lines->files.items);
    strings_deinit(&lines->paths);
    strings_deinit(&lines->names);
    if (lines->invoker_read)
        invoker_deinit(&lines->invoker);
}

static size_t identifier_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '\'' ||
           (unsigned char)text[length] >= 0x80)
        length++;
    return length + (length ? strspn(text + length, "#") : 0);
}

/* Whether a line goes on with what is above it: it is blank, indented, a comment or a directive. */
static bool continues(const char *text)
{
    return !*text || *text == ' ' || *text == '#' || !strncmp(text, "--", 2) || !strncmp(text, "{-", 2);
}

/*
 * A function starts in the first column, with the name of the signature above it. That leaves out instances, splices
 * and the left operands of operators, and also a function without a signature, which is better than a wrong name.
 */
static void find_functions(struct line_names *lines, const struct source_text *text, struct defined_lines *file)
{
    struct defined_line current = {0};
    uint32_t declared = 0;
    file->module = strings_intern(&lines->names, "Main");
    VEC_FOR_EACH (line, &text->lines) {
        const char *start = line->text;
        size_t length = identifier_length(start);
        const char *rest = start + length + strspn(start + length, " ");
        uint32_t word = strings_intern_length(&lines->names, start, length);
        const char *next = line + 1 < text->lines.items + text->lines.count ? line[1].text : "";
        if (!strncmp(start, "module ", strlen("module ")))
            file->module = strings_intern_length(&lines->names, rest, strcspn(rest, " ("));
        if (length && !strncmp(*rest ? rest : next + strspn(next, " "), "::", 2)) {
            declared = word;
            current = (struct defined_line){0};
        } else if (!continues(start) && word != current.name) {
            current = (struct defined_line){word == declared ? word : 0, (uint32_t)file->lines.count + 1};
        }
        VEC_PUSH(&file->lines, current);
    }
}

static const struct defined_lines *file_of(struct line_names *lines, const char *path)
{
    uint32_t id = strings_intern(&lines->paths, path);
    if (id >= lines->files.count)
        VEC_RESIZE(&lines->files, id + 1);
    struct defined_lines *file = &lines->files.items[id];
    size_t length = strlen(path);
    if (file->read || length < 3 || strcmp(path + length - 3, ".hs") != 0)
        return file;
    file->read = true;
    if (!lines->invoker_read)
        invoker_init(&lines->invoker);
    lines->invoker_read = true;
    SCOPED(source_file_deinit) struct source_file source = {0};
    SCOPED_ERROR struct error *error =
        source_read(&(struct source_file_options){.invoker = &lines->invoker}, &lines->origin, path, &source);
    if (!error && source.modified_ns <= lines->built_ns)
        find_functions(lines, &source.text, file);
    return file;
}

/* The function at a line, if the file is that of the name's own module. */
static struct defined_line function_at(struct line_names *lines, const struct name *name, const char *path,
                                       uint32_t line)
{
    const struct defined_lines *file = line ? file_of(lines, path) : NULL;
    bool own = file && line <= file->lines.count && !strcmp(strings_text(&lines->names, file->module), name->module);
    return own ? file->lines.items[line - 1] : (struct defined_line){0};
}

static bool has_name(const struct line_names *lines, const struct name *name, struct defined_line function)
{
    const char *path = name->function + (*name->function == '~') + strlen(name->module) + 1;
    const char *text = strings_text(&lines->names, function.name);
    return function.name && path_name_length(path) == strlen(text) && !strncmp(path, text, strlen(text));
}

void line_names_improve(struct line_names *lines, uint64_t address, struct strings *strings, struct name *name)
{
    bool known = !(name->flags & (NAME_GUESS | NAME_UNNAMED));
    /* The entry stands for the whole procedure, as in a closure's header. */
    if (name->evidence != EVIDENCE_DWARF || name->kind != NAME_HASKELL || !*name->module ||
        strlen(name->function) <= strlen(name->module) + 1 || (known && address == name->procedure_address))
        return;
    struct defined_line defined = function_at(lines, name, name->function_file, name->function_line);
    struct defined_line found = function_at(lines, name, name->source_file, name->line);
    const char *path = found.name ? name->source_file : name->function_file;
    if (!found.name && name->flags & NAME_UNNAMED && (!name->line || strcmp(name->source_file, path) != 0))
        found = defined;
    /* Where the binary and the source disagree about a function that both name, the source is another version. */
    if (!found.name || (known && (has_name(lines, name, found) || (defined.name && !has_name(lines, name, defined)))))
        return;
    SCOPED_FREE char *function = xasprintf("%s.%s", name->module, strings_text(&lines->names, found.name));
    /* A frame that has a name keeps it, as it is still that function's. */
    if (known) {
        name->inlined = strings_keep(strings, function);
        return;
    }
    name->function = strings_keep(strings, function);
    name->function_file = path;
    name->function_line = found.first_line;
    name->flags &= (uint8_t) ~(NAME_GUESS | NAME_UNNAMED);
}
