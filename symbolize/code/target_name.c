#include "symbolize/code/target_name.h"

#include "base/text.h"
#include "symbolize/elf/encoding.h"
#include "symbolize/elf/info_table.h"

static void name_import(const char *symbol, struct strings *strings, struct name *name)
{
    struct haskell_symbol parts;
    char text[2 * NAME_CHARS + 16];
    name->evidence = EVIDENCE_SYMBOL;
    if (encoding_parse_symbol(symbol, &parts)) {
        snprintf(text, sizeof(text), "%s.%s%s", parts.module, parts.binder,
                 parts.role == SYMBOL_CLOSURE ? "_closure" : "");
        name->module = strings_keep(strings, text_clean(parts.module));
        name->closure_type = parts.role == SYMBOL_CONSTRUCTOR ? CLOSURE_CONSTR_FIRST : 0;
    } else {
        snprintf(text, sizeof(text), "%s", symbol);
        name->kind = strncmp(symbol, "stg_", 4) ? NAME_C : NAME_RTS;
    }
    name->function = name->raw = strings_keep(strings, text_clean(text));
}

void target_name(struct namer *namer, const struct image *image, struct pointer_target target, struct strings *strings,
                 struct name *name)
{
    const struct image_segment *segment = target.address ? image_segment_at(image, target.address) : NULL;
    *name = NAME_EMPTY;
    if (segment && segment->executable)
        namer_name(namer, target.address, strings, name);
    else if (target.symbol)
        name_import(target.symbol, strings, name);
}
