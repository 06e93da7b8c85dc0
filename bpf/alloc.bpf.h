/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The programs of -e alloc and --count, which are loaded only for those. Each sample's weight is what its capability
 * allocated since the previous one, by the runtime's own count, so the weights add up to the true total.
 */
#pragma once

#include "bpf/alloc_protocol.h"
#include "bpf/sample.bpf.h"

enum {
    /* What a capability allocated before it was first seen goes to its first sample, up to one usual nursery. */
    FIRST_SAMPLE_MAX_BYTES = 4 << 20,
    SMALLEST_NURSERY_BYTES = 8192,
    HOLDER_WAKE_NS = 1000000, /* a change of thread wakes userspace no more often */
    LARGE_PROBES_A_WAKE = 1024,
};

struct alloc_control alloc_control;
static const struct process_account no_account;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, ALLOC_MAX_PROCESSES);
    __type(key, struct process_key);
    __type(value, struct process_account);
} process_accounts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 8 * ALLOC_MAX_PROCESSES);
    __type(key, struct capability_key);
    __type(value, struct capability_account);
} capability_accounts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, ALLOC_MAX_PROCESSES);
    __type(key, struct capability_key);
    __type(value, struct alloc_order);
} alloc_orders SEC(".maps");

/* The capability that each OS thread last held, as the registers do not say in C code. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u64);
    __type(value, __u64);
} held_capabilities SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} alloc_notices SEC(".maps");

static __always_inline struct process_account *process_account_of(const struct task_struct *task)
{
    if (alloc_control.stopped)
        return NULL;
    struct process_key key = process_key_of(task);
    struct process_account *account = bpf_map_lookup_elem(&process_accounts, &key);
    if (account)
        return account;
    bpf_map_update_elem(&process_accounts, &key, &no_account, BPF_NOEXIST);
    account = bpf_map_lookup_elem(&process_accounts, &key);
    if (account)
        account->pid = pid_of(task);
    return account;
}

/* Anywhere from half to one and a half times `mean`, so that no loop keeps step with the samples. */
static __always_inline __u64 jittered(__u64 mean)
{
    return mean / 2 + bpf_get_prandom_u32() % (mean + 1);
}

/* The capability's account with its total brought up to date, or NULL if it has none. */
static __always_inline struct capability_account *current_account(__u64 capability)
{
    if (alloc_control.stopped)
        return NULL;
    struct capability_key key = {process_key_of(bpf_get_current_task_btf()), capability};
    struct capability_account *account = bpf_map_lookup_elem(&capability_accounts, &key);
    __u64 words;
    if (account && read_user(&words, sizeof(words), capability + account->total_offset) &&
        words * 8 >= account->baseline + account->total)
        account->total = words * 8 - account->baseline;
    return account;
}

__noinline int open_account(__u64 capability, __u32 total_offset)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct capability_key key = {process_key_of(task), capability};
    struct capability_account account = {.total_offset = total_offset};
    struct process_account *process = process_account_of(task);
    if (!process || !read_user(&account.total, sizeof(account.total), capability + total_offset))
        return false;
    account.total *= 8;
    /* A forked child's counter holds its parent's bytes. Its own up to now reach userspace through send_totals. */
    if ((task->group_leader->flags & PF_FORKNOEXEC) ||
        (key.process.start_ns < alloc_control.start_ns && process->pid != alloc_control.command_pid)) {
        account.baseline = account.total;
        account.total = 0;
    }
    account.accounted = account.total - MIN(account.total, FIRST_SAMPLE_MAX_BYTES);
    if (bpf_map_update_elem(&capability_accounts, &key, &account, BPF_NOEXIST))
        return false;
    __u32 index = __sync_fetch_and_add(&process->capability_count, 1);
    process->capabilities[index % ALLOC_MAX_CAPABILITIES] = capability;
    remember_capability(capability);
    if (!index)
        send_totals(bpf_get_current_task(), process->collections);
    return true;
}

static __always_inline struct capability_account *probed_account(struct pt_regs *context, __u64 capability)
{
    struct capability_account *account = current_account(capability);
    if (account)
        return account;
    open_account(capability, (__u16)bpf_get_attach_cookie(context));
    return current_account(capability);
}

static __always_inline const struct alloc_order *order_of(__u64 capability)
{
    struct capability_key key = {process_key_of(bpf_get_current_task_btf()), capability};
    return bpf_map_lookup_elem(&alloc_orders, &key);
}

static __always_inline __u64 unsampled_bytes(const struct capability_account *account, const struct alloc_order *order)
{
    __u64 small = alloc_small_bytes(account, order);
    return small > account->accounted ? small - account->accounted : 0;
}

__noinline int notify(__u64 capability, __u64 watched_address, __u32 urgent)
{
    if (!alloc_control.watching)
        return 0;
    const struct task_struct *task = bpf_get_current_task_btf();
    struct alloc_notice notice = {.capability = {process_key_of(task), capability},
                                  .thread_pointer = task->thread.fsbase,
                                  .watched_address = watched_address,
                                  .nursery = user_word(capability + RTS_CAP_NURSERY),
                                  .pid = pid_of(task),
                                  .tid = settings.pid_namespace ? visible_pid((__u64)BPF_CORE_READ(task, thread_pid))
                                                                : task->pid,
                                  .urgent = urgent};
    return bpf_ringbuf_output(&alloc_notices, &notice, sizeof(notice), urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void remember_holder(__u64 capability)
{
    __u64 thread = bpf_get_current_pid_tgid(), *held = bpf_map_lookup_elem(&held_capabilities, &thread);
    if (held)
        *held = capability;
    else
        bpf_map_update_elem(&held_capabilities, &thread, &capability, BPF_ANY);
}

/* Whether userspace should hear at once that this thread has the capability. */
static __always_inline bool is_new_holder(struct capability_account *account, __u64 capability)
{
    __u64 thread = bpf_get_current_pid_tgid();
    remember_holder(capability);
    if (account->holder == thread || bpf_ktime_get_ns() - account->woken_ns < HOLDER_WAKE_NS)
        return false;
    account->holder = thread;
    account->woken_ns = bpf_ktime_get_ns();
    return true;
}

/* With the probes withdrawn, only ticks tell of a capability's new thread. */
__noinline int note_holder(__u64 capability)
{
    struct capability_account *account = alloc_control.watching ? current_account(capability) : NULL;
    if (account && is_new_holder(account, capability))
        notify(capability, 0, true);
    return 0;
}

/* Any watchpoint makes `rep movs` and `rep stos`, and so memcpy and memset, many times slower on some processors. */
__noinline int note_string_instruction(__u64 rip)
{
    __u8 code[3] = {0};
    if ((__s64)rip < 0)
        bpf_probe_read_kernel(code, sizeof(code), (const void *)rip);
    else
        read_user(code, sizeof(code), rip);
    __u8 operation = (code[1] == 0x48 ? code[2] : code[1]) & ~1;
    if (code[0] != 0xf3 || (operation != 0xa4 && operation != 0xaa))
        return 0;
    __u64 thread = bpf_get_current_pid_tgid();
    const __u64 *held = bpf_map_lookup_elem(&held_capabilities, &thread);
    __u64 capability = held ? *held : 0;
    struct capability_account *account = current_account(capability);
    const struct alloc_order *order = order_of(capability);
    if (account && order && order->watched_until) {
        account->string_ns += settings.period_ns;
        notify(capability, 0, true);
    }
    return 0;
}

/* Starts a sample that stands for all the small objects since the previous one. */
static __always_inline struct scratch *begin_small_sample(enum record_source source, struct capability_account *account,
                                                          const struct alloc_order *order,
                                                          const struct pt_regs *registers)
{
    __u64 bytes = unsampled_bytes(account, order);
    struct scratch *scratch = bytes ? sample_begin(source, bytes) : NULL;
    if (!scratch)
        return NULL;
    take_registers(&scratch->header.registers, registers);
    account->accounted += bytes;
    account->probe_due = jittered(order ? order->probe_bytes : alloc_control.probe_bytes);
    account->sampled = true;
    return scratch;
}

/* Whether this is the write that fills in a new object, and neither the collector's nor a later update. */
static __always_inline bool is_first_write(struct capability_account *account, __u64 address, __u64 hp, __u64 block)
{
    if (address > hp || hp - user_word(block) >= RTS_BLOCK_BYTES || (address ^ hp) >= RTS_BLOCK_BYTES)
        return false;
    __u64 small = account->total - account->large;
    if (address == account->last_word && small - account->total_at_last_word < SMALLEST_NURSERY_BYTES)
        return false;
    account->last_word = address;
    account->total_at_last_word = small;
    return true;
}

SEC("?perf_event")
int on_watched_write(struct bpf_perf_event_data *context)
{
    __u64 thread = bpf_get_current_pid_tgid(), address = context->addr;
    const __u64 *held = bpf_map_lookup_elem(&held_capabilities, &thread);
    __u64 capability = context->regs.r13 - RTS_CAP_TO_BASEREG;
    struct capability_account *account = current_account(capability);
    if (!account && held)
        account = current_account(capability = *held);
    if (!account)
        return 0;
    const struct alloc_order *order = order_of(capability);
    if (order && alloc_small_bytes(account, order) < order->watched_from)
        return 0;
    /*
     * A word that was skipped, as a thunk's second is, gets written on a later lap of the nursery. That is no random
     * sample: in a regular loop, the code that writes it is always the same.
     */
    bool overdue = order && order->watched_until && alloc_small_bytes(account, order) > order->watched_until;
    __u64 block = user_word(capability + RTS_CAP_CURRENT_NURSERY);
    /* The runtime points a block back at the current one when it takes the block between them for itself. */
    bool is_descriptor = address % RTS_MEGABLOCK_BYTES < RTS_DESCRIPTOR_TABLE_BYTES;
    bool counts =
        is_descriptor ? user_word(address) == block : is_first_write(account, address, context->regs.r12, block);
    struct scratch *scratch =
        counts && !overdue ? begin_small_sample(SOURCE_WATCH, account, order, &context->regs) : NULL;
    if (scratch) {
        __u64 bytes = is_descriptor ? 0 : MIN(address % RTS_BLOCK_BYTES + 8, ALLOC_HEAP_COPY_BYTES);
        copy_section(slot_of(SOURCE_WATCH), SECTION_ALLOCATION, is_descriptor ? ALLOCATION_SMALL : ALLOCATION_WORD,
                     address + 8 - bytes, bytes);
        sample_end(SOURCE_WATCH);
    }
    notify(capability, address, true);
    return 0;
}

static __always_inline void sample_heap_check(struct pt_regs *context, struct capability_account *account,
                                              const struct alloc_order *order)
{
    __u64 capability = context->r13 - RTS_CAP_TO_BASEREG, bytes = unsampled_bytes(account, order);
    if (!bytes || (account->sampled && bytes < account->probe_due))
        return;
    __u64 wanted = user_word(capability + RTS_CAP_HP_ALLOC);
    /* Without a heap check, a primop found the nursery used up; or the large objects' limit, which says nothing. */
    if (!wanted && user_word(user_word(capability + RTS_CAP_CURRENT_NURSERY) + RTS_DESCRIPTOR_LINK))
        return;
    struct scratch *scratch = begin_small_sample(SOURCE_PROBE, account, order, context);
    if (!scratch)
        return;
    struct section_header *section = (void *)(&scratch->header + 1);
    struct failed_heap_check *check = (void *)(section + 1);
    check->bytes = wanted;
    if (!read_user(check->stack, sizeof(check->stack), context->rbp))
        read_user(check->stack, 3 * sizeof(__u64), context->rbp);
    check->closure_info =
        user_word((has_type(check->stack[0], CLOSURE_RET_FUN) ? check->stack[2] : check->stack[1]) & ~7ULL);
    section_commit(scratch, section, SECTION_ALLOCATION, wanted ? ALLOCATION_HEAP_CHECK : ALLOCATION_SMALL, 0,
                   sizeof(*check));
    sample_end(SOURCE_PROBE);
}

/* Every capability that runs Haskell code passes here for each collection and each time slice. */
static __always_inline int see_leave(struct pt_regs *context)
{
    __u64 capability = context->r13 - RTS_CAP_TO_BASEREG;
    struct capability_account *account = probed_account(context, capability);
    if (!account)
        return 0;
    account->leaves++;
    const struct alloc_order *order = order_of(capability);
    if (user_word(capability + RTS_CAP_RET) == RTS_RET_HEAP_OVERFLOW)
        sample_heap_check(context, account, order);
    bool urgent = is_new_holder(account, capability);
    if (order && account->woken_for != order->wake_at && alloc_small_bytes(account, order) >= order->wake_at) {
        account->woken_for = order->wake_at;
        urgent = true;
    }
    notify(capability, 0, urgent);
    return 0;
}

/* Only for dense sampling on a machine without watchpoints. */
SEC("?uprobe")
int on_next_block(struct pt_regs *context)
{
    struct capability_account *account = probed_account(context, context->r13 - RTS_CAP_TO_BASEREG);
    if (account)
        sample_heap_check(context, account, NULL);
    return 0;
}

/* 0 for more than the heap's whole address space, which the runtime refuses. */
static __always_inline __u64 large_object_bytes(__u64 words)
{
    return words < 1ULL << 37 ? words * 8 : 0;
}

static __always_inline void sample_large(const struct pt_regs *registers, struct capability_account *account,
                                         __u64 bytes, __u64 interval)
{
    __u64 weight = large_pool_add(&account->large_pool, bytes, interval, bpf_get_prandom_u32());
    struct scratch *scratch = weight ? sample_begin(SOURCE_PROBE, weight) : NULL;
    if (!scratch)
        return;
    account->large_samples++;
    take_registers(&scratch->header.registers, registers);
    add_section(scratch, SECTION_ALLOCATION, ALLOCATION_LARGE, 0, scratch, 0);
    sample_end(SOURCE_PROBE);
}

static __always_inline int see_large_object(struct pt_regs *context)
{
    __u64 capability = context->rdi, bytes = large_object_bytes(context->rsi);
    struct capability_account *account = bytes ? probed_account(context, capability) : NULL;
    const struct alloc_order *order = order_of(capability);
    if (!account || (order && order->windowed))
        return 0;
    account->large += bytes;
    account->large_site = context->rip;
    sample_large(context, account, bytes, order ? order->large_interval : alloc_control.interval_bytes);
    if (++account->large_probes % LARGE_PROBES_A_WAKE == 0)
        notify(capability, 0, true);
    return 0;
}

/* A breakpoint in that probe's place, for the length of a window. It returns 1, so that the kernel counts the hit. */
SEC("?perf_event")
int on_watched_large_object(struct bpf_perf_event_data *context)
{
    __u64 capability = context->regs.rdi, bytes = large_object_bytes(context->regs.rsi);
    struct capability_account *account = current_account(capability);
    const struct alloc_order *order = order_of(capability);
    if (!account || !order || !order->windowed)
        return 1;
    __u64 left = order->window_end > account->total ? order->window_end - account->total : 0;
    __u64 extra = MIN(bytes, left) * order->extra_per_256 / 256;
    account->large += bytes;
    account->large_extra += extra;
    account->after_large = account->total + bytes;
    sample_large(&context->regs, account, bytes + extra, order->large_interval);
    bool ends = ++account->large_hits >= order->last_hit || (order->window_end && bytes >= left);
    if (ends && account->woken_for != order->window_end) {
        account->woken_for = order->window_end;
        notify(capability, 0, true);
    }
    return 1;
}

static __always_inline int see_collection_start(__attribute__((unused)) struct pt_regs *context)
{
    struct process_account *process = process_account_of(bpf_get_current_task_btf());
    if (process)
        process->collection_start_ns = bpf_ktime_get_ns();
    return 0;
}

__noinline int update_total(__u64 capability)
{
    return current_account(capability) != NULL;
}

/* A collection brings the runtime's totals up to date, and a program ends with one. */
static __always_inline int see_collection_end(struct pt_regs *context)
{
    struct process_account *process = process_account_of(bpf_get_current_task_btf());
    if (!process)
        return 0;
    /* A collection whose end went unseen would seem to have lasted until that probe came back. */
    if (process->collection_start_ns > alloc_control.returned_ns) {
        __u64 pause_ns = bpf_ktime_get_ns() - process->collection_start_ns;
        process->collection_start_ns = 0;
        process->collections++;
        process->pause_ns += pause_ns;
        process->longest_pause_ns = MAX(process->longest_pause_ns, pause_ns);
    }
    __s64 distance = (__s64)bpf_get_attach_cookie(context) >> 16;
    if (distance)
        probed_account(context, context->rip + distance);
    for (__u32 i = 0; i < ALLOC_MAX_CAPABILITIES && i < process->capability_count; i++)
        update_total(process->capabilities[i]);
    return 0;
}

/* A program is loaded for one kind of link, and these may get either: see probe_link.c. */
#define WITH_EITHER_LINK(event)                                                                                        \
    SEC("?uprobe") int on_##event(struct pt_regs *context)                                                             \
    {                                                                                                                  \
        return see_##event(context);                                                                                   \
    }                                                                                                                  \
    SEC("?uprobe") int on_##event##_prompt(struct pt_regs *context)                                                    \
    {                                                                                                                  \
        return see_##event(context);                                                                                   \
    }
WITH_EITHER_LINK(leave)
WITH_EITHER_LINK(large_object)
WITH_EITHER_LINK(collection_start)
WITH_EITHER_LINK(collection_end)

SEC("?uprobe")
int on_counted_entry(struct pt_regs *context)
{
    struct process_account *process = process_account_of(bpf_get_current_task_btf());
    if (process)
        __sync_fetch_and_add(&process->entries[bpf_get_attach_cookie(context) % ALLOC_MAX_COUNTED], 1);
    return 0;
}
