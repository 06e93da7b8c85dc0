/* What libbpf's headers and the kernel give the code in bpf/, for compiling that code into ghcprof. */
#pragma once

#include "bpf/kernel.h"

#include <string.h>
#include <sys/cdefs.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the names and forms are libbpf's */
#define SEC(name)
#define __noinline static __attribute__((unused))
#define __uint(name, value) int(*name)[value]
#define __type(name, type) __typeof__(type) *name
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

#define FOLLOW_1(from, a) ((from)->a)
#define FOLLOW_2(from, a, b) ((from)->a->b)
#define FOLLOW_CHOOSE(a, b, chosen, ...) chosen
#define BPF_CORE_READ(from, ...) FOLLOW_CHOOSE(__VA_ARGS__, FOLLOW_2, FOLLOW_1, )(from, __VA_ARGS__)
#define BPF_CORE_READ_BITFIELD FOLLOW_1
#define bpf_core_field_offset(field) 0
#define bpf_core_read bpf_probe_read_kernel

/* The thread that is stopped stands in for the current task. */
static const struct task_struct *bpf_get_current_task_btf(void);
#define bpf_get_current_task() ((__u64)bpf_get_current_task_btf())
#define bpf_get_smp_processor_id() 0
static long bpf_get_current_comm(char *into, __u32 bytes);
static __u64 bpf_ktime_get_ns(void);

static long bpf_probe_read_user(void *into, __u32 bytes, const void *address);
static long bpf_probe_read_user_str(char *into, __u32 bytes, const void *address);
/* Only PID namespaces and borrowed capabilities need the kernel's own memory, and the settings ask for neither. */
#define bpf_probe_read_kernel(into, bytes, address) ((void)(address), memset(into, 0, bytes), -1)

/* The key is always that of the current task, so it is not looked at. */
static void *bpf_map_lookup_elem(const void *map, const void *key);
static void set_map_value(const void *map, const void *value, size_t bytes, __u64 flags);
#define bpf_map_update_elem(map, key, value, flags) set_map_value(map, value, sizeof(*(value)), flags)

#define bpf_ringbuf_query(ring, what) 0
static long bpf_ringbuf_output(const void *ring, const void *record, __u64 bytes, __u64 flags);
static void *bpf_ringbuf_reserve(const void *ring, __u64 bytes, __u64 flags);
static void bpf_ringbuf_submit(const void *record, __u64 flags);
