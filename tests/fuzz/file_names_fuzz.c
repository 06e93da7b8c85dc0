/* IPE data, symbols, DWARF, recovered procedures and their names, on any bytes as an ELF file. */
#include "symbolize/names/namer.h"

#include <sys/mman.h>

enum {
    MAX_POINTS = 200
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED_FD int fd = memfd_create("input", MFD_CLOEXEC);
    SCOPED(image_destroy_scoped) struct image *image = NULL;
    if (write(fd, bytes, length) != (ssize_t)length)
        abort();
    SCOPED_ERROR struct error *error = image_open(fd, &image);
    if (error)
        return 0;
    SCOPED(strings_deinit) struct strings strings = {0};
    struct warnings nowhere = {0};
    struct namer *namer = namer_create(image, NULL, "libHSinput-1.0-ghc9.6.6.so", &nowhere);
    uint64_t address = 0;
    for (int i = 0; i < MAX_POINTS && (address = namer_next_point(namer, address, true)); i++) {
        struct name name;
        namer_name(namer, address, &strings, &name);
        namer_ipe_entry(namer, address, &(struct ipe_entry){0});
        if (!*name.function || strchr(name.function, '\033'))
            abort();
    }
    namer_destroy(namer);
    return 0;
}
