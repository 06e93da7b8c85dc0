#include "symbolize/names/namer.h"

#include "symbolize/base/text.h"
#include "symbolize/names/encoding.h"
#include "symbolize/names/info_table.h"
#include "symbolize/names/symbol_table.h"

#include <inttypes.h>

struct namer {
    const struct image *image, *debug;
    char *file_name;
    bool loaded;
    struct symbol_table symbols;
};

struct namer *namer_create(const struct image *image, const struct image *debug, const char *path,
                           const struct warnings *warnings)
{
    (void)warnings;
    struct namer *namer = xcalloc(1, sizeof(*namer));
    *namer = (struct namer){.image = image, .debug = debug, .file_name = xstrdup(basename(path))};
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    symbol_table_deinit(&namer->symbols);
    free(namer->file_name);
    free(namer);
}

PRINTF_LIKE(2) static const char *keep(struct strings *strings, const char *format, ...)
{
    char text[3 * NAME_CHARS];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return strings_keep(strings, text_clean(text));
}

void namer_name(struct namer *namer, uint64_t address, struct strings *strings, struct name *name)
{
    if (!namer->loaded)
        symbol_table_init(&namer->symbols, namer->image, namer->debug);
    namer->loaded = true;
    *name = NAME_EMPTY;
    const struct symbol *symbol = symbol_table_covering(&namer->symbols, address);
    if (!symbol) {
        name->function = name->raw = keep(strings, "%s:<0x%" PRIx64 ">", namer->file_name, address);
        name->flags = NAME_UNNAMED;
        return;
    }
    name->evidence = EVIDENCE_SYMBOL;
    name->procedure_address = symbol->address;
    struct haskell_symbol parts;
    if (!encoding_parse_symbol(symbol->name, &parts)) {
        name->function = name->raw = keep(strings, "%s", symbol->name);
        name->kind = strncmp(symbol->name, "stg_", 4) ? NAME_C : NAME_RTS;
        name->package = name->kind == NAME_RTS ? "rts" : "";
        return;
    }
    char package[NAME_CHARS];
    encoding_package_of_unit(parts.unit, package);
    name->package = keep(strings, "%s", package);
    name->module = keep(strings, "%s", parts.module);
    name->raw = keep(strings, "%s.%s", parts.module, parts.binder);
    name->function = keep(strings, "%s.%s", parts.module, parts.binder + (strncmp(parts.binder, "$w", 2) ? 0 : 2));
}

bool namer_procedure_at(struct namer *namer, uint64_t address, struct procedure_extent *procedure)
{
    if (!namer->loaded)
        symbol_table_init(&namer->symbols, namer->image, namer->debug);
    namer->loaded = true;
    const struct symbol *symbol = symbol_table_covering(&namer->symbols, address);
    if (!symbol)
        return false;
    struct info_table table;
    if (!info_table_at(namer->image, symbol->address, &table))
        table = (struct info_table){.start_address = symbol->address};
    *procedure =
        (struct procedure_extent){table.start_address, symbol->address, symbol->address + symbol->size, table.type};
    return true;
}

void namer_procedures_of(struct namer *namer, const char *function, procedure_extents *procedures)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    struct procedure_extent procedure;
    namer_procedure_at(namer, 0, &procedure);
    VEC_FOR_EACH (symbol, &namer->symbols.code) {
        struct name name;
        namer_name(namer, symbol->address, &strings, &name);
        if (!strcmp(name.function, function) && namer_procedure_at(namer, symbol->address, &procedure))
            VEC_PUSH(procedures, procedure);
    }
}
