// Where a walk starts: at the sampled thread in production, at the host's choice in replay.

#pragma once

#include "step.h"

#define MAX_PID_NAMESPACE_LEVELS 33
#define MAX_CGROUP_LEVELS 64

// From the kernel's <linux/sched.h>.
#define TASK_DEAD 0x80
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000

struct pid_namespace {
    struct {
        uint32_t inum;
    } KERNEL_STRUCT ns;
} KERNEL_STRUCT;

struct upid {
    int32_t nr;
    struct pid_namespace *ns;
};

struct pid {
    uint32_t level;
    struct upid numbers[1];
} KERNEL_STRUCT;

struct mm_struct {
    uint64_t start_stack;
    uint64_t exec_vm;
} KERNEL_STRUCT;

// A native build has no relocations, so members are where the emulator's fixed layout has them.
// That puts others between those of `thread`.
struct task_struct {
    struct mm_struct *mm;
    union {
        struct thread_struct thread;
        struct {
            uint64_t start_of_thread;
            uint32_t __state; // 0 if it can run.
            struct task_struct *group_leader;
            struct pid *thread_pid;
            uint64_t others[4];
            uint32_t flags;
        } KERNEL_STRUCT;
    } KERNEL_STRUCT;
} KERNEL_STRUCT;

#define READ_KERNEL(to, from) (bpf_probe_read_kernel(&(to), sizeof(to), (from)) == 0)

// A task has a number in its own pid namespace and in each one above. Gives the host's, or 0.
INLINE uint32_t number_for_host(const struct pid *pid)
{
    uint32_t deepest = 0;
    if (!READ_KERNEL(deepest, &pid->level))
        return 0;
    const struct upid *numbers = (const void *)&pid->numbers;
    for (uint32_t level = 1; level <= deepest && level < MAX_PID_NAMESPACE_LEVELS; level++) {
        struct upid number;
        uint32_t inode = 0;
        if (READ_KERNEL(number, numbers + level) && READ_KERNEL(inode, &number.ns->ns.inum) &&
            inode == config.pid_namespace)
            return (uint32_t)number.nr;
    }
    return 0;
}

INLINE void identify(struct walk *walk, const struct task_struct *task)
{
    if (config.pid_namespace) {
        walk->trace.pid = number_for_host(task->group_leader->thread_pid);
        walk->trace.tid = number_for_host(task->thread_pid);
    } else {
        const uint64_t pid_and_tid = bpf_get_current_pid_tgid();
        walk->trace.pid = (uint32_t)(pid_and_tid >> 32);
        walk->trace.tid = (uint32_t)pid_and_tid;
    }
}

// perf's own filter needs its controller, which a bare or a hybrid hierarchy lacks. A host in a
// cgroup namespace cannot know how deep its cgroup is, so each level is tried.
INLINE bool is_in_cgroup(void)
{
    for (int level = 0; level < MAX_CGROUP_LEVELS; level++) {
        const uint64_t id = bpf_get_current_ancestor_cgroup_id(level);
        if (id == 0 || id == config.cgroup)
            return id != 0;
    }
    return false;
}

INLINE enum end start_from_replay(struct walk *walk)
{
    const struct replay *input = array_element(&replay, 0);
    REQUIRE(input, END_CORRUPT_TABLE);
    walk->trace.pid = input->start.pid;
    walk->trace.tid = input->start.tid;
    walk->tls_base = input->start.tls_base;
    walk->pac_mask = input->start.pac_mask;
    walk->registers = input->start.registers;
    walk->programs_done = (uint32_t)input->programs_done;
    return END_NONE;
}

// The kernel's frames are the whole stack of its own threads, of the workers that it runs in a
// process, and of a thread that has let go of its memory on the way out.
INLINE bool has_user_stack(const struct task_struct *task)
{
    return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER));
}

// A perf context starts with the registers at the sample. If that landed in the kernel, the user
// registers are the ones saved on the way in.
INLINE enum end start_from_sample(struct walk *walk, const volatile uint64_t *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    identify(walk, task);
    if (!has_user_stack(task))
        return END_COMPLETE;

    // The window is free until the first read. The verifier allows only constant offsets into a
    // context, hence the unrolling.
    uint64_t *pt_regs = walk->window;
#pragma GCC unroll 64
    for (uint32_t i = 0; i < PT_REGS_WORDS; i++)
        pt_regs[i] = context[i];
    if (!in_user64_mode(pt_regs)) {
        // execve sets the first stack pointer well after it has replaced the memory.
        if (!task->mm->start_stack)
            return END_COMPLETE;
        if (bpf_probe_read_kernel(pt_regs, PT_REGS_WORDS * sizeof *pt_regs,
                                  (const void *)bpf_task_pt_regs(task)) != 0 ||
            !in_user64_mode(pt_regs))
            return END_NO_USER_STATE;
    }

#define COPY(name, number, word, sigcontext_word) walk->registers.value[number] = pt_regs[word];
    REGISTERS(COPY)
#undef COPY
    const uint64_t vg = thread_vg(&task->thread);
    walk->registers.value[REGISTER_VG] = vg;
    walk->registers.known = ALL_REGISTERS | (vg ? bit(REGISTER_VG) : 0);
    walk->registers.spilled = 0;
    walk->tls_base = thread_tls_base(&task->thread);
    walk->pac_mask = config.pac_mask;
    bpf_probe_read_kernel(&walk->trace.code_pages, sizeof(uint64_t), &task->mm->exec_vm);
    return END_NONE;
}

// glibc and musl put a thread's control block at the top of its stack, except for the first thread.
INLINE uint64_t top_of_own_stack(const struct walk *walk)
{
    if (walk->trace.tid != walk->trace.pid)
        return walk->tls_base;
    const struct task_struct *task = bpf_get_current_task_btf();
    uint64_t top = 0;
    return READ_KERNEL(top, &task->mm->start_stack) ? top : 0;
}

// Whether to walk at this tick of the clock. One in each period is chosen, so the rate is exact. It
// is chosen at random, so nothing that a program repeats can keep in step with it.
INLINE bool is_chosen_tick(void)
{
    struct walk *walk = array_element(&walks, 0);
    struct counters *totals = array_element(&counters, 0);
    REQUIRE(walk, false);
    REQUIRE(totals, false);
    ATOMIC_ADD(&totals->ticks, 1);
    if (walk->ticks_left == 0) {
        walk->ticks_left = config.ticks_a_sample;
        walk->chosen_tick = bpf_get_prandom_u32() % walk->ticks_left;
    }
    return --walk->ticks_left == walk->chosen_tick;
}

INLINE void reset(struct walk *walk)
{
    const uint64_t *current = array_element(&revision, 0);
    walk->trace.revision = current ? (uint32_t)*current : 0;
    walk->exact = true;
    if (HAS_VG)
        walk->sigcontext = 0;
    walk->trace.type = RECORD_TRACE;
    walk->trace.frame_count = 0;
    walk->trace.kernel_count = 0;
    __builtin_memset(walk->counts, 0, sizeof walk->counts);
    walk->trace.labels = 0;
    walk->programs_due = walk->programs_done = 0;
    walk->interpreted_count = 0;
    walk->runtimes.entered = 0;

    // Values that match no address, table or window.
    walk->mapping.first = 1;
    walk->mapping.last = 0;
    for (uint32_t i = 0; i < RECENT_PAGES; i++)
        walk->recent_pages[i].key.table = 0;
    walk->window_address = sizeof(uint64_t);
}
