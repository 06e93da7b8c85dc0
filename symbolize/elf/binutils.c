#include "symbolize/elf/binutils.h"

#define PACKAGE "ghcprof" /* bfd.h insists on one */
#include <bfd.h>
#include <libiberty/demangle.h>
#include <sys/stat.h>

enum {
    MAX_MANGLED_CHARS = 4096
};

char *binutils_demangle(const char *symbol)
{
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') || strlen(symbol) > MAX_MANGLED_CHARS)
        return NULL;
    /* Rust's older symbols are valid C++ ones too, so Rust goes first. */
    return bfd_demangle(NULL, symbol, DMGL_RUST) ?: bfd_demangle(NULL, symbol, DMGL_GNU_V3 | DMGL_ANSI);
}

/* libbfd reads the mapped image, as this process may not open files. */
static void *open_image(bfd *file, void *image)
{
    (void)file;
    return image;
}

static file_ptr read_image(bfd *file, void *stream, void *into, file_ptr bytes, file_ptr offset)
{
    (void)file;
    const struct image *image = stream;
    if (offset < 0 || bytes < 0 || (uint64_t)offset > image->length)
        return -1;
    size_t length = MIN((size_t)bytes, image->length - (size_t)offset);
    memcpy(into, image->bytes + offset, length);
    return (file_ptr)length;
}

static int stat_image(bfd *file, void *stream, struct stat *status)
{
    (void)file;
    *status = (struct stat){.st_mode = S_IFREG, .st_size = (off_t)((const struct image *)stream)->length};
    return 0;
}

static void ignore_complaint(const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
}

static void visit_stubs(bfd *file, void (*visit)(void *context, uint64_t address, const char *name), void *context)
{
    long bytes = bfd_get_dynamic_symtab_upper_bound(file);
    if (bytes <= 0)
        return;
    SCOPED_FREE asymbol **symbols = xmalloc((size_t)bytes);
    long symbol_count = bfd_canonicalize_dynamic_symtab(file, symbols);
    SCOPED_FREE asymbol *stubs = NULL;
    long count = symbol_count > 0 ? bfd_get_synthetic_symtab(file, 0, NULL, symbol_count, symbols, &stubs) : 0;
    for (long i = 0; i < count; i++)
        visit(context, bfd_asymbol_value(&stubs[i]), bfd_asymbol_name(&stubs[i]));
}

void binutils_each_plt_stub(const struct image *image, void (*visit)(void *context, uint64_t address, const char *name),
                            void *context)
{
    bfd_init();
    bfd_set_error_handler(ignore_complaint);
    bfd *file = bfd_openr_iovec("image", "elf64-x86-64", open_image, (void *)image, read_image, NULL, stat_image);
    if (!file)
        return;
    if (bfd_check_format(file, bfd_object))
        visit_stubs(file, visit, context);
    bfd_close_all_done(file);
}
