/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The few kernel fields that the programs read. Their offsets are relocated when the programs load. */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <stdbool.h>

/* The ptrace sampler compiles sample.bpf.h into ghcprof itself, and has its own stand-ins for these. */
#ifdef __bpf__
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))
#define SET_AT_LOAD const volatile
#else
#define RELOCATED
#define SET_AT_LOAD static
#endif

enum {
    PF_EXITING = 0x4,
    PF_FORKNOEXEC = 0x40,
    PF_KTHREAD = 0x00200000,
    MAX_PID_LEVELS = 32,
    PAGE_BYTES = 4096
};

struct ns_common {
    unsigned int inum;
} RELOCATED;

struct pid_namespace {
    struct ns_common ns;
} RELOCATED;

/* Not relocated: it is read whole, and has had these two fields since 4.15. */
struct pid_number {
    int nr;
    struct pid_namespace *ns;
};

struct upid {
    int nr;
} RELOCATED;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} RELOCATED;

struct user_namespace {
    int level;
} RELOCATED;

struct cred {
    struct {
        __u32 val;
    } RELOCATED uid, gid, suid, sgid, euid, egid;
    struct {
        __u64 bits; /* its inner form has changed, but not its size */
    } cap_permitted;
    struct user_namespace *user_ns;
} RELOCATED;

struct mm_struct {
    unsigned long start_stack, start_data, end_data, total_vm, hiwater_rss;
} RELOCATED;

enum {
    MM_FILEPAGES = 0,
    MM_ANONPAGES = 1,
    MM_SHMEMPAGES = 3,
    MM_COUNTERS = 4
};

struct percpu_counter {
    long long count;
} RELOCATED;

struct mm_struct___since_6_2 {
    struct percpu_counter rss_stat[MM_COUNTERS];
} RELOCATED;

typedef struct {
    long long counter;
} RELOCATED atomic64_t;

struct mm_rss_stat {
    atomic64_t count[MM_COUNTERS];
} RELOCATED;

struct mm_struct___before_6_2 {
    struct mm_rss_stat rss_stat;
} RELOCATED;

struct thread_struct {
    unsigned long fsbase;
} RELOCATED;

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
} RELOCATED;

struct hrtimer {
    __s64 _softexpires; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
} RELOCATED;

struct hw_perf_event {
    struct hrtimer hrtimer;
} RELOCATED;

struct perf_event {
    struct hw_perf_event hw;
} RELOCATED;

/* What a perf_event program's context really points at. */
struct bpf_perf_event_data_kern {
    struct perf_event *event;
} RELOCATED;

struct task_struct {
    unsigned int flags;
    unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
    unsigned int in_execve : 1;
    int pid, tgid;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    const struct cred *real_cred;
    __u64 start_time;
    __u64 self_exec_id;
    struct thread_struct thread;
} RELOCATED;
