#include "userspace/tools/heap/core.h"

#include "base/cursor.h"
#include "base/sort.h"
#include "base/text.h"
#include "userspace/system/units.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <sys/user.h>

enum {
    PAGE_BYTES = 4096,
    MAX_NOTE_BYTES = 256 << 20,
};

struct core_reader {
    struct heap_subject *subject;
    const char *path;
    uint64_t file_bytes;
    paused_threads threads;
};

static const struct memory_range *range_at(const memory_ranges *ranges, uint64_t address)
{
    size_t after = COUNT_AT_MOST(ranges->items, ranges->count, start, address);
    return after && address < ranges->items[after - 1].end ? &ranges->items[after - 1] : NULL;
}

static bool read_at(int fd, uint64_t offset, size_t length, void *into)
{
    return pread(fd, into, length, (off_t)offset) == (ssize_t)length;
}

static bool read_core(void *context, uint64_t address, size_t length, void *into)
{
    const struct heap_subject *subject = context;
    for (size_t done = 0, piece; done < length; done += piece) {
        const struct memory_range *range = range_at(&subject->core_ranges, address + done);
        if (!range || address + done - range->start >= range->resident_bytes)
            return false;
        uint64_t offset = address + done - range->start;
        piece = MIN(length - done, range->resident_bytes - offset);
        if (!read_at(subject->memory_fd, range->core_offset + offset, piece, (uint8_t *)into + done))
            return false;
    }
    return true;
}

/* A core file has no code, but the tables that describe objects lie among it. */
static bool read_core_or_file(void *context, uint64_t address, size_t length, void *into)
{
    const struct space *space = &((const struct heap_subject *)context)->core_process.space;
    size_t after = COUNT_AT_MOST(space->mappings.items, space->mappings.count, start, address);
    const struct mapping *mapping = after ? &space->mappings.items[after - 1] : NULL;
    return read_core(context, address, length, into) ||
           (mapping && mapping->file && address < mapping->end && length <= mapping->end - address &&
            read_at(mapping->file->fd, address - mapping->start + mapping->file_offset, length, into));
}

static struct error *damaged(const struct core_reader *reader)
{
    return error_create(ERROR_DAMAGED,
                        "%s is damaged or cut short; take it again, with room on the disk and 'ulimit -c unlimited'",
                        reader->path);
}

static void add_thread(struct core_reader *reader, struct cursor *note)
{
    struct elf_prstatus status;
    struct user_regs_struct registers;
    if (!CURSOR_READ(note, &status))
        return;
    memcpy(&registers, status.pr_reg, sizeof(registers));
    VEC_PUSH(&reader->threads, paused_thread_of(status.pr_pid, &registers));
    reader->subject->census.ended_in_scheduler |= census_is_scheduler_call((long)registers.orig_rax);
}

/* Another build's tables would make nonsense of every object. A core file has the first page of each ELF file. */
static struct error *add_file(struct core_reader *reader, struct mapping_report *report)
{
    struct heap_subject *subject = reader->subject;
    struct space *space = &subject->core_process.space;
    struct memory_range *range = (struct memory_range *)range_at(&subject->core_ranges, report->start);
    uint8_t dumped[PAGE_BYTES], stored[PAGE_BYTES] = {0};
    struct stat status;
    if (range)
        range->from_file = true;
    bool starts_elf = !report->file_offset && read_core(subject, report->start, PAGE_BYTES, dumped) &&
                      !memcmp(dumped, ELFMAG, SELFMAG);
    bool needed = starts_elf && (!space->mappings.count || !strncmp(basename(report->path), "libHS", 5));
    if (!stat(report->path, &status)) {
        report->device = status.st_dev;
        report->inode = status.st_ino;
    }
    struct mapping mapping = report->inode ? space_mapping_of(space->files, report) : (struct mapping){0};
    bool same =
        mapping.file && pread(mapping.file->fd, stored, PAGE_BYTES, 0) > 0 && !memcmp(dumped, stored, PAGE_BYTES);
    if (memcmp(stored, ELFMAG, SELFMAG) == 0)
        space_add(space, mapping);
    else
        file_table_release(space->files, mapping.file);
    SCOPED_FREE char *shown = text_clean(xstrdup(report->path));
    if (needed && !same)
        return error_create(ERROR_FAILURE, "%s needs %s, which %s; put the file that the program ran from there",
                            reader->path, shown, report->inode ? "has changed" : "cannot be read");
    return NULL;
}

static struct error *add_files(struct core_reader *reader, struct cursor *note)
{
    uint64_t count, page_bytes, entry[3];
    const uint8_t *bytes;
    if (!CURSOR_READ(note, &count) || !CURSOR_READ(note, &page_bytes) || count > SPACE_MAX_MAPPINGS ||
        !cursor_take(note, count * sizeof(entry), &bytes))
        return damaged(reader);
    for (struct cursor entries = cursor_over(bytes, count * sizeof(entry)); CURSOR_READ(&entries, &entry);) {
        struct mapping_report report = {.start = entry[0], .end = entry[1], .file_offset = entry[2] * page_bytes};
        if (!cursor_string(note, &report.path))
            return damaged(reader);
        TRY(add_file(reader, &report));
    }
    return NULL;
}

static struct error *read_notes(struct core_reader *reader, const Elf64_Phdr *header)
{
    struct process *process = &reader->subject->core_process;
    SCOPED_BUFFER struct buffer bytes = {0};
    if (header->p_filesz > MAX_NOTE_BYTES || !read_at(reader->subject->memory_fd, header->p_offset, header->p_filesz,
                                                      buffer_reserve(&bytes, header->p_filesz + 1)))
        return damaged(reader);
    Elf64_Nhdr entry;
    for (struct cursor notes = cursor_over(bytes.bytes, header->p_filesz); CURSOR_READ(&notes, &entry);) {
        const uint8_t *owner, *contents;
        if (!cursor_take(&notes, (entry.n_namesz + 3ULL) & ~3ULL, &owner) ||
            !cursor_take(&notes, (entry.n_descsz + 3ULL) & ~3ULL, &contents))
            return damaged(reader);
        struct cursor note = cursor_over(contents, entry.n_descsz);
        struct elf_prpsinfo info;
        if (entry.n_namesz != sizeof("CORE") || memcmp(owner, "CORE", sizeof("CORE")) != 0)
            continue;
        if (entry.n_type == NT_PRSTATUS) {
            add_thread(reader, &note);
        } else if (entry.n_type == NT_FILE) {
            TRY(add_files(reader, &note));
        } else if (entry.n_type == NT_PRPSINFO && CURSOR_READ(&note, &info)) {
            process->pid = info.pr_pid;
            free(process->name);
            process->name = text_clean(xstrndup(info.pr_fname, sizeof(info.pr_fname)));
        }
    }
    return NULL;
}

static struct error *read_headers(struct core_reader *reader)
{
    struct heap_subject *subject = reader->subject;
    Elf64_Ehdr file;
    if (!read_at(subject->memory_fd, 0, sizeof(file), &file) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_type != ET_CORE || file.e_machine != EM_X86_64 || file.e_phentsize != sizeof(Elf64_Phdr))
        return error_create(
            ERROR_FAILURE,
            "%s is not a core file of x86-64; make one with gcore, or unpack one with 'coredumpctl dump -o FILE'",
            reader->path);
    SCOPED_VEC VEC(Elf64_Phdr) headers = {0};
    VEC_RESIZE(&headers, file.e_phnum);
    if (!read_at(subject->memory_fd, file.e_phoff, headers.count * sizeof(Elf64_Phdr), headers.items))
        return damaged(reader);
    VEC_FOR_EACH (header, &headers) {
        if (header->p_filesz &&
            (header->p_offset > reader->file_bytes || header->p_filesz > reader->file_bytes - header->p_offset))
            return damaged(reader);
        if (header->p_type == PT_LOAD && !((header->p_vaddr | header->p_memsz) >> 47))
            VEC_PUSH(&subject->core_ranges,
                     (struct memory_range){.start = header->p_vaddr,
                                           .end = header->p_vaddr + header->p_memsz,
                                           .resident_bytes = MIN(header->p_filesz, header->p_memsz),
                                           .core_offset = header->p_offset,
                                           .readable = header->p_filesz});
    }
    VEC_SORT_BY_KEY(&subject->core_ranges);
    VEC_FOR_EACH (header, &headers)
        if (header->p_type == PT_NOTE)
            TRY(read_notes(reader, header));
    return NULL;
}

static struct error *copy_heap(struct core_reader *reader, struct heap_copy *copy)
{
    struct heap_subject *subject = reader->subject;
    struct census *census = &subject->census;
    bool ended_in_scheduler = census->ended_in_scheduler;
    TRY(heap_subject_find_runtime(subject, reader->path));
    census->remote.memory = (struct memory_reader){read_core_or_file, subject};
    census->pid = 0;
    census->ended_in_scheduler = ended_in_scheduler;
    enum census_result result = census_take(census);
    if (result == CENSUS_BUSY)
        return error_create(
            ERROR_FAILURE,
            "%s was made while the runtime was collecting or scheduling, when objects may be half moved; take another",
            reader->path);
    if (result == CENSUS_TAKEN) {
        TRY(heap_copy_init(copy, subject, &subject->core_ranges));
        TRY(heap_copy_check_room(copy));
        heap_copy_count_resident(copy, &subject->core_ranges);
        heap_roots_take_running(&copy->roots, census, &reader->threads);
        if (heap_image_copy(&copy->image, census->remote.memory, copy->image.bytes) &&
            heap_roots_take(&copy->roots, census, &copy->image))
            return NULL;
    }
    return error_create(ERROR_FAILURE,
                        "%s holds no whole heap of a running runtime; check that coredump_filter keeps private memory",
                        reader->path);
}

struct error *core_take(struct heap_subject *subject, struct file_table *files, const char *path,
                        struct heap_copy *copy)
{
    *subject = (struct heap_subject){.process = &subject->core_process,
                                     .memory_fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                                     .elsewhere = {read_core, subject}};
    struct stat status;
    if (subject->memory_fd < 0 || fstat(subject->memory_fd, &status))
        return error_from_errno(errno, "cannot read %s", path);
    subject->core_process.name = xstrdup("");
    space_init(&subject->core_process.space, 0, files);
    struct core_reader reader = {.subject = subject, .path = path, .file_bytes = (uint64_t)status.st_size};
    struct error *error = read_headers(&reader) ?: copy_heap(&reader, copy);
    VEC_DEINIT(&reader.threads);
    copy->realtime_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND;
    return error;
}
