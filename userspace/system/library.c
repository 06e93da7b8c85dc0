#include "userspace/system/library.h"

#include <dlfcn.h>
#include <string.h>

struct error *library_load(const char *file, const char *package, const struct library_symbol *symbols, size_t count)
{
    void *library = dlopen(file, RTLD_NOW), *address = library;
    for (size_t i = 0; address && i < count; i++) {
        address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer, &address, sizeof(address));
    }
    return address ? NULL : error_create(ERROR_FAILURE, "%s; install the package %s", dlerror(), package);
}
