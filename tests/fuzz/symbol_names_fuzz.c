/* Symbols, binders, labels and spans, as GHC spells them or not. */
#include "symbolize/ipe/ipe.h"
#include "symbolize/names/binder.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED_FREE char *text = memcpy(xcalloc(1, length + 1), bytes, length);
    char path[NAME_CHARS];
    struct haskell_symbol symbol;
    struct binder binder;
    binder_parse(encoding_parse_symbol(text, &symbol) ? symbol.binder : text, &binder);
    encoding_module_key(text);
    encoding_decode(text, strlen(text), path);
    encoding_package_of_unit(text, path);
    encoding_package_of_library(text, path);
    source_span_parse(text, &(struct source_span){0});
    path_of_label(text, path);
    path_add_local(path, binder.name, binder_length_without_number(binder.name));
    path_of_binding(binder.name, path);
    path_set_instance(path, binder.instance, SIZE_MAX);
    if (path_top_length(path) > strlen(path) || binder_length_without_unique(text, false) > strlen(text) ||
        binder_method_length(binder.name) > strlen(binder.name))
        abort();
    return 0;
}
