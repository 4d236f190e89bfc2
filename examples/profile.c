// A small profiler: samples the main thread of a command with perf_event_open, and prints each
// stack on a line, outermost function first. It needs root, or a kernel.perf_event_paranoid of 2 or
// less.
//
//     cc profile.c -o profile $(pkg-config --cflags --libs corewind)
//     ./profile gzip -k large-file | sort | uniq -c | sort -n

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <corewind.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define RING_SIZE (512U << 10)
#define STACK_SIZE 16384

// The records that perf gives for the fields which open_event asks for. All but samples end with
// their time.
union record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t address, length, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[4096];
    } map;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t time, abi;
        uint64_t rest[8000]; // The registers, a size, that much stack, and its dyn_size.
    } sample;
    uint64_t words[65536 / sizeof(uint64_t)];
};

static void need(bool has_succeeded, const char *what)
{
    if (has_succeeded)
        return;
    perror(what);
    exit(2);
}

static void print_note(void *context, const char *note)
{
    (void)context;
    fprintf(stderr, "profile: %s\n", note);
}

static void check(struct corewind_error *error)
{
    if (!error)
        return;
    print_note(NULL, corewind_error_message(error));
    corewind_error_free(error);
    exit(2);
}

static void take_sample(struct corewind_profiler *profiler, const union record *record)
{
    if (record->sample.abi != PERF_SAMPLE_REGS_ABI_64)
        return;
    const uint64_t mask = corewind_profiler_register_mask(profiler);
    const uint64_t *room = record->sample.rest + __builtin_popcountll(mask);
    const struct corewind_sample sample = {.size = sizeof sample,
                                           .pid = record->sample.pid,
                                           .tid = record->sample.tid,
                                           .time = record->sample.time,
                                           .register_mask = mask,
                                           .registers = record->sample.rest,
                                           .stack = room + 1,
                                           .stack_size = *room ? room[1 + *room / sizeof *room] : 0,
                                           .misc = record->header.misc};
    struct corewind_stack *stack = NULL;
    check(corewind_profiler_unwind(profiler, &sample, &stack));
    if (!corewind_stack_is_complete(stack))
        printf("[%s];", corewind_stack_end(stack));
    for (size_t i = corewind_stack_depth(stack); i-- > 0;) {
        const struct corewind_frame *frame = NULL;
        check(corewind_stack_frame(stack, i, COREWIND_NAMES, &frame));
        printf("%s%s", frame->function ? frame->function : frame->text, i ? ";" : "");
    }
    putchar('\n');
}

static void take_record(struct corewind_profiler *profiler, const union record *record)
{
    const uint32_t type = record->header.type;
    struct corewind_event event = {.size = sizeof event,
                                   .pid = record->map.pid,
                                   .time =
                                       record->words[record->header.size / sizeof(uint64_t) - 1]};
    if (type == PERF_RECORD_SAMPLE) {
        take_sample(profiler, record);
    } else if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        event.kind = COREWIND_EXEC;
        check(corewind_profiler_report(profiler, &event));
    } else if (type == PERF_RECORD_MMAP2) {
        event.kind = COREWIND_MAP;
        event.address = record->map.address;
        event.length = record->map.length;
        event.offset = record->map.offset;
        event.path = record->map.path;
        event.device = makedev(record->map.major, record->map.minor);
        event.inode = record->map.inode;
        event.inode_generation = (uint32_t)record->map.generation;
        event.protection = record->map.protection;
        check(corewind_profiler_report(profiler, &event));
    } else if (type == PERF_RECORD_LOST) { // A mapping may be among them.
        print_note(NULL, "perf has lost records, so later stacks could not be trusted");
        exit(2);
    }
}

static void drain(struct perf_event_mmap_page *ring, struct corewind_profiler *profiler)
{
    static union record record;
    const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
    while (ring->data_tail < __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE)) {
        const size_t start = ring->data_tail % RING_SIZE;
        memcpy(&record.header, data + start, sizeof record.header);
        const size_t size = record.header.size;
        const size_t unwrapped = size < RING_SIZE - start ? size : RING_SIZE - start;
        memcpy(&record, data + start, unwrapped);
        memcpy((uint8_t *)&record + unwrapped, data, size - unwrapped);
        __atomic_store_n(&ring->data_tail, ring->data_tail + size, __ATOMIC_RELEASE);
        take_record(profiler, &record);
    }
}

static int open_event(pid_t pid, uint64_t register_mask)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 50000000, // In nanoseconds. The ring has room for a second and a half.
        .sample_type =
            PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .disabled = 1,
        .exclude_kernel = 1,
        .mmap = 1,
        .comm = 1,
        .enable_on_exec = 1,
        .mmap_data = 1,
        .sample_id_all = 1,
        .mmap2 = 1,
        .comm_exec = 1,
        .wakeup_events = 1,
        .sample_regs_user = register_mask,
        .sample_stack_user = STACK_SIZE};
    return (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

// The command waits until a byte is written to `gate`.
static pid_t start(char **command, int *gate)
{
    int ends[2];
    need(pipe2(ends, O_CLOEXEC) == 0, "pipe");
    const pid_t pid = fork();
    need(pid >= 0, "fork");
    *gate = ends[1];
    if (pid > 0)
        return pid;
    close(*gate);
    char byte;
    if (read(ends[0], &byte, 1) == 1 && execvp(command[0], command) != 0)
        perror(command[0]);
    _exit(127);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: profile COMMAND [ARGUMENT]...\n", stderr);
        return 2;
    }
    const struct corewind_options options = {.size = sizeof options, .on_note = print_note};
    struct corewind_profiler *profiler = NULL;
    check(corewind_profiler_open(0, &options, &profiler));

    int gate;
    const pid_t pid = start(argv + 1, &gate);
    struct pollfd event = {.fd = open_event(pid, corewind_profiler_register_mask(profiler)),
                           .events = POLLIN};
    need(event.fd >= 0, "perf_event_open");
    struct perf_event_mmap_page *ring = mmap(NULL, (size_t)getpagesize() + RING_SIZE,
                                             PROT_READ | PROT_WRITE, MAP_SHARED, event.fd, 0);
    need(ring != MAP_FAILED, "mmap");
    need(write(gate, "", 1) == 1, "write");

    while (!(event.revents & POLLHUP)) {
        need(poll(&event, 1, -1) >= 0, "poll");
        drain(ring, profiler);
    }
    corewind_profiler_close(profiler);
    int status = 0;
    need(waitpid(pid, &status, 0) == pid, "waitpid");
    return status != 0;
}
