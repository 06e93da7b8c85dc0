#include "userspace/heap/roots.h"

enum {
    WORD = 8,
    /* The runtime starts by making stable pointers to more than this many static closures. */
    LEADING_STATIC_CLOSURES = 8,
    MAX_STABLE_POINTERS = 1 << 28,
    MAX_TABLE_VARIABLES = 64,
    SEARCHED_C_STACK_WORDS = 256,
};

void heap_roots_deinit(struct heap_roots *roots)
{
    VEC_DEINIT(&roots->threads);
    VEC_DEINIT(&roots->stable_pointers);
    VEC_DEINIT(&roots->weak_lists);
    VEC_DEINIT(&roots->running);
    VEC_DEINIT(&roots->table_variables);
}

static bool is_in_chunk(const struct running_thread *thread, uint64_t word)
{
    return word > thread->chunk + RTS_STACK_WORDS && word < thread->chunk_end && word % WORD == 0;
}

static void take_registers(struct running_thread *thread, const struct user_registers *r)
{
    const uint64_t words[ROOTS_REGISTERS] = {r->rbx, r->r14, r->rsi, r->rdi, r->r8, r->r9,
                                             r->rax, r->rcx, r->rdx, r->r10, r->r11};
    memcpy(thread->registers, words, sizeof(words));
}

/* C code keeps Sp in its register or has saved it on its own stack. The lowest such word loses no frame. */
static void guess_sp(struct remote *remote, const paused_threads *paused, struct running_thread *thread)
{
    uint64_t lowest = UINT64_MAX;
    VEC_FOR_EACH (host, paused) {
        uint64_t word = host->registers.rbp;
        for (size_t i = 0; i < SEARCHED_C_STACK_WORDS; i++) {
            if (is_in_chunk(thread, word) && word < lowest && word >= thread->chunk + RTS_STACK_RESERVED_BYTES) {
                lowest = word;
                take_registers(thread, &host->registers);
            }
            if (!remote_word(remote, host->registers.rsp + i * WORD, &word))
                break;
        }
    }
    thread->sp = lowest == UINT64_MAX ? thread->sp : lowest;
}

bool heap_roots_take_running(struct heap_roots *roots, struct census *census, const paused_threads *paused)
{
    struct remote *remote = &census->remote;
    bool exact = true;
    roots->running.count = 0;
    VEC_FOR_EACH (capability, &census->capabilities) {
        struct running_thread thread = {0};
        struct closure chunk;
        uint64_t tso;
        if (!remote_word(remote, *capability + RTS_CAP_CURRENT_TSO, &tso) || !tso ||
            !remote_word(remote, tso + remote->layout.tso_stackobj, &thread.chunk) ||
            !closure_read(remote, thread.chunk, &chunk) ||
            !remote_word(remote, thread.chunk + remote->layout.header_bytes + RTS_STACK_SP, &thread.sp))
            continue;
        thread.chunk_end = thread.chunk + chunk.bytes;
        VEC_FOR_EACH (host, paused) {
            const struct user_registers *registers = &host->registers;
            if (registers->r13 == *capability + RTS_CAP_TO_BASEREG && is_in_chunk(&thread, registers->rbp)) {
                thread.sp = registers->rbp;
                thread.rip = registers->rip;
                take_registers(&thread, registers);
            }
        }
        if (!thread.rip)
            guess_sp(remote, paused, &thread);
        exact &= thread.rip != 0;
        VEC_PUSH(&roots->running, thread);
    }
    return exact;
}

static bool is_static_data(const struct heap_image *image, uint64_t address)
{
    const struct image_region *region = heap_image_region(image, address);
    return region && region->changes;
}

static bool starts_like_table(const struct heap_image *image, struct memory_reader memory, uint64_t table)
{
    uint64_t entries[LEADING_STATIC_CLOSURES];
    if (table % WORD || table < RTS_BLOCK_BYTES || table >> 47 || heap_image_spans(image, table) ||
        heap_image_region(image, table) || !memory_reader_read(memory, table, sizeof(entries), entries))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(entries); i++)
        if (!is_static_data(image, entries[i]))
            return false;
    return true;
}

/*
 * Nothing that can be found says how long the table is. It doubles, and each entry is an object or a link among the
 * free entries, so it ends where the next half is no such thing. malloc's own words come first there.
 */
static void read_table(const struct heap_image *image, struct memory_reader memory, uint64_t table, word_list *entries)
{
    entries->count = 0;
    for (size_t count = RTS_FIRST_STABLE_POINTERS; count <= MAX_STABLE_POINTERS; count *= 2) {
        size_t known = entries->count, odd = 0;
        for (size_t at = known; at < count; at += RTS_FIRST_STABLE_POINTERS) {
            size_t piece = MIN(count - at, MAX(at - known, (size_t)RTS_FIRST_STABLE_POINTERS));
            VEC_RESERVE(entries, at + piece);
            if (!memory_reader_read(memory, table + at * WORD, piece * WORD, entries->items + at))
                return;
            for (size_t i = at; i < at + piece; i++) {
                uint64_t entry = entries->items[i];
                if (!heap_image_spans(image, entry) && entry - table >= count * WORD && !is_static_data(image, entry) &&
                    (++odd > (i - known) / 8 + 1 || (entry && i < known + 2)))
                    return;
            }
            at += piece - RTS_FIRST_STABLE_POINTERS;
        }
        entries->count = count;
    }
}

void heap_roots_find_table(struct heap_roots *roots, const struct census *census, const struct heap_image *image)
{
    SCOPED(remote_deinit) struct remote copy = heap_image_remote(image);
    roots->table_variables.count = 0;
    for (uint64_t at = census->variables_start, table; at < census->variables_end; at += WORD)
        if (roots->table_variables.count < MAX_TABLE_VARIABLES && remote_word(&copy, at, &table) &&
            starts_like_table(image, census->remote.memory, table))
            VEC_PUSH(&roots->table_variables, at);
}

/* The tables that it has outgrown are still pointed to for a while, and are shorter. */
static bool take_stable_pointers(struct heap_roots *roots, const struct heap_image *image, struct memory_reader memory)
{
    SCOPED(remote_deinit) struct remote copy = heap_image_remote(image);
    uint64_t table;
    SCOPED_VEC word_list entries = {0};
    size_t longest = 0;
    VEC_FOR_EACH (variable, &roots->table_variables) {
        if (!remote_word(&copy, *variable, &table) || !starts_like_table(image, memory, table))
            continue;
        read_table(image, memory, table, &entries);
        if (entries.count <= longest)
            continue;
        longest = entries.count;
        roots->stable_pointers.count = 0;
        VEC_FOR_EACH (entry, &entries)
            if (*entry && *entry - table >= longest * WORD)
                VEC_PUSH(&roots->stable_pointers, *entry);
    }
    return longest;
}

bool heap_roots_take(struct heap_roots *roots, struct census *census, const struct heap_image *image)
{
    struct remote *remote = &census->remote;
    uint64_t word;
    roots->threads.count = roots->weak_lists.count = 0;
    roots->variables_start = census->variables_start;
    roots->variables_end = census->variables_end;
    for (size_t i = 0, count = census_count(census); i < count; i++)
        VEC_PUSH(&roots->threads, census_entry(census, i).address);
    for (size_t i = 0; i < census->generation_count; i++)
        if (remote_word(remote, census->generations[i].address + RTS_GENERATION_WEAKS, &word))
            VEC_PUSH(&roots->weak_lists, word);
    VEC_FOR_EACH (capability, &census->capabilities)
        for (size_t at = 0; at < RTS_CAP_PRIVATE_BYTES; at += WORD)
            if (remote_word(remote, *capability + RTS_CAP_NUMBER + at, &word) && heap_image_kind(image, word))
                VEC_PUSH(&roots->weak_lists, word);
    if (take_stable_pointers(roots, image, remote->memory))
        return true;
    heap_roots_find_table(roots, census, image);
    return take_stable_pointers(roots, image, remote->memory);
}
